package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// newest returns the live or else the stored record of the last job that meets a test, or nil.
func (w *world) newest(test func(*schema.Job) bool) *schema.Job {
	for id := w.lastID; id > 0; id-- {
		job := w.Job(id)
		if job == nil {
			job = w.stored[id]
		}
		if job != nil && test(job) {
			return job
		}
	}
	return nil
}

// dependenciesOf takes a reference for the newest job with that name or id.
func (w *world) dependenciesOf(spec *schema.JobSpec) (dependencies []schema.Dependency) {
	for requirement, reference := range spec.Awaited() {
		other := w.newest(func(job *schema.Job) bool { return job.Label() == string(reference) })
		dependencies = append(dependencies, other.DependencyOn(requirement))
	}
	return dependencies
}

// submitInOrder submits a job that waits for a time, or for some recent jobs.
func (w *world) submitInOrder(d dice.Dice) {
	job := d.Job(w.Spec())
	if d.Chance(20) {
		job.Begin = schema.MomentOf(w.now.Add(dice.Pick(d, -time.Minute, time.Second, 4*time.Minute)))
	}
	for range d.IntN(3) {
		last := w.lastID - min(w.lastID, schema.JobID(d.IntN(6)))
		other, requirement := w.newest(func(job *schema.Job) bool { return job.ID <= last && job.Name == "" }), dice.Pick(d, schema.Requirements()...)
		if other != nil && job.CheckAwaitable(requirement, other.Spec) == nil && (requirement != schema.AfterTask || !job.IsGang()) {
			*job.References(requirement) = append(*job.References(requirement), schema.JobRef(other.Label()))
		}
	}
	w.submit("", job, false)
}

// TestRandomPipelines also holds what a snapshot cannot tell: that each outcome in a job's record is the true one.
func TestRandomPipelines(t *testing.T) {
	for seed := range *seeds / 2 {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice.New(seed)
			w.Reconfigure(w.now, d.Spec(), nil)
			for range 6 {
				w.SetNode(w.now, d.Node())
			}
			for range stepsPerSeed {
				running := w.holding(func(*schema.Job, *schema.Task) bool { return true })
				switch roll := d.IntN(10); {
				case roll < 3 && len(w.Jobs()) < 30:
					w.submitInOrder(d)
				case roll < 6 && len(running) > 0:
					w.exit(dice.Pick(d, running...), schema.ExitOwn, dice.Pick(d, 0, 0, 0, 1))
				default:
					w.step(d)
				}
				w.schedule()
				w.expectReasons()
				w.expectReading()
				w.expectTrueOutcomes()
			}
			w.expectCleanEnd()
		})
	}
}

func (w *world) expectTrueOutcomes() {
	for _, job := range w.Jobs() {
		for _, dependency := range job.Dependencies {
			other, want := w.stored[dependency.Job], schema.JobState("")
			if other.Finished() {
				want = other.Verdict
			}
			if dependency.Outcome != want {
				w.t.Fatalf("job %s has %q for job %s, want %q", job.ID, dependency.Outcome, other.ID, want)
			}
		}
	}
}

func TestALongChainIsCancelledInBoundedRoundsAcrossAFailover(t *testing.T) {
	const length, most = 250, 100
	w, link := newWorld(t), schema.NewJobSpec()
	for range length {
		w.submit("", link, false)
		link.DependsOn = []schema.JobRef{schema.JobRef(w.lastID.String())}
	}
	w.Cancel(w.now, 1, "cancelled")
	for left := length - 1; left > 0; left -= most {
		w.Become(scheduler.New(w.Snapshot()))
		if len(w.Jobs()) != left || !w.HasWork(w.now) {
			t.Fatalf("%d jobs are left, want %d and work to do", len(w.Jobs()), left)
		}
		w.ScheduleExpiring(w.now, most)
	}
	changes, _ := w.TakeChanges()
	want := "waited for job 249 to succeed, but that was cancelled, since job 1 was cancelled"
	if last := changes[len(changes)-1].Job; last.Message != want {
		t.Errorf("the last job ends with %q", last.Message)
	}
}
