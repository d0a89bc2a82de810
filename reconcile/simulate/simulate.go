// Package simulate runs the real scheduler on a virtual clock, as docs/simulate.md describes.
// The same options always give the same events and the same report.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/schema"
)

// Job is one job of a workload. If a server would refuse it, it is rejected when it arrives.
type Job struct {
	Name schema.JobName
	// Submit counts from the start of the run.
	Submit schema.Duration
	// Duration is how long each task runs. If it is nil, none ends by itself.
	Duration *schema.Duration
	// TaskDurations takes the place of Duration for the first tasks.
	TaskDurations []*schema.Duration
	// CancelAfter, if set, is how long after its arrival the job is cancelled.
	CancelAfter *schema.Duration
	// BeginAfter, if set, is how long after its arrival the job may begin. It overrides Spec.Begin, which counts only in a run with a Start.
	BeginAfter *schema.Duration
	// Declared gives these times to the configuration's job of this name, whose own spec counts.
	// With Former, it is instead a run that has since been replaced or removed: it keeps Spec,
	// and is free of the rules for submitted jobs.
	Declared, Former bool
	// Spec needs no command. Its restart policy must be "never".
	Spec schema.JobSpec
}

// Options says what to simulate. Run changes nothing in it.
type Options struct {
	// Spec is valid and canonical. Those of its jobs that Jobs lacks arrive first, and none of them ends by itself.
	Spec  *schema.Spec
	Nodes []schema.Node
	// Jobs are in any order. Those of one instant arrive in the order given.
	Jobs []Job
	// Start, unless it is zero, is the date of time 0. Without one, the configuration's windows do not apply.
	Start time.Time
	// Until, if set, is the last instant of the run.
	Until *schema.Duration
	// Event, if set, gets every event in order. An error ends the run.
	Event func(Event) error
	// Progress, if set, gets after each arrival and each instant an estimate of the part that is done, from 0 to 1.
	Progress func(done float64)
}

// Run simulates until nothing more can happen. If ctx ends first, it returns the cause.
func Run(ctx context.Context, options Options) (*Report, error) {
	s, err := newSimulation(options)
	if err != nil {
		return nil, err
	}
	return s.run(ctx)
}

// secondsBetween is not bound to the 292 years of a time.Duration.
func secondsBetween(from, to time.Time) float64 {
	microseconds := float64(to.Unix()-from.Unix())*1e6 + float64(to.Nanosecond()-from.Nanosecond())/1e3
	return microseconds / 1e6
}

type simulation struct {
	Options
	calendar
	scheduler *scheduler.Scheduler
	// now runs past lastEvent where a timer of the scheduler comes to nothing.
	now, lastEvent time.Time
	// arrivals are the jobs to come, in order.
	arrivals []*Job
	jobs     map[schema.JobID]*job
	attempts map[schema.AttemptID]*attempt
	// ends holds the attempts whose end is known.
	ends heap.Heap[*attempt]
	// cancellations holds the live jobs that have a CancelAfter.
	cancellations heap.Heap[*job]
	// validate is Spec's JobValidator, and moves says where the jobs of a queue that is no leaf go.
	validate func(schema.JobName, *schema.JobSpec) []schema.Problem
	moves    map[schema.QueueName]schema.QueueName
	ledger   *ledger
	order    order
	// isRolloutDue says that a rollout has had news since the scheduler last ran.
	isRolloutDue bool
	// failure is the first error from Event.
	failure error
	// afterPass lets tests see the scheduler each time that it has run, and what it did.
	afterPass func(*scheduler.Scheduler, []scheduler.Event)
}

func newSimulation(options Options) (*simulation, error) {
	if problems := options.Spec.Validate(); len(problems) > 0 {
		return nil, problems[0]
	}
	nodes, err := sortedFleet(options.Nodes)
	if err != nil {
		return nil, err
	}
	arrivals, err := sortedArrivals(options.Spec, options.Jobs)
	if err != nil {
		return nil, err
	}
	order, err := newOrder(options.Spec, arrivals)
	if err != nil {
		return nil, err
	}
	dates, spec := newCalendar(options.Spec, options.Start, arrivals)
	applied := scheduler.NewReconfigured(schema.Snapshot{Spec: schema.NewSpec(), Nodes: nodes}, dates.origin, spec, nil) // Reservations get their nodes in an apply.
	return &simulation{
		Options: options, calendar: dates, scheduler: applied, now: dates.origin, lastEvent: dates.origin,
		jobs: make(map[schema.JobID]*job), attempts: make(map[schema.AttemptID]*attempt), ledger: newLedger(spec, dates.origin),
		arrivals: arrivals, validate: options.Spec.JobValidator(), moves: movesOf(options.Spec), order: order,
	}, nil
}

func sortedFleet(given []schema.Node) ([]schema.Node, error) {
	nodes := slices.SortedFunc(slices.Values(given), func(a, b schema.Node) int { return cmp.Compare(a.Name, b.Name) })
	for index := range nodes {
		if err := nodes[index].Validate(); err != nil {
			return nil, err
		}
		if index > 0 && nodes[index].Name == nodes[index-1].Name {
			return nil, fmt.Errorf("two nodes are named %s", nodes[index].Name)
		}
		nodes[index].Simulated = true
	}
	return nodes, nil
}

func (s *simulation) run(ctx context.Context) (*Report, error) {
	for len(s.jobs)+len(s.arrivals) > 0 {
		next, exists := s.nextInstant()
		if !exists || s.Until != nil && next.After(s.Until.After(s.origin)) {
			break
		}
		if s.Until == nil && s.isOver(next) {
			break
		}
		s.now = next
		if err := s.step(ctx); err != nil {
			return nil, err
		}
		s.reportProgress()
	}
	if s.Until != nil && len(s.jobs)+len(s.arrivals) > 0 {
		s.now = s.Until.After(s.origin)
		return s.report(s.now), nil
	}
	return s.report(s.lastEvent), nil
}

func (s *simulation) nextInstant() (next time.Time, exists bool) {
	next, exists = s.scheduler.NextTimer()
	consider := func(at time.Time) {
		if !exists || at.Before(next) {
			next, exists = at, true
		}
	}
	if s.isRolloutDue {
		consider(s.now)
	}
	if len(s.arrivals) > 0 {
		consider(s.arrivals[0].Submit.After(s.origin))
	}
	if s.ends.Len() > 0 {
		consider(s.ends.Top().endsAt)
	}
	if s.cancellations.Len() > 0 {
		consider(s.cancellations.Top().cancelledAt)
	}
	return next, exists
}

// step plays the present instant. If that leaves a task with no time to run or to stop in, the
// next step has the same instant, and jobs expire only then.
func (s *simulation) step(ctx context.Context) error {
	for s.endIsDue() {
		s.end(s.ends.Top())
	}
	for len(s.arrivals) > 0 && !s.arrivals[0].Submit.After(s.origin).After(s.now) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s.arrive(s.arrivals[0])
		s.arrivals = s.arrivals[1:]
		s.reportProgress()
	}
	for s.cancellations.Len() > 0 && !s.cancellations.Top().cancelledAt.After(s.now) {
		s.cancel(s.cancellations.Top())
	}
	s.isRolloutDue = false
	s.scheduler.Place(s.now)
	s.carryOut()
	if next, pending := s.scheduler.NextTimer(); pending && !next.After(s.now) && !s.endIsDue() {
		s.scheduler.Schedule(s.now)
		s.carryOut()
	}
	return cmp.Or(s.failure, context.Cause(ctx))
}

func (s *simulation) endIsDue() bool { return s.ends.Len() > 0 && !s.ends.Top().endsAt.After(s.now) }

// carryOut acts on what the scheduler has decided.
func (s *simulation) carryOut() {
	changes, events := s.scheduler.TakeChanges()
	if s.afterPass != nil {
		s.afterPass(s.scheduler, events)
	}
	for _, event := range events {
		switch event.Kind {
		case scheduler.Placed:
			s.start(event.Attempt, event.Allocation)
		case scheduler.StopAsked:
			s.stop(event.Attempt)
		}
	}
	for _, change := range changes {
		if change.Job.Finished() {
			s.retire(change.Job)
		}
	}
}

// reportProgress counts a job's arrival and its end as a half each.
func (s *simulation) reportProgress() {
	if s.Progress == nil {
		return
	}
	arrived := s.ledger.jobs.Submitted
	done := float64(2*arrived-len(s.jobs)) / float64(2*(arrived+len(s.arrivals)))
	if s.Until != nil && *s.Until > 0 {
		done = max(done, float64(s.now.Sub(s.origin))/float64(*s.Until))
	}
	s.Progress(done)
}
