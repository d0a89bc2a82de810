package leader

import (
	"errors"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

func TestARequestBehindItsRevocationDoesNotAct(t *testing.T) {
	leader, _ := newLeader(t)
	secret := api.NewToken()
	step := func(write func(*state) error) *request {
		return &request{write: write, read: func(*state) error { return nil }, done: make(chan struct{})}
	}
	create := step(func(s *state) error {
		return s.tokens.Create(s.live.Spec, ada, api.CreateTokenRequest{TokenGrant: api.TokenGrant{Name: "ann", Role: api.UserRole}, Hash: secret.Hash()})
	})
	roundErr := leader.round([]*request{create})
	ann, err := leader.Identify(t.Context(), secret)
	if err := errors.Join(roundErr, create.err, err); err != nil {
		t.Fatal(err)
	}
	revoke := step(func(s *state) error {
		_, err := s.tokens.Revoke(s.live.Spec, ada, api.RevokeTokensRequest{Tokens: []string{"ann"}})
		return errors.Join(err, ann.Check()) // Until it is durable, a revocation must not end an agent.
	})
	before, behind, later := step(ifValid(ann, submitOne)), step(ifValid(ann, submitOne)), step(ifValid(ann, submitOne))
	if err := errors.Join(leader.round([]*request{before, revoke, behind}), leader.round([]*request{later}), before.err, revoke.err); err != nil {
		t.Fatal(err)
	}
	if jobs := len(leader.state.jobs.IDs(true)); behind.err == nil || later.err == nil || jobs != 1 {
		t.Errorf("there are %d jobs, after %v and %v", jobs, behind.err, later.err)
	}
}
