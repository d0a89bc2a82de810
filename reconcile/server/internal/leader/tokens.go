package leader

import (
	"cmp"
	"context"
	"fmt"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
)

// Identify returns the holder of a secret. Only a task's token with a valid signature costs a visit to the loop.
func (l *Leader) Identify(ctx context.Context, secret api.Token) (auth.Caller, error) {
	if !secret.IsTasks() {
		return l.state.tokens.Identify(secret)
	}
	placement, err := l.state.durableAuthority.Load().taskKeys.Verify(secret)
	if err != nil {
		return auth.Caller{}, err
	}
	return visit(ctx, l, nil, func(s *state) (auth.Caller, error) {
		job := s.jobs.Get(placement.ID.Job)
		if job != nil && s.users.IsDisabled(job.Spec.User) {
			return auth.Caller{}, api.Errorf(api.Unauthorized, "user %s is disabled, and so are the tokens of their tasks", job.Spec.User)
		}
		return s.tasks.Identify(placement, job)
	})
}

// CreateToken stores a new token.
func (l *Leader) CreateToken(ctx context.Context, caller auth.Caller, request api.CreateTokenRequest) (api.TokenInfo, error) {
	if err := cmp.Or(auth.CheckHash(request.Hash), auth.CheckGrant(request.TokenGrant)); err != nil {
		return api.TokenInfo{}, err
	}
	write := func(s *state) error {
		if auth.IsPersons(request.Role) && s.users.IsDisabled(request.Name) {
			return api.Errorf(api.Conflict, "user %s is disabled: run `clusterctl user enable` first", request.Name)
		}
		err := s.tokens.Create(s.live.Spec, caller, request)
		if err == nil {
			s.tokens.DropExpired()
			s.trail.ActOnUser(caller, api.EventToken, request.Name, fmt.Sprintf("created %s, with the role %s", request.Hash.ID(), request.Role))
		}
		return err
	}
	read := func(s *state) (api.TokenInfo, error) { return s.tokens.Created(s.live.Spec, request.Hash.ID()) }
	return actOnce(ctx, l, caller, request.Key, request, write, read)
}

// Tokens describes every token, by name and then oldest first.
func (l *Leader) Tokens(ctx context.Context) ([]api.TokenInfo, error) {
	return visit(ctx, l, nil, func(s *state) ([]api.TokenInfo, error) { return s.tokens.List(s.live.Spec), nil })
}

// RevokeTokens ends tokens. By the time that it returns, so have their requests' rights.
func (l *Leader) RevokeTokens(ctx context.Context, caller auth.Caller, request api.RevokeTokensRequest) ([]api.TokenInfo, error) {
	if len(request.Tokens) == 0 {
		return nil, api.Errorf(api.Invalid, "the request names no token")
	}
	revoked := []api.TokenInfo{}
	write := func(s *state) (err error) {
		revoked, err = s.tokens.Revoke(s.live.Spec, caller, request)
		s.noteRevoked(caller, revoked)
		return err
	}
	return actOnce(ctx, l, caller, request.Key, request, write, func(*state) ([]api.TokenInfo, error) { return revoked, nil })
}

func (s *state) noteRevoked(caller auth.Caller, revoked []api.TokenInfo) {
	for _, token := range revoked {
		s.trail.ActOnUser(caller, api.EventToken, token.Name, fmt.Sprintf("revoked %s, with the role %s", token.ID, token.Role))
	}
}
