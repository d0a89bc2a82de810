package jobs

import (
	"errors"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// Link gives the jobs that a request's Admit returns their Dependencies, for the ids that they would get now.
// A job that has finished counts as it ended, so the result does not depend on whether it beat the request.
func (x *Index) Link(request *admission.Request) error {
	jobs, err := request.Admit(x.scheduler.Spec())
	if err != nil || !slices.ContainsFunc(jobs, func(job schema.Job) bool { return job.Spec.CountAwaited() > 0 }) {
		return err
	}
	l := linker{index: x, caller: request.Caller().Onlooker(), named: map[schema.JobRef][]*schema.Job{}, found: map[schema.JobRef]*schema.Job{}}
	for position := range jobs {
		job := &jobs[position]
		job.ID, job.Dependencies = x.nextID+schema.JobID(position), nil
		l.named[schema.JobRef(job.Name)] = append(l.named[schema.JobRef(job.Name)], job)
	}
	if err := l.recallAll(jobs); err != nil {
		return err
	}
	// An older job cannot wait for a newer one, so a cycle lies within the request.
	waitsFor := map[schema.JobName][]schema.JobName{}
	for position := range jobs {
		job := &jobs[position]
		for requirement, reference := range job.Spec.Awaited() {
			other, err := l.find(job, reference)
			if err != nil {
				return err
			}
			dependency := other.DependencyOn(requirement)
			// A retry's references have been checked against the jobs that they first stood for.
			if err := job.Spec.CheckAwaitable(requirement, other.Spec); err != nil && (job.RetryOf == 0 || other.RetryOf == 0) {
				return api.Errorf(api.Invalid, "cannot wait for %s: %v", dependency.Label(), err)
			}
			if !slices.Contains(job.Dependencies, dependency) { // It may be named by both its id and its name.
				job.Dependencies = append(job.Dependencies, dependency)
			}
			if other.ID >= x.nextID {
				waitsFor[job.Name] = append(waitsFor[job.Name], other.Name)
			}
		}
	}
	if cycle := schema.FindCycle(waitsFor); cycle != nil {
		return api.Errorf(api.Invalid, "the jobs wait for each other, so none could ever start: %s", cycle)
	}
	return nil
}

// linker resolves the references of one request.
type linker struct {
	index  *Index
	caller auth.Caller
	// named holds the request's own jobs, and found the older ones that have been looked up.
	named map[schema.JobRef][]*schema.Job
	found map[schema.JobRef]*schema.Job
}

// recallAll asks for every reference that needs the archive, so that one Fetch answers for all.
func (l *linker) recallAll(jobs []schema.Job) (failure error) {
	for position := range jobs {
		for _, reference := range jobs[position].Spec.Awaited() {
			if _, err := l.find(&jobs[position], reference); errors.Is(err, ErrInArchive) {
				failure = err
			}
		}
	}
	return failure
}

// find prefers another job of the request. Anyone can pick a name, so a name never stands for a job that another user has submitted.
func (l *linker) find(job *schema.Job, reference schema.JobRef) (*schema.Job, error) {
	switch peers := l.named[reference]; {
	case len(peers) > 1:
		return nil, api.Errorf(api.Invalid, "cannot wait for %s: %d jobs of the request have that name", reference, len(peers))
	case len(peers) == 1 && peers[0] != job:
		return peers[0], nil
	}
	if l.found[reference] == nil {
		other, err := l.index.Find(l.caller, string(reference))
		if refusal, isRefused := errors.AsType[*api.Error](err); isRefused && refusal.Code == api.NotFound {
			return nil, api.Errorf(api.NotFound, "cannot wait for %s: %v. A finished job is kept for %s", reference, err, l.index.KeepFinished())
		} else if err != nil {
			return nil, err
		}
		l.found[reference] = other
	}
	other := l.found[reference]
	if isByID := other.ID.String() == string(reference); !isByID && !other.Declared && other.Spec.User != job.Spec.User {
		return nil, api.Errorf(api.NotFound, "cannot wait for %s: %s has no job of that name. To wait for that of %s, use its id, %s",
			reference, job.Spec.User, other.Spec.User, other.ID)
	}
	return other, nil
}
