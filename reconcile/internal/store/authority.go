package store

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// authorityKey is the one record that any server may write, since it is needed before there is a leader.
const authorityKey = recordPrefix + "authority"

// Authority is the cluster's own CA. It never changes.
type Authority struct {
	// Certificate is in DER, and Key in PKCS #8.
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// Authority returns the cluster's CA. If there is none yet, it stores the one that create makes,
// unless another server is quicker.
func (s *Store) Authority(ctx context.Context, create func() (Authority, error)) (Authority, error) {
	found, err := s.get(ctx, authorityKey)
	if err != nil {
		return Authority{}, err
	}
	if len(found.Kvs) > 0 {
		return decode[Authority](authorityKey, found.Kvs[0].Value)
	}
	made, err := create()
	if err != nil {
		return Authority{}, err
	}
	value, err := encode(made)
	if err != nil {
		return Authority{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(authorityKey), "=", 0)).
		Then(clientv3.OpPut(authorityKey, string(value))).
		Else(clientv3.OpGet(authorityKey)).Commit()
	if err != nil || response.Succeeded {
		return made, explainSilence(ctx, err)
	}
	return decode[Authority](authorityKey, response.Responses[0].GetResponseRange().Kvs[0].Value)
}
