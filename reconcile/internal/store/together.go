package store

import (
	"context"
	"fmt"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// checkTogether refuses endpoints that are not members of one etcd: a request may go to any of
// them, so each would get a part of the records. It passes over those that do not answer.
func (s *Store) checkTogether(ctx context.Context) error {
	m := s.external
	if m == nil || len(m.clients) == 1 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, longestPatience)
	defer cancel()
	headers := make([]*pb.ResponseHeader, len(m.clients))
	var questions sync.WaitGroup
	for index, member := range m.clients {
		questions.Go(func() {
			answer, _ := pb.NewKVClient(member.ActiveConnection()).Range(withToken(ctx, m.login.token.Load()),
				&pb.RangeRequest{Key: []byte(identityKey), Serializable: true, CountOnly: true})
			headers[index] = answer.GetHeader()
		})
	}
	questions.Wait()
	for index, header := range headers {
		for earlier, other := range headers[:index] {
			// Lone members that were set up alike have the same ids.
			if header != nil && other != nil && (header.ClusterId != other.ClusterId || header.MemberId == other.MemberId) {
				return fmt.Errorf("%s and %s are not two members of one etcd: list each member once, as `etcdctl member list` shows them",
					m.clients[earlier].Endpoints()[0], m.clients[index].Endpoints()[0])
			}
		}
	}
	return nil
}
