package leader

import (
	"context"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/schema"
)

// CancelMatching ends the jobs that a filter chooses. It takes one round, so none of them starts in the room of another.
func (l *Leader) CancelMatching(ctx context.Context, caller auth.Caller, request api.CancelRequest) (api.CancelResult, error) {
	if err := checkCancelFilter(request.Filter); err != nil {
		return api.CancelResult{}, err
	}
	result := api.CancelResult{Cancelled: []schema.JobID{}, Repeated: true}
	write := func(s *state) (err error) {
		s.collect()
		result, err = s.cancelMatching(caller, request)
		return err
	}
	return actOnce(ctx, l, caller, request.Key, request, write, func(s *state) (api.CancelResult, error) {
		if len(result.Cancelled) == 0 && !result.Repeated {
			return result, s.reader.CheckNames(request.Filter)
		}
		return result, nil
	})
}

func checkCancelFilter(filter api.JobFilter) error {
	if err := filter.Check(); err != nil {
		return err
	}
	if filter.IsZero() {
		return api.Errorf(api.Invalid, "the filter has no condition, and would cancel every job")
	}
	if slices.ContainsFunc(filter.States, schema.JobState.Finished) {
		return api.Errorf(api.Invalid, "only pending and running jobs can be cancelled")
	}
	return nil
}

func (s *state) cancelMatching(caller auth.Caller, request api.CancelRequest) (api.CancelResult, error) {
	result := api.CancelResult{Cancelled: []schema.JobID{}}
	messages, others := map[schema.JobID]string{}, 0
	matcher := jobs.NewMatcher(s.live.Spec, caller, request.Filter, false)
	for _, id := range s.jobs.IDs(false) {
		job := s.jobs.Get(id)
		if job.Verdict != "" || !matcher.Matches(job) {
			continue
		}
		switch message, err := caller.Cancellation(s.live.Spec, job); {
		case err != nil:
			result.Forbidden++
		case job.Declared:
			result.Declared++
		default:
			result.Cancelled = append(result.Cancelled, id)
			messages[id] = message
			if !caller.Owns(job) {
				others++
			}
		}
	}
	if others > 0 && request.Filter.User == "" && !request.AllUsers {
		return result, api.Errorf(api.Conflict, "nothing was cancelled, since other users have %d of the %d jobs that match: add --mine, --user or --all-users",
			others, len(result.Cancelled))
	}
	slices.Sort(result.Cancelled)
	// A job goes before those that it waits for, so that it names the caller as the cause of its end.
	for _, id := range slices.Backward(result.Cancelled) {
		if job := s.scheduler.Job(id); job != nil {
			s.cancel(caller, job, messages[id])
		}
	}
	return result, nil
}
