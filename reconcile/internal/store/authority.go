package store

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// authorityKey is the one record that any server may create, since it is needed before there is a leader.
const authorityKey = recordPrefix + "authority"

// Generation counts the rotations that came before a CA.
type Generation int64

// Authority is the cluster's own CA.
type Authority struct {
	// Certificate is in DER, and Key in PKCS #8.
	Certificate []byte     `json:"certificate"`
	Key         []byte     `json:"key"`
	Generation  Generation `json:"generation,omitempty"`
	// Replaced is nil for the cluster's first CA.
	Replaced *ReplacedAuthority `json:"replaced,omitempty"`
}

// ReplacedAuthority is the CA before the present one.
type ReplacedAuthority struct {
	Certificate []byte `json:"certificate"`
	// Key is deleted when the overlap ends.
	Key []byte    `json:"key,omitempty"`
	At  time.Time `json:"at"`
}

// HasOverlap reports whether the replaced CA still works.
func (a Authority) HasOverlap() bool { return a.Replaced != nil && len(a.Replaced.Key) > 0 }

// Revision rises by one when an overlap begins, and when it ends.
func (a Authority) Revision() int64 {
	if a.HasOverlap() {
		return 2*int64(a.Generation) - 1
	}
	return 2 * int64(a.Generation)
}

// PutAuthority replaces the cluster's CA.
func (b *Batch) PutAuthority(authority Authority) { put(b, authorityKey, authority) }

// ReadAuthority returns the CA of a cluster that has one.
func (s *Store) ReadAuthority(ctx context.Context) (Authority, error) {
	return s.Authority(ctx, func() (Authority, error) { return Authority{}, fmt.Errorf("%w: it has no CA", ErrDamaged) })
}

// WatchAuthority gives take the cluster's CA, and then each new one, until ctx ends or the watch fails.
func (s *Store) WatchAuthority(ctx context.Context, take func(Authority)) error {
	// A member that is cut off from the others ends the watch, where it would otherwise stay silent.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	for change := range s.client.Watch(ctx, authorityKey, clientv3.WithCreatedNotify()) {
		if err := change.Err(); err != nil {
			return err
		}
		authority, err := s.ReadAuthority(ctx)
		if err != nil {
			return err
		}
		take(authority)
	}
	return ctx.Err()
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
