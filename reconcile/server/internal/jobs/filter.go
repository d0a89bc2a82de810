package jobs

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// Matcher tells the jobs that a caller's filter chooses.
type Matcher struct {
	filter        api.JobFilter
	caller        auth.Caller
	listsFinished bool
	// queues holds the filter's queue and those below it.
	queues map[schema.QueueName]bool
}

// NewMatcher goes by the tree of queues in spec.
func NewMatcher(spec *schema.Spec, caller auth.Caller, filter api.JobFilter, listsFinished bool) *Matcher {
	m := &Matcher{filter: filter, caller: caller, listsFinished: listsFinished}
	if filter.Queue != "" {
		m.queues = map[schema.QueueName]bool{filter.Queue: true}
		for name := range spec.EffectiveQueues() {
			m.queues[name] = slices.Contains(spec.Lineage(name), filter.Queue)
		}
	}
	return m
}

// Matches reports whether a job is within the caller's reach, and meets every condition.
func (m *Matcher) Matches(job *schema.Job) bool {
	switch filter := &m.filter; {
	case !m.caller.Reaches(job),
		job.Finished() && (!m.listsFinished || job.EndedAt.Before(filter.LiveSince)),
		filter.Mine && !m.caller.Owns(job),
		filter.User != "" && job.Spec.User != filter.User,
		filter.Queue != "" && !m.queues[job.Spec.Queue],
		job.SubmittedAt.Before(filter.Since),
		len(filter.States) > 0 && !slices.Contains(filter.States, job.State()):
		return false
	default:
		return filter.Node == "" || m.isOnNode(job)
	}
}

// User returns the only one whose jobs can match, or "".
func (m *Matcher) User() schema.UserName {
	if m.filter.Mine {
		return m.caller.Name
	}
	return m.filter.User
}

// Search returns no fewer of the archived jobs than match.
func (m *Matcher) Search() store.Search {
	search := store.Search{User: m.User(), States: m.filter.States, EndedAfter: m.filter.Since}
	if m.filter.LiveSince.After(search.EndedAfter) {
		search.EndedAfter = m.filter.LiveSince
	}
	for queue, isWanted := range m.queues {
		if isWanted {
			search.Queues = append(search.Queues, queue)
		}
	}
	return search
}

func (m *Matcher) isOnNode(job *schema.Job) bool {
	wasThere := func(attempt schema.Attempt) bool { return attempt.Node == m.filter.Node }
	for index := range job.Tasks {
		task := &job.Tasks[index]
		isThere := task.Attempt.Node == m.filter.Node
		if isThere && task.State.HoldsRoom() || m.listsFinished && (isThere || slices.ContainsFunc(task.Earlier, wasThere)) {
			return true
		}
	}
	return false
}
