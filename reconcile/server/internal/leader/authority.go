package leader

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/schema"
)

// authority is the cluster's CA, and the keys that follow from it. A change makes a new one.
type authority struct {
	store.Authority
	taskKeys auth.TaskKeys
}

func (s *state) setAuthority(next store.Authority) {
	s.authority = &authority{next, auth.NewTaskKeys(next)}
	s.nodes.TaskKey = s.authority.taskKeys.Current
	s.tokens.SetCA(next.Generation)
}

// publishAuthority follows a commit, and comes before its answers.
func (s *state) publishAuthority() {
	last := s.durableAuthority.Swap(s.authority)
	if last != s.authority && s.AdoptAuthority != nil {
		s.AdoptAuthority(s.authority.Authority)
	}
}

// RotateCA makes a new CA, and keeps the old one for an overlap.
func (l *Leader) RotateCA(ctx context.Context, caller auth.Caller, request api.RotateCARequest) (api.CAStatus, error) {
	next, err := certs.NewAuthority()
	if err != nil {
		return api.CAStatus{}, err
	}
	fingerprint, err := certs.FingerprintOf(next.Certificate)
	if err != nil {
		return api.CAStatus{}, err
	}
	write := func(s *state) error {
		old := s.authority
		if old.HasOverlap() {
			return api.Errorf(api.Conflict, "the last rotation's overlap has not ended: end it with `clusterctl ca finish`")
		}
		next.Generation = old.Generation + 1
		next.Replaced = &store.ReplacedAuthority{Certificate: old.Certificate, Key: old.Key, At: s.round.Now}
		s.changeAuthority(caller, next, "rotated to "+string(fingerprint))
		return nil
	}
	return actOnce(ctx, l, caller, request.Key, []byte(api.RotateCARoute), write, (*state).describeCA)
}

// FinishCA ends the overlap, and deletes the old CA's key.
func (l *Leader) FinishCA(ctx context.Context, caller auth.Caller, request api.FinishCARequest) (api.CAStatus, error) {
	write := func(s *state) error {
		if !s.authority.HasOverlap() {
			return api.Errorf(api.Conflict, "no rotation is under way: `clusterctl ca rotate` begins one")
		}
		message := "ended the overlap"
		if left := s.countOldTrust(); left != "" && request.Force {
			message += ", and locked out " + left
		} else if left != "" {
			return api.Errorf(api.Conflict, "this would lock out %s: `clusterctl ca status` says what to do for them, and --force goes ahead", left)
		}
		next := s.authority.Authority
		next.Replaced = &store.ReplacedAuthority{Certificate: next.Replaced.Certificate, At: next.Replaced.At}
		s.changeAuthority(caller, next, message)
		return nil
	}
	return actOnce(ctx, l, caller, request.Key, fmt.Append(nil, api.FinishCARoute, request.Force), write, (*state).describeCA)
}

func (s *state) changeAuthority(caller auth.Caller, next store.Authority, message string) {
	s.setAuthority(next)
	s.round.Batch.PutAuthority(next)
	s.trail.Act(caller, api.EventCA, message)
}

// CA describes the cluster's CA, and who has yet to trust it.
func (l *Leader) CA(ctx context.Context) (api.CAStatus, error) {
	return visit(ctx, l, nil, (*state).describeCA)
}

// NoteTrust records which CA a caller trusts, if that is news. If it cannot, the caller's next request tries again.
func (l *Leader) NoteTrust(ctx context.Context, caller auth.Caller, generation store.Generation) {
	if l.full != nil || caller.IsKnownToTrust(generation) {
		return
	}
	_, _ = act(ctx, l, caller, func(s *state) error {
		s.tokens.NoteTrust(caller, generation)
		return nil
	}, noAnswer)
}

func (s *state) describeCA() (api.CAStatus, error) {
	fingerprint, err := certs.FingerprintOf(s.authority.Certificate)
	status := api.CAStatus{
		Fingerprint: fingerprint, Overlap: s.authority.HasOverlap(), OldTokens: s.tokens.TrustingOldCA(s.live.Spec), OldJobs: []api.OldCAJob{},
	}
	if s.authority.Replaced != nil {
		status.RotatedAt, status.OldJobs = s.authority.Replaced.At, s.jobsTrustingOldCA()
	}
	return status, err
}

// jobsTrustingOldCA returns, by id, those with a task whose token the old key has signed, or that
// took the old fingerprint from its agent.
func (s *state) jobsTrustingOldCA() []api.OldCAJob {
	found := map[schema.JobID]*schema.Job{}
	for node := range s.nodes.Names() {
		if s.nodes.Get(node).Simulated {
			continue
		}
		for _, id := range s.scheduler.AttemptsOn(node) {
			job := s.scheduler.Job(id.Job)
			placedAt := job.Tasks[id.Task].Attempt.PlacedAt
			if !placedAt.After(s.authority.Replaced.At) || s.tokens.NodeTrustedOldCA(node, placedAt) {
				found[job.ID] = job
			}
		}
	}
	jobs := make([]api.OldCAJob, 0, len(found))
	for _, id := range slices.Sorted(maps.Keys(found)) {
		jobs = append(jobs, api.OldCAJob{ID: id, Name: found[id].Name, User: found[id].Spec.User})
	}
	return jobs
}

// countOldTrust says how many may trust only the old CA, or returns "" if none does.
func (s *state) countOldTrust() string {
	nodes, others, jobs := 0, 0, len(s.jobsTrustingOldCA())
	for _, token := range s.tokens.TrustingOldCA(s.live.Spec) {
		if token.Role == api.NodeRole {
			nodes++
		} else {
			others++
		}
	}
	if nodes+others+jobs == 0 {
		return ""
	}
	return fmt.Sprintf("%d of the nodes, %d of the other tokens and %d of the running jobs", nodes, others, jobs)
}
