package scheduler_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world drives a scheduler as a server does, and checks it at every step.
type world struct {
	*scheduler.Scheduler
	t   *testing.T
	now time.Time
	// stored is every job as TakeChanges has told it, which is all that a store would have.
	stored map[schema.JobID]*schema.Job
	lastID schema.JobID
	// failures is the same for the nodes, from TakeNodes.
	failures map[schema.NodeName][]schema.Failures
	booked   map[schema.NodeName][]schema.NodeBooking
	meters   map[schema.MeterKey]schema.Meter
}

func newWorld(t *testing.T) *world {
	return &world{Scheduler: scheduler.New(schema.Snapshot{Spec: schema.NewSpec()}), t: t, now: epoch, stored: map[schema.JobID]*schema.Job{},
		failures: map[schema.NodeName][]schema.Failures{}, booked: map[schema.NodeName][]schema.NodeBooking{}, meters: map[schema.MeterKey]schema.Meter{}}
}

func (w *world) submit(name schema.JobName, spec schema.JobSpec, declared bool) {
	dependencies := w.dependenciesOf(&spec)
	w.lastID++
	w.Submit(schema.Job{ID: w.lastID, Name: name, Declared: declared, Spec: new(w.Spec().CanonicalJob(spec)), SubmittedAt: w.now, Dependencies: dependencies})
}

// schedule runs the scheduler, and returns what has changed since the last call. It fails the
// test if an invariant breaks, if a scheduler with no caches, rebuilt from the snapshot, decides
// otherwise, or if a change was not reported.
func (w *world) schedule() ([]scheduler.Change, []scheduler.Event) {
	w.t.Helper()
	rebuilt := scheduler.NewUncached(w.Snapshot())
	rebuilt.Schedule(w.now)
	w.Schedule(w.now)
	if rebuilt.Restless() {
		w.t.Fatal("reservations keep moving")
	}
	if id := rebuilt.Overlooked(w.now); id != 0 {
		w.t.Fatalf("job %s could start or evict, and was not tried", id)
	}
	snapshot := w.Snapshot()
	w.expectSame("a rebuilt scheduler decides otherwise", snapshot.Jobs, rebuilt.Snapshot().Jobs)

	w.expectSameFailures(snapshot, rebuilt.Snapshot())

	w.expectSameMeters(snapshot.Meters, rebuilt.Snapshot().Meters)
	changes, events := w.TakeChanges()
	happened := func(kind scheduler.EventKind) func(schema.AttemptID) bool {
		return func(id schema.AttemptID) bool {
			return slices.ContainsFunc(events, func(event scheduler.Event) bool { return event.Kind == kind && event.Attempt == id })
		}
	}
	scope := invariant.Scope{IsNew: happened(scheduler.Placed), IsNewlyStopped: happened(scheduler.StopAsked), Settled: true, Now: w.now}
	if err := invariant.Check(snapshot, scope); err != nil {
		dump := filepath.Join(w.t.ArtifactDir(), "snapshot.json")
		encoded, _ := json.Marshal(snapshot)
		w.t.Fatalf("%v\nwith -artifacts, the snapshot stays in %s (%v)", err, dump, os.WriteFile(dump, encoded, 0o644))
	}
	w.store(changes)
	stored := make([]schema.Job, len(snapshot.Jobs))
	for index, job := range snapshot.Jobs {
		stored[index] = *w.stored[job.ID]
	}
	w.expectSame("the reported changes do not add up to the state", snapshot.Jobs, stored)
	if next, pending := w.NextTimer(); pending && !next.After(w.now) {
		w.t.Fatalf("a timer for %s is still due", next)
	}
	return changes, events
}

func (w *world) expectSame(complaint string, want, got []schema.Job) {
	w.t.Helper()
	if !reflect.DeepEqual(want, got) {
		w.t.Fatalf("%s:\n%s", complaint, cmp.Diff(want, got))
	}
}

func (w *world) store(changes []scheduler.Change) {
	for _, change := range changes {
		if w.stored[change.Job.ID] == nil {
			w.stored[change.Job.ID] = new(schema.Job)
		}
		stored := w.stored[change.Job.ID]
		if tasks, reserved := stored.Tasks, stored.Reserved; change.Header {
			*stored = *change.Job
			stored.Tasks, stored.Reserved = tasks, reserved
		}
		if change.MostReserved >= max(len(stored.Reserved), len(change.Job.Reserved)) {
			stored.Reserved = slices.Clone(change.Job.Reserved)
		}
		for _, index := range change.Tasks {
			if index == len(stored.Tasks) {
				stored.Tasks = append(stored.Tasks, schema.Task{})
			}
			stored.Tasks[index] = change.Job.Tasks[index]
		}
	}
}

// holding returns the attempts that hold room and meet a test.
func (w *world) holding(test func(*schema.Job, *schema.Task) bool) []schema.AttemptID {
	var ids []schema.AttemptID
	for _, job := range w.Jobs() {
		for index := range job.Tasks {
			if task := &job.Tasks[index]; task.State.HoldsRoom() && test(job, task) {
				ids = append(ids, schema.AttemptID{Job: job.ID, Task: index, Number: task.Attempt.Number})
			}
		}
	}
	return ids
}

// reinstate brings a node back, and with it the lost nodes of its gangs. Each has every attempt that
// it has ever had as a task's newest.
func (w *world) reinstate(node schema.Node) {
	w.t.Helper()
	returned, _ := w.ReturnTogether(node.Name, func(name schema.NodeName) scheduler.Reported {
		reported := scheduler.Reported{}
		for _, job := range w.Jobs() {
			for _, task := range job.Tasks {
				if task.Attempt.Node == name {
					reported[schema.AttemptID{Job: job.ID, Task: task.Index, Number: task.Attempt.Number}] = task.Attempt.PlacedAt
				}
			}
		}
		return reported
	})
	for _, name := range slices.Sorted(maps.Keys(returned)) {
		back := node
		if name != node.Name {
			status, _ := w.Node(name)
			back = status.Node
		}
		back.Lost = false
		w.SetNode(w.now, back)
	}
	ids := w.Reinstate(w.now, returned)
	if err := invariant.Check(w.Snapshot(), invariant.Scope{IsReinstated: func(id schema.AttemptID) bool { return slices.Contains(ids, id) }}); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) exit(id schema.AttemptID, kind schema.ExitKind, code int) {
	w.Ended(w.now, id, schema.Exit{Kind: kind, Code: code, At: w.now})
}
