package reconcile

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

var seeds = flag.Int("seeds", 15, "how many random clusters TestTimersDoWhatThePlanNamed changes")

// TestTimersDoWhatThePlanNamed runs the scheduler's clock out after an apply, and on a twin that
// gets no apply. What only the first loses must be just what the plan lists, at the times that it gives.
func TestTimersDoWhatThePlanNamed(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			d := dice.New(seed)
			w := newWorld(d)
			for range 6 {
				w.checkChange(t, w.changed(d), seen)
				w.churn(d)
			}
		})
	}
	t.Log(seen)
	for _, kind := range []string{"eviction", "later eviction", "stop", "later stop", "stop of a waiting job", "stop to approve"} {
		if seen[kind] == 0 && seen["change"] >= 90 {
			t.Errorf("no plan named a %s, so the test shows too little", kind)
		}
	}
}

var changes = flag.Int("changes", 256, "how many random changes TestPlanEqualsApplyWithSharing makes")

// TestPlanEqualsApplyWithSharing is the same with GPU types, fair share, allowances and windows.
func TestPlanEqualsApplyWithSharing(t *testing.T) {
	const changesPerSeed = 4
	var mutex sync.Mutex
	total := map[string]int{}
	t.Cleanup(func() { t.Log(total) })
	for seed := range *changes / changesPerSeed {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			now, seen := noon, map[string]int{}
			d := dice.NewSharing(seed, &now)
			w := newWorld(d)
			w.skipsApprovals = seed%10 != 0
			for range changesPerSeed {
				now = w.now
				w.checkChange(t, w.keepable(d), seen)
				w.churn(d)
			}
			mutex.Lock()
			defer mutex.Unlock()
			for kind, count := range seen {
				total[kind] += count
			}
		})
	}
}

// keepable is changed, less the reservations that a plan would refuse.
func (w *world) keepable(d dice.Dice) *schema.Spec {
	spec := w.changed(d)
	for {
		windows := newTrial(w.live(), spec).windows()
		broken := slices.IndexFunc(windows, func(window scheduler.WindowStatus) bool { return window.Fault != "" })
		if broken < 0 {
			spec.Canonicalize()
			return spec
		}
		delete(spec.Reservations, schema.WindowName(windows[broken].Address.Name))
	}
}

// world is a scheduler whose tasks stop as soon as they are asked to, and whose rollouts find each new task ready.
type world struct {
	*scheduler.Scheduler
	now     time.Time
	nextJob schema.JobID
	jobs    map[schema.JobID]*schema.Job
	runs    map[schema.JobName]schema.JobID
	// submitted holds what the user of each submitted job wrote.
	submitted map[schema.JobID]schema.JobSpec
	// stops holds each attempt as it was when it was asked to stop.
	stops map[schema.AttemptID]schema.Attempt
	// placed holds each attempt that it has placed.
	placed map[schema.AttemptID]bool
	// skipsApprovals leaves out a check that plans again for each job that is named.
	skipsApprovals bool
}

func newWorld(d dice.Dice) *world {
	w := worldOf(Live{Snapshot: schema.Snapshot{Spec: d.Spec()}, Now: noon, NextJob: 1})
	for range 10 {
		w.SetNode(noon, d.Node())
	}
	w.churn(d)
	return w
}

func worldOf(live Live) *world {
	return &world{
		Scheduler: scheduler.New(live.Snapshot), now: live.Now, nextJob: live.NextJob,
		jobs: map[schema.JobID]*schema.Job{}, runs: map[schema.JobName]schema.JobID{}, stops: map[schema.AttemptID]schema.Attempt{},
		submitted: map[schema.JobID]schema.JobSpec{}, placed: map[schema.AttemptID]bool{},
	}
}

func (w *world) live() Live {
	live := Live{Basis: api.Basis{Time: w.now}, Snapshot: w.Snapshot(), Now: w.now, NextJob: w.nextJob, Runs: map[schema.JobName]Run{}}
	for name := range w.Spec().Jobs {
		live.Runs[name] = RunOf(w.jobs[w.runs[name]])
	}
	return live
}

func (w *world) submit(name schema.JobName, spec schema.JobSpec) {
	w.Submit(schema.Job{ID: w.nextJob, Name: name, Declared: name != "", Spec: new(w.Spec().CanonicalJob(spec)), SubmittedAt: w.now})
	w.runs[name] = w.nextJob
	w.nextJob++
}

func (w *world) settle() {
	for isStopping := true; isStopping; {
		w.Schedule(w.now)
		changes, events := w.TakeChanges()
		for _, change := range changes {
			w.jobs[change.Job.ID] = change.Job
		}
		isStopping = w.AssumeReady(w.now)
		for _, event := range events {
			if event.Kind == scheduler.Placed {
				w.placed[event.Attempt] = true
			}
			if id := event.Attempt; event.Kind == scheduler.StopAsked {
				w.stops[id], isStopping = w.jobs[id.Job].Tasks[id.Task].Attempt, true
				w.Ended(w.now, id, schema.Exit{Kind: schema.ExitStopped, At: w.now})
			}
		}
	}
}

func (w *world) runUntil(end time.Time) {
	w.settle()
	for next, pending := w.NextTimer(); pending && next.Before(end); next, pending = w.NextTimer() {
		w.now = next
		w.settle()
	}
	w.now = end
	w.settle()
}

// churn lets time pass, in which jobs arrive and tasks end or fail, the last of them into a back-off.
func (w *world) churn(d dice.Dice) {
	for range 8 {
		job := randomJob(d, w.Spec())
		w.submitted[w.nextJob] = job
		w.submit("", job)
		w.runUntil(w.now.Add(time.Duration(d.IntN(20)) * time.Second))
	}
	for _, job := range w.Jobs() {
		if len(job.Tasks) > 0 && d.Chance(20) {
			task := dice.Pick(d, job.Tasks...)
			w.Ended(w.now, schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number}, schema.Exit{Kind: schema.ExitOwn, Code: d.IntN(2), At: w.now})
		}
	}
	w.settle()
}

// randomJob often spells out just what it would inherit, which must stand when the defaults change.
func randomJob(d dice.Dice, spec *schema.Spec) schema.JobSpec {
	job := d.Job(spec)
	if queue := spec.Queues[job.Queue]; d.Chance(30) {
		job.TimeLimit, job.Pool = queue.DefaultTimeLimit, queue.DefaultPool
	}
	return job
}

// changed returns new queues, rules and defaults, under which declared jobs stay, change, go and come.
func (w *world) changed(d dice.Dice) *schema.Spec {
	spec := d.Spec()
	spec.Cluster.Preemption.MinRuntime = dice.Pick(d, 0, 2*schema.Duration(time.Minute), 15*schema.Duration(time.Minute))
	spec.Cluster.DefaultQueue = dice.Pick[schema.QueueName](d, "a", "c")
	for _, name := range spec.Leaves() {
		queue := spec.Queues[name]
		queue.DefaultPool = dice.Sometimes[schema.PoolName](d, 15, "matched")
		spec.Queues[name] = queue
	}
	spec.Jobs = map[schema.JobName]schema.JobSpec{}
	for _, name := range []schema.JobName{"w", "x", "y", "z"} {
		job, declared := w.Spec().Jobs[name]
		if other := d.Job(spec); d.Chance(30) {
			job.TimeLimit, job.MaxWait, job.Replicas = other.TimeLimit, other.MaxWait, other.Replicas
		}
		if !declared || d.Chance(15) || len(spec.ValidateJob(name, &job)) > 0 {
			job = randomJob(d, spec)
			if inherits := job; d.Chance(25) {
				inherits.Queue = ""
				if len(spec.ValidateJob(name, &inherits)) == 0 {
					job = inherits
				}
			}
		}
		if d.Chance(75) {
			spec.Jobs[name] = job
		} else if d.Chance(40) {
			spec.Removed = append(spec.Removed, name)
		}
	}
	spec.Canonicalize()
	return spec
}

// apply does what a server does.
func (w *world) apply(spec *schema.Spec, actions Actions) {
	for _, cancellation := range actions.Cancel {
		w.Cancel(w.now, cancellation.ID, cancellation.Message)
	}
	w.Reconfigure(w.now, Stored(w.Spec(), spec), actions.Update)
	for _, job := range actions.Reopen {
		w.Reopen(w.now, job)
	}
	for _, name := range actions.Start {
		w.declare(name, spec.Jobs[name], actions.Roll[name])
	}
	w.settle()
}

func (w *world) checkChange(t *testing.T, spec *schema.Spec, seen map[string]int) {
	live, request := w.live(), api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: spec}}
	plan, err := Plan(live, request.PlanRequest)
	if err != nil {
		t.Fatal(err)
	}
	request.Approve(plan)
	actions, err := resolveApply(live, request)
	if err != nil {
		t.Fatal(err)
	}
	if !w.skipsApprovals {
		expectEachApprovalNeeded(t, live, plan.Impact, request)
		expectHurriedPlanToApply(t, live, request)
	}

	with, without := worldOf(live), worldOf(live)
	with.apply(spec, actions)
	without.settle()
	startsAtOnce := with.startsBeyond(live, without)
	end := live.Now.AddDate(0, 1, 0)
	if ahead := plan.Impact.LooksAhead; ahead != nil {
		end = earlier(end, ahead.After(live.Now))
	}
	with.runUntil(end)
	without.runUntil(end)
	evicted, stopped := lossesOnlyWith(live, with, without)
	expectWithinSight(t, plan.Impact, dueTimes(live, slices.Concat(plan.Impact.DistantEvictions, plan.Impact.Evictions)), evicted)
	expect(t, startsOf(live, plan.Impact.Starts), startsAtOnce)
	named := dueTimes(live, plan.Impact.Stops)
	for id, due := range named {
		// A task that has a shorter limit is in for its stop, even if an eviction comes first.
		if evictedAfter, isEvicted := with.firstEviction(id, live.Now); isEvicted && evictedAfter < due && len(live.job(id).Tasks) > 0 {
			delete(named, id)
			delete(stopped, id)
		}
	}
	dropStalledRollouts(live, plan, named, stopped)
	expectWithinSight(t, plan.Impact, named, stopped)

	seen["change"]++
	countKinds(seen, "eviction", plan.Impact.Evictions)
	countKinds(seen, "distant eviction", plan.Impact.DistantEvictions)
	countKinds(seen, "start", plan.Impact.Starts)
	countKinds(seen, "stop", plan.Impact.Stops)
	w.apply(spec, actions)
	w.expectWrittenToStand(t, live)
}

// expectHurriedPlanToApply approves a plan that ran out of time after a few timers, and applies it with time to spare.
func expectHurriedPlanToApply(t *testing.T, live Live, request api.ApplyRequest) {
	for _, timers := range []int{0, 3} {
		hurried, asked := live, 0
		hurried.OutOfTime = func() bool {
			asked++
			return asked > timers
		}
		plan, err := Plan(hurried, request.PlanRequest)
		if err != nil {
			t.Fatal(err)
		}
		request.Approve(plan)
		if err := tryApply(live, request); err != nil {
			t.Errorf("after a plan that followed %d timers: %v", timers, err)
		}
	}
}

// expectWithinSight compares the losses that a plan named with the real ones, as far ahead as it says that it looked.
func expectWithinSight(t *testing.T, impact api.Impact, named, lost map[schema.JobID]time.Duration) {
	t.Helper()
	if impact.LooksAhead != nil {
		isBeyond := func(_ schema.JobID, due time.Duration) bool { return due >= time.Duration(*impact.LooksAhead) }
		maps.DeleteFunc(named, isBeyond)
		maps.DeleteFunc(lost, isBeyond)
	}
	expect(t, named, lost)
}

// expectWrittenToStand checks that new defaults have rerun no job, and overridden nothing that a user wrote.
func (w *world) expectWrittenToStand(t *testing.T, earlier Live) {
	for name, block := range w.Spec().Jobs {
		if reflect.DeepEqual(block, earlier.Snapshot.Spec.Jobs[name]) && w.runs[name] != earlier.Runs[name].ID {
			t.Errorf("job.%s runs again, though its block is unchanged", name)
		}
	}
	for _, job := range w.Jobs() {
		written := w.submitted[job.ID]
		if job.Declared && job.ID != w.runs[job.Name] {
			continue // It is left of a rollout.
		}
		if job.Declared {
			written = w.Spec().Jobs[job.Name]
		}
		got := w.Spec().EffectiveJob(*job.Spec)
		if written.TimeLimit != 0 && got.TimeLimit != written.TimeLimit || written.Pool != "" && got.Pool != written.Pool {
			t.Errorf("job %s asked for %s in %q, and gets %s in %q", job.Label(), written.TimeLimit, written.Pool, got.TimeLimit, got.Pool)
		}
	}
}

func expectEachApprovalNeeded(t *testing.T, live Live, impact api.Impact, request api.ApplyRequest) {
	for _, entry := range impact.Evictions {
		if entry.ID != nil && live.job(*entry.ID) != nil {
			fewer := request
			fewer.MayEvict = slices.DeleteFunc(slices.Clone(request.MayEvict), func(id schema.JobID) bool { return id == *entry.ID })
			if _, err := resolveApply(live, fewer); err == nil {
				t.Errorf("%s is evicted without approval", entry.Job)
			}
		}
	}
	for _, entry := range impact.Stops {
		fewer := request
		fewer.MayStop = slices.DeleteFunc(slices.Clone(request.MayStop), func(id schema.JobID) bool { return entry.ID != nil && id == *entry.ID })
		if _, err := resolveApply(live, fewer); (err != nil) != entry.NeedsApproval {
			t.Errorf("without approval of the stop %+v: got %v", entry, err)
		}
		if entry.ID == nil {
			continue
		}
		job := live.job(*entry.ID)
		_, isDeclared := request.Spec.Jobs[job.Name]
		if isNamed := isDeclared || slices.Contains(request.Spec.Removed, job.Name); !isNamed && !entry.NeedsApproval {
			t.Errorf("the change does not name %s, and its stop needs no approval", entry.Job)
		}
	}
}

// startsBeyond returns the jobs that were live before the apply, and of which this world has placed an attempt that another has not.
func (w *world) startsBeyond(live Live, other *world) map[schema.JobID]bool {
	jobs := map[schema.JobID]bool{}
	for id := range w.placed {
		if !other.placed[id] && id.Job < live.NextJob {
			jobs[id.Job] = true
		}
	}
	return jobs
}

func startsOf(live Live, entries []api.JobImpact) map[schema.JobID]bool {
	jobs := map[schema.JobID]bool{}
	for _, entry := range entries {
		if entry.ID != nil && *entry.ID < live.NextJob {
			jobs[*entry.ID] = true
		}
	}
	return jobs
}

// dueTimes maps each job that was live before the apply to when its entry falls due.
func dueTimes(live Live, entries []api.JobImpact) map[schema.JobID]time.Duration {
	due := map[schema.JobID]time.Duration{}
	for _, entry := range entries {
		if entry.ID == nil || live.job(*entry.ID) == nil {
			continue
		}
		if first, isListed := due[*entry.ID]; !isListed || time.Duration(entry.DueIn) < first {
			due[*entry.ID] = time.Duration(entry.DueIn)
		}
	}
	return due
}

// lossesOnlyWith returns when each job first loses something in one world that it keeps for longer in the other.
func lossesOnlyWith(live Live, with, without *world) (evicted, stopped map[schema.JobID]time.Duration) {
	evicted, stopped = map[schema.JobID]time.Duration{}, map[schema.JobID]time.Duration{}
	note := func(losses map[schema.JobID]time.Duration, id schema.JobID, at time.Time) {
		after := (at.Sub(live.Now) + time.Second - 1).Truncate(time.Second) // As a plan rounds it.
		if earlier, known := losses[id]; !known || after < earlier {
			losses[id] = after
		}
	}
	for id, attempt := range with.stops {
		job, anyway := live.job(id.Job), without.stops[id].Stop
		if job == nil || attempt.PlacedAt.After(live.Now) {
			continue
		}
		switch attempt.Stop.Cause {
		case schema.StopEvicted:
			if anyway == nil || anyway.At.After(attempt.Stop.At) {
				note(evicted, id.Job, attempt.Stop.At)
			}
		case schema.StopTimeLimit:
			if id.Task >= len(job.Tasks) {
				continue
			}
			if old := job.Tasks[id.Task].Attempt; old.Number == id.Number && (old.TimeLimit == 0 || attempt.TimeLimit < old.TimeLimit) {
				note(stopped, id.Job, attempt.Stop.At)
			}
		case schema.StopGang: // It follows a stop of another task of the job.
		default:
			note(stopped, id.Job, attempt.Stop.At)
		}
	}
	for id, job := range with.jobs {
		earlier, twin := live.job(id), without.jobs[id]
		switch {
		case earlier == nil:
		case job.Verdict == schema.JobCancelled && earlier.HasStarted(), slices.ContainsFunc(earlier.Tasks, waitsBeyond(job.Spec.Replicas)):
			note(stopped, id, live.Now)
		case job.Verdict == schema.JobExpired && (twin == nil || twin.Verdict != schema.JobExpired || twin.EndedAt.After(job.EndedAt)):
			note(stopped, id, job.EndedAt)
		}
	}
	return evicted, stopped
}

// waitsBeyond tests for a task that waits to resume, and that so few replicas leave out.
func waitsBeyond(replicas int) func(schema.Task) bool {
	return func(task schema.Task) bool {
		return task.Index >= replicas && task.State == schema.TaskPending && task.Attempt.Number > 0
	}
}

// firstEviction returns how long after a moment a job is first evicted, if it is.
func (w *world) firstEviction(job schema.JobID, since time.Time) (after time.Duration, isEvicted bool) {
	var first *schema.Stop
	for id, attempt := range w.stops {
		if stop := attempt.Stop; id.Job == job && stop.Cause == schema.StopEvicted && (first == nil || stop.At.Before(first.At)) {
			first = stop
		}
	}
	if first == nil {
		return 0, false
	}
	return first.At.Sub(since), true
}

func countKinds(seen map[string]int, kind string, entries []api.JobImpact) {
	for _, entry := range entries {
		seen[kind]++
		if entry.DueIn > 0 {
			seen["later "+kind]++
		}
		if len(entry.Nodes) == 0 {
			seen[kind+" of a waiting job"]++
		}
		if entry.NeedsApproval {
			seen[kind+" to approve"]++
		}
	}
}
