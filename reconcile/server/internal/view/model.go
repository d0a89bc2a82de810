// Package view is the leader's read model. The API, the web page, the metrics and the workloads
// for simulations all read the state through one Reader, and long reads take turns through one scan.
package view

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/metrics"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/schema"
)

// Model answers the requests that only read. Visit runs a function in the leader's loop, after a commit.
type Model struct {
	Visit func(context.Context, func(*Reader) error) error
	// Archived gives take the jobs of a search by descending id, outside the loop, until it returns false.
	Archived func(ctx context.Context, archive store.Archive, search store.Search, take func(*schema.Job) bool) error
}

// Reader is the state as one round has committed it. It is valid only in the loop, during that round,
// so nothing that it hands out may change with the state.
type Reader struct {
	Cluster    api.ClusterID
	Term       int64
	Now        time.Time
	Live       store.Version
	Scheduler  *scheduler.Scheduler
	Jobs       *jobs.Index
	Nodes      *nodes.Registry
	Meter      *metrics.Meter
	GitSync    api.SyncStatus
	Scheduling bool
	// ClockWait is not 0 while scheduling waits for the clock to be corrected, and is the longest that it will.
	ClockWait time.Duration
	// explainer is made when a reason is first asked for. It goes on from inherited, if that is not nil.
	explainer, inherited *scheduler.Explainer
}

// KeepSurveys takes over what an earlier Reader has found out about the nodes, which takes a look at each of them.
// The scheduler must not have changed in between. Some reasons count down in seconds, so a survey lasts only for its own second.
func (r *Reader) KeepSurveys(earlier *Reader) {
	if r.Now.Unix() == earlier.Now.Unix() {
		r.inherited = cmp.Or(earlier.explainer, earlier.inherited)
	}
}

func (r *Reader) roundExplainer() *scheduler.Explainer {
	if r.explainer == nil {
		r.explainer = r.Scheduler.ResumeExplainer(r.inherited, r.Now)
	}
	return r.explainer
}

// read takes an answer in one visit.
func read[Answer any](ctx context.Context, m Model, take func(*Reader) (Answer, error)) (answer Answer, err error) {
	err = m.Visit(ctx, func(r *Reader) (err error) {
		answer, err = take(r)
		return err
	})
	return answer, err
}

// readJob takes an answer about the job with that id or name.
func readJob[Answer any](ctx context.Context, m Model, caller auth.Caller, reference string, take func(*Reader, *schema.Job) (Answer, error)) (Answer, error) {
	return read(ctx, m, func(r *Reader) (none Answer, _ error) {
		job, err := r.Jobs.Find(caller, reference)
		if err != nil {
			return none, err
		}
		return take(r, job)
	})
}

// scanSlice is how long a scan keeps the loop before it lets other requests in.
const scanSlice = 5 * time.Millisecond

// scan reads more than one visit has time for. Scheduling goes on between its visits.
type scan struct {
	model Model
	// err is that of the first visit that failed. No more are made after it.
	err error
	// held is how long it has kept the loop in all, and longestHold how long at a time.
	held, longestHold time.Duration
	explainer         *scheduler.Explainer
	// explainedIn is the round that explainer is valid in.
	explainedIn *Reader
}

func (s *scan) visit(ctx context.Context, take func(*Reader)) {
	if s.err != nil {
		return
	}
	s.err = s.model.Visit(ctx, func(r *Reader) error {
		began := time.Now()
		take(r)
		held := time.Since(began)
		s.held += held
		s.longestHold = max(s.longestHold, held)
		return nil
	})
}

// explain is for use in a visit. What the nodes lack for a request is worked out once in a scan.
func (s *scan) explain(r *Reader) *scheduler.Explainer {
	if s.explainedIn != r {
		s.explainedIn = r
		s.explainer = r.Scheduler.ResumeExplainer(s.explainer, r.Now)
	}
	return s.explainer
}

// scanEach calls take with each item, in as many visits as that needs.
func scanEach[Item any](ctx context.Context, s *scan, items []Item, take func(*Reader, Item)) {
	for s.err == nil && len(items) > 0 {
		s.visit(ctx, func(r *Reader) {
			for began := time.Now(); len(items) > 0; {
				take(r, items[0])
				items = items[1:]
				if time.Since(began) >= scanSlice {
					return
				}
			}
		})
	}
}

// All converts each item. It never returns nil, which would be null in JSON. Nor does copyOf.
func All[Item, View any](items []Item, view func(Item) View) []View {
	views := make([]View, len(items))
	for index, item := range items {
		views[index] = view(item)
	}
	return views
}

func copyOf[Map ~map[Key]Value, Key comparable, Value any](original Map) Map {
	copied := make(Map, len(original))
	maps.Copy(copied, original)
	return copied
}
