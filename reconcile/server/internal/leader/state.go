package leader

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/clock"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/metrics"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/receipts"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/trail"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// state is the parts of what a leader knows, and the steps of a round that tie them together. Only the loop touches it.
type state struct {
	Options
	cluster   api.ClusterID
	term      int64
	live      store.Version
	round     *round.Round
	scheduler *scheduler.Scheduler
	jobs      *jobs.Index
	nodes     *nodes.Registry
	authority *authority
	tokens    *auth.Tokens
	tasks     *auth.Tasks
	users     *auth.Users
	receipts  *receipts.Log
	trail     *trail.Log
	accounts  accounts
	meter     metrics.Meter
	time      timekeeping
	gitSync   api.SyncStatus
	// storedMix is the scheduler's mix of requests as of the last commit.
	storedMix *schema.Mix
	// events are those of this round that simulated nodes have yet to react to.
	events []scheduler.Event
	// evicted has a job for each eviction that this round has begun.
	evicted []schema.JobID
	// reader serves the reads of the round that was last committed.
	reader *view.Reader
	// isQuiet says that the round has changed nothing in the scheduler, and stores nothing.
	isQuiet bool

	// durableSpec is the live spec as of the last commit, and durableRecords counts the nodes, the
	// live jobs and their tasks. Any goroutine may read these two.
	durableSpec    atomic.Pointer[schema.Spec]
	durableRecords atomic.Int64
	// durableAuthority is the CA as of the last commit, for any goroutine.
	durableAuthority atomic.Pointer[authority]
}

func newState(stored *store.State, term int64, source *clock.Clock, options Options) *state {
	s := &state{
		Options: options, cluster: api.ClusterID(stored.Cluster), term: term, live: stored.Live, storedMix: stored.Mix,
		round: &round.Round{Now: source.Now()}, scheduler: scheduler.New(stored.Snapshot()),
		gitSync: restoreGitSync(stored.GitSync), accounts: accounts{ledger: stored.Ledger}, time: newTimekeeping(source, stored.Jobs),
	}
	s.jobs = jobs.NewIndex(stored, s.scheduler, s.round)
	s.tokens = auth.NewTokens(stored.Tokens, source, s.round, s.Logger)
	s.tasks = auth.NewTasks(s.tokens)
	s.users = auth.NewUsers(stored.DisabledUsers, s.round)
	s.receipts = receipts.NewLog(stored.Receipts, s.round)
	s.trail = trail.NewLog(stored.Trails, s.round)
	s.nodes = nodes.NewRegistry(stored.Nodes, nodes.Config{
		Scheduler: s.scheduler, Round: s.round, Tokens: s.tokens,
		Fleet: s.Fleet, Logger: s.Logger, Scheduling: s.Scheduling, Origin: api.ClusterID(stored.Origin), Note: s.trail.NodeChanged,
	})
	s.setAuthority(stored.Authority)
	s.meter = metrics.Meter{Since: s.round.Now, NextJob: stored.NextJob}
	return s
}

func (s *state) begin() {
	s.readClock()
	s.scheduler.SetTime(s.round.Now)
	if s.Scheduling {
		s.nodes.Tick()
		s.jobs.Expire()
	}
}

// settle makes every decision that follows from the round's writes, and returns what to commit.
func (s *state) settle() *store.Batch {
	s.nodes.LoseSilent()
	hadWork := s.scheduler.HasWork(s.round.Now)
	s.schedule()
	s.collect()
	s.nodes.StoreChanges()
	s.accounts.flush(s.round, s.live.Spec.Cluster.KeepUsage)
	if mix := s.scheduler.Mix(); mix != s.storedMix {
		s.storedMix = mix
		s.round.Batch.PutMix(mix)
	}
	s.round.Batch.PutMeters(s.scheduler.TakeMeters())
	s.jobs.Flush()
	s.trail.Flush()
	s.isQuiet = !hadWork && s.round.Batch.Empty()
	return &s.round.Batch
}

func (s *state) maySchedule() bool { return s.Scheduling && !s.time.awaitsClock }

// schedule times only the rounds in which the scheduler has work, which heartbeats and reads do not bring.
func (s *state) schedule() {
	if !s.maySchedule() {
		return
	}
	if s.scheduler.HasWork(s.round.Now) {
		defer func(began time.Time) { s.meter.Scheduled(time.Since(began)) }(time.Now())
	}
	for freed := true; freed; {
		s.scheduler.ScheduleExpiring(s.round.Now, round.MaxExpiries)
		freed = s.letFleetReact()
	}
}

// letFleetReact reports whether a simulated node has freed room, or moved a rollout on. Like real ones, they learn of a stop only
// after the scheduler has run, which is the order that a plan assumes.
func (s *state) letFleetReact() (freed bool) {
	s.collect()
	events := s.events
	s.events = nil
	for _, event := range events {
		hasFreed := s.Fleet.React(s.round.Now, s.scheduler, event)
		freed = freed || hasFreed
	}
	return freed
}

// collect passes the scheduler's changes and events on to the other parts.
func (s *state) collect() { s.passOn(s.scheduler.TakeChanges()) }

func (s *state) passOn(changes []scheduler.Change, events []scheduler.Event) {
	var ended, paused []*schema.Job
	for _, change := range changes {
		justFinished, justPaused := s.jobs.Record(change)
		if justFinished {
			ended = append(ended, change.Job)
		} else if justPaused {
			paused = append(paused, change.Job)
		}
		s.tasks.Changed(change.Job, change.Tasks)
		s.meter.JobChanged(change.Job, justFinished)
	}
	for _, event := range events {
		job := s.jobs.Get(event.Attempt.Job)
		s.accounts.charge(event, job, s.scheduler, s.round.Now)
		s.meter.Happened(event, job, s.round.Now)
		s.noteEviction(event, job)
		s.trail.Happened(event, job, jobs.AttemptNumbered(&job.Tasks[event.Attempt.Task], event.Attempt.Number))
		s.nodes.OrdersChanged(event.Allocation.Node)
	}
	for _, job := range paused {
		s.trail.Paused(job)
	}
	for _, job := range ended {
		s.trail.Ended(job)
	}
	s.events = append(s.events, events...)
}

// publish wakes those who wait for what has just been committed.
func (s *state) publish() {
	s.publishAuthority()
	s.tokens.Publish()
	s.tasks.Publish()
	if s.durableSpec.Load() != s.live.Spec {
		s.meter.KeepOnly(s.live.Spec)
	}
	s.durableSpec.Store(s.live.Spec)
	s.durableRecords.Store(int64(s.nodes.Len() + s.jobs.LiveRecords()))
	s.round.Committed()
	s.events, s.evicted = nil, nil
	s.renewReader()
}

func (s *state) renewReader() {
	earlier := s.reader
	s.reader = &view.Reader{
		Cluster: s.cluster, Term: s.term, Now: s.round.Now, Live: s.live, Scheduling: s.Scheduling,
		Scheduler: s.scheduler, Jobs: s.jobs, Nodes: s.nodes, Meter: &s.meter, GitSync: s.gitSync,
	}
	if s.time.awaitsClock {
		s.reader.ClockWait = clockWait
	}
	if s.isQuiet && earlier != nil {
		s.reader.KeepSurveys(earlier)
	}
}

// nextAlarm returns how soon the loop has work that no request brings.
func (s *state) nextAlarm() (delay time.Duration, due bool) {
	if !s.Scheduling {
		return 0, false
	}
	var delays []time.Duration
	if s.time.awaitsClock {
		delays = append(delays, clockPoll)
	} else if at, set := s.scheduler.NextTimer(); set {
		delays = append(delays, at.Sub(s.time.clock.Now()))
	}
	if at, set := s.jobs.NextExpiry(); set {
		delays = append(delays, s.untilSurely(at))
	}
	if at, set := s.nodes.NextCheck(); set {
		delays = append(delays, time.Until(at))
	}
	if len(delays) == 0 {
		return 0, false
	}
	return slices.Min(delays), true
}
