package store

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/schema"
)

// headsPerRead is within etcd's default limit of 128 operations in a transaction.
const headsPerRead = 100

// Heads returns committed versions without their specs, in the order asked for. It reads no
// chunk. Since a version never changes, it is safe on any goroutine, also during a Commit.
func (t *Term) Heads(ctx context.Context, numbers []schema.Version) ([]Version, error) {
	var heads []Version
	for page := range slices.Chunk(numbers, headsPerRead) {
		read, err := t.store.readHeads(ctx, page)
		if err != nil {
			return nil, err
		}
		heads = append(heads, read...)
	}
	return heads, nil
}

func (s *Store) readHeads(ctx context.Context, numbers []schema.Version) ([]Version, error) {
	gets := make([]clientv3.Op, len(numbers))
	for index, number := range numbers {
		gets[index] = clientv3.OpGet(versionKey(number))
	}
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.client.Txn(bounded).Then(gets...).Commit()
	if err != nil {
		return nil, fmt.Errorf("reading from etcd: %w", explainSilence(bounded, err))
	}
	heads := make([]Version, len(numbers))
	for index, number := range numbers {
		pairs := response.Responses[index].GetResponseRange().Kvs
		if len(pairs) == 0 {
			return nil, fmt.Errorf("%w: version %d is missing", ErrDamaged, number)
		}
		head, err := decode[versionRecord](versionKey(number), pairs[0].Value)
		if err != nil {
			return nil, err
		}
		heads[index] = head.Version
	}
	return heads, nil
}

// Version returns a committed version with its spec. It is as safe as Heads.
func (t *Term) Version(ctx context.Context, number schema.Version) (Version, error) {
	return (&reader{store: t.store}).version(ctx, number)
}
