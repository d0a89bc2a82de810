package scheduler_test

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

var seeds = flag.Int("seeds", 12, "how many random clusters TestRandomClusters drives")

// tellingSeeds reach rare states: room that an eviction frees at once, and holds that could go round in a circle.
var tellingSeeds = []int{274, 403}

const stepsPerSeed = 150

// TestRandomClusters holds, after every step, what world.schedule checks. To repeat one
// cluster, pass -run TestRandomClusters/seed=N$ with a -seeds above N.
func TestRandomClusters(t *testing.T) {
	chosen := slices.Clone(tellingSeeds)
	for seed := range *seeds {
		chosen = append(chosen, seed)
	}
	slices.Sort(chosen)
	for _, seed := range slices.Compact(chosen) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice.New(seed)
			w.Reconfigure(w.now, watchingIdleness(d.Spec()), nil)
			for range 6 {
				w.SetNode(w.now, d.Node())
			}
			for range stepsPerSeed {
				for range 1 + d.IntN(3) {
					w.step(d)
				}
				// A telling seed tells only as long as it rolls the same dice.
				if !slices.Contains(tellingSeeds, seed) && d.Chance(30) {
					w.upset(d)
				}
				if !slices.Contains(tellingSeeds, seed) && d.Chance(30) {
					w.changeAJob(d)
				}
				if !slices.Contains(tellingSeeds, seed) && len(w.Jobs()) < 40 && d.Chance(15) {
					w.submit("", d.RoleJob(w.Spec()), false)
				}
				if !slices.Contains(tellingSeeds, seed) && d.Chance(40) {
					w.roll(d)
				}
				if !slices.Contains(tellingSeeds, seed) && d.Chance(20) {
					w.reportHealth(d)
				}
				if !slices.Contains(tellingSeeds, seed) && d.Chance(10) {
					w.SetDisabledUsers(dice.Pick(d, nil, nil, []schema.UserName{"ann"}))
				}
				w.schedule()
				w.expectReasons()
				w.expectReading()
			}
			w.expectEvictionsToStop()
			w.expectCleanEnd()
		})
	}
}

func (w *world) step(d dice.Dice) {
	jobs := w.Jobs()
	running := w.holding(func(_ *schema.Job, task *schema.Task) bool { return task.State != schema.TaskStopping })
	stopping := w.holding(func(_ *schema.Job, task *schema.Task) bool { return task.State == schema.TaskStopping })
	switch roll := d.IntN(100); {
	case roll < 40 && len(jobs) < 40:
		name := dice.Sometimes[schema.JobName](d, 10, "service", "batch")
		w.submit(name, d.Job(w.Spec()), name != "")
	case roll < 48 && len(running) > 0:
		w.exit(dice.Pick(d, running...), dice.Pick(d, schema.ExitOwn, schema.ExitOwn, schema.ExitOwn, schema.ExitLost, schema.ExitMisplaced), dice.Pick(d, 0, 0, 1))
	case roll < 68 && len(stopping) > 0:
		w.exit(dice.Pick(d, stopping...), dice.Pick(d, schema.ExitStopped, schema.ExitStopped, schema.ExitStopped, schema.ExitOwn), dice.Pick(d, 0, 143))
	case roll < 72 && len(running) > 0:
		w.Started(dice.Pick(d, running...), w.now)
	case roll < 75 && len(jobs) > 0:
		w.Cancel(w.now, dice.Pick(d, jobs...).ID, "cancelled")
	case roll < 79:
		node := d.Node()
		node.Lost, node.Unavailable = d.Chance(20), dice.Sometimes(d, 10, "still discovering")
		w.SetNode(w.now, node)
	case roll < 80:
		spec, changed := d.Spec(), updates(d, jobs)
		shortcut := scheduler.NewReconfigured(w.Snapshot(), w.now, spec, changed)
		w.Reconfigure(w.now, spec, changed)
		w.expectSame("NewReconfigured differs from Reconfigure", withoutStints(w.Snapshot().Jobs), withoutStints(shortcut.Snapshot().Jobs))
		if left := w.Violations(); w.Spec().Cluster.OnViolation == schema.EvictViolators && len(left) > 0 {
			w.t.Fatalf("on_violation has left %v", left)
		}
	case roll < 81 && d.Chance(50):
		w.EvictNode(w.now, d.Node().Name, "drained")
	case roll < 81:
		w.RemoveNode(w.now, d.Node().Name)
	default:
		w.now = w.now.Add(dice.Pick(d, time.Second, 30*time.Second, 3*time.Minute))
	}
}

// upset changes what an agent can do or its GPUs' mode, or plays a step in a node's loss of contact.
func (w *world) upset(d dice.Dice) {
	nodes, running := w.Snapshot().Nodes, w.holding(func(*schema.Job, *schema.Task) bool { return true })
	if len(nodes) == 0 || len(running) == 0 {
		return
	}
	node, lost := dice.Pick(d, nodes...), slices.IndexFunc(nodes, func(node schema.Node) bool { return node.Lost })
	switch roll := d.IntN(7); {
	case roll == 4:
		job := d.Job(w.Spec())
		job.Env = schema.Environment{"TASK": "$(CLUSTERCTL_TASK)"}
		job.Image = dice.Pick[schema.ImageRef](d, "", "a", "b")
		if job.TimeLimit != 0 {
			job.OnTimeLimit = schema.RequeueOnTimeLimit
		}
		w.submit("", job, false)
	case roll > 4:
		node.Features, node.Devices = dice.Sometimes(d, 80, schema.Features()), slices.Clone(node.Devices)
		node.Images = dice.Sometimes(d, 70, []schema.ImageKey{dice.Pick[schema.ImageRef](d, "a", "b").Key()})
		for index, device := range node.Devices {
			node.Devices[index].Exclusive = device.Type == schema.GPU && d.Chance(50)
		}
		w.SetNode(w.now, node)
	case roll == 0:
		node.Silent = !node.Silent
		w.SetNode(w.now, node)
	case roll == 1:
		w.Observed(dice.Pick(d, running...), schema.Duration(dice.Pick(d, time.Minute, 5*time.Minute)), dice.Pick(d, "", "/work"))
	case lost >= 0:
		w.reinstate(nodes[lost])
	default:
		node.Lost = true
		w.SetNode(w.now, node)
	}
}

// updates changes some jobs in the ways that need no replacement.
func updates(d dice.Dice, jobs []*schema.Job) map[schema.JobID]schema.JobSpec {
	updates := map[schema.JobID]schema.JobSpec{}
	for _, job := range jobs {
		if spec := *job.Spec; d.Chance(20) {
			spec.Priority, spec.Queue = d.IntN(3), dice.Pick[schema.QueueName](d, "a", "b", "c", "d")
			if !spec.Gang {
				spec.Replicas = 1 + d.IntN(4)
			}
			if isSuperseded(job, jobs) {
				spec.Replicas = min(spec.Replicas, job.Spec.Replicas)
			}
			updates[job.ID] = spec
		}
	}
	return updates
}

func (w *world) expectReasons() {
	explainer, rebuilt := w.Explainer(w.now), scheduler.NewUncached(w.Snapshot()).Explainer(w.now)
	for _, job := range w.Jobs() {
		explanation, waits := explainer.Explain(job.ID)
		reason := explanation.Reason
		if other, _ := rebuilt.Explain(job.ID); !reflect.DeepEqual(explanation, other) {
			w.t.Fatalf("a rebuilt scheduler explains job %s otherwise:\n%s", job.ID, cmp.Diff(explanation, other))
		}
		if waits && (explanation.Place < 1 || explanation.Place > explanation.Waiting) {
			w.t.Fatalf("job %s has place %d of %d", job.ID, explanation.Place, explanation.Waiting)
		}
		if job.State() == schema.JobPending && !waits || waits && (reason.Message == "" || reason.Code == schema.ReasonNoServer) {
			w.t.Fatalf("job %s waits with the reason %q", job.ID, reason)
		}
	}
}

// expectEvictionsToStop confirms every stop, and gives no other input.
func (w *world) expectEvictionsToStop() {
	placements := 0
	for _, job := range w.Jobs() {
		placements += job.Spec.Replicas
	}
	for range placements + 2 {
		stopping := w.holding(func(_ *schema.Job, task *schema.Task) bool { return task.State == schema.TaskStopping })
		if len(stopping) == 0 {
			return
		}
		for _, id := range stopping {
			w.exit(id, schema.ExitStopped, 143)
		}
		w.schedule()
	}
	w.t.Fatal("evictions go on with no new input")
}

// expectCleanEnd cancels everything, and expects every job to end and nothing to stay charged.
func (w *world) expectCleanEnd() {
	for _, job := range w.Jobs() {
		w.Cancel(w.now, job.ID, "cancelled")
	}
	for _, id := range w.holding(func(*schema.Job, *schema.Task) bool { return true }) {
		w.exit(id, schema.ExitStopped, 143)
	}
	w.schedule()
	for _, job := range w.stored {
		if !job.State().Finished() {
			w.t.Errorf("job %s is stored as %s", job.ID, job.State())
		}
	}
	for _, queue := range w.Queues() {
		if len(queue.Shared.Used) > 0 || queue.RunningJobs > 0 {
			w.t.Errorf("queue %s still counts %s and %d jobs", queue.Name, queue.Shared.Used, queue.RunningJobs)
		}
	}
	if at, pending := w.NextTimer(); pending {
		w.t.Errorf("a timer for %s outlives every job", at)
	}
}

// withoutStints clears what only charges depend on, in a snapshot's jobs.
func withoutStints(jobs []schema.Job) []schema.Job {
	for _, job := range jobs {
		for index := range job.Tasks {
			job.Tasks[index].Attempt.Stints = nil
		}
	}
	return jobs
}
