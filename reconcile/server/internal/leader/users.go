package leader

import (
	"context"
	"math"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// DisabledUsers lists them by name.
func (l *Leader) DisabledUsers(ctx context.Context) ([]api.DisabledUser, error) {
	return visit(ctx, l, nil, func(s *state) ([]api.DisabledUser, error) { return s.users.List(), nil })
}

// DisableUser ends a user's tokens, and starts none of their tasks from then on.
func (l *Leader) DisableUser(ctx context.Context, caller auth.Caller, request api.DisableRequest) (result api.DisableResult, _ error) {
	name := request.Name
	if err := schema.CheckUserName(name); err != nil {
		return result, api.Errorf(api.Invalid, "%v", err)
	}
	if name == caller.Name {
		return result, api.Errorf(api.Conflict, "%s is your own name: have another admin disable it", name)
	}
	write := func(s *state) (err error) {
		s.collect()
		result = api.DisableResult{Cancelled: []schema.JobID{}, WasDisabled: s.users.IsDisabled(name)}
		if result.Revoked, err = s.tokens.Revoke(s.live.Spec, caller, api.RevokeTokensRequest{Tokens: s.tokens.IDsOf(name)}); err != nil {
			return err
		}
		if !result.WasDisabled {
			s.users.Disable(caller, name)
			s.scheduler.SetDisabledUsers(s.users.Disabled())
			s.trail.ActOnUser(caller, api.EventUser, name, "disabled")
		}
		s.noteRevoked(caller, result.Revoked)
		if !request.CancelJobs {
			return nil
		}
		cancelled, err := s.cancelMatching(caller, api.CancelRequest{Filter: api.JobFilter{User: name}})
		result.Cancelled = cancelled.Cancelled
		return err
	}
	return act(ctx, l, caller, write, func(s *state) (api.DisableResult, error) {
		for job := range s.jobs.Before(math.MaxUint64, name) {
			switch {
			case job.Verdict != "":
			case job.State() == schema.JobRunning:
				result.Running++
			default:
				result.Waiting++
			}
		}
		return result, nil
	})
}

// EnableUser undoes DisableUser, but brings no token back.
func (l *Leader) EnableUser(ctx context.Context, caller auth.Caller, request api.EnableRequest) (struct{}, error) {
	return actOnce(ctx, l, caller, request.Key, []byte("enable "+request.Name), func(s *state) error {
		if !s.users.IsDisabled(request.Name) {
			return api.Errorf(api.NotFound, "no user named %.300q is disabled", request.Name)
		}
		s.users.Enable(request.Name)
		s.scheduler.SetDisabledUsers(s.users.Disabled())
		s.trail.ActOnUser(caller, api.EventUser, request.Name, "enabled")
		return nil
	}, noAnswer)
}
