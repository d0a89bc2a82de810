package scheduler_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// expectSameFailures fails the test if a rebuilt scheduler remembers other failures, or if a change was not reported.
func (w *world) expectSameFailures(snapshot, rebuilt schema.Snapshot) {
	w.t.Helper()
	for _, node := range w.TakeNodes() {
		w.failures[node.Name], w.booked[node.Name] = node.Failures, node.Booked
	}
	for index, node := range snapshot.Nodes {
		if other := rebuilt.Nodes[index].Failures; !reflect.DeepEqual(node.Failures, other) {
			w.t.Fatalf("a rebuilt scheduler remembers other failures on %s:\n%s", node.Name, cmp.Diff(node.Failures, other))
		}
		if len(node.Booked) > 0 && !reflect.DeepEqual(node.Booked, w.booked[node.Name]) {
			w.t.Fatalf("the bookings %v of %s were not reported", node.Booked, node.Name)
		}
		for _, record := range node.Failures {
			if !slices.Contains(w.failures[node.Name], record) {
				w.t.Fatalf("%+v on %s was not reported", record, node.Name)
			}
		}
	}
}

// failing says whether a task fails, a second after it is placed on a node.
type failing func(node schema.NodeName, task int) bool

func onA(node schema.NodeName, _ int) bool { return node == "a" }
func everywhere(schema.NodeName, int) bool { return true }

// runToEnd ends each task of ada's as fails says, or else with success after an hour, until she
// has no job left. Others' tasks run for two days. It returns how many of her attempts have failed.
func (s *scenario) runToEnd(fails failing) (failed int) {
	for range 1000 {
		s.schedule()
		if !slices.ContainsFunc(s.Jobs(), func(job *schema.Job) bool { return job.Spec.User == "ada" }) {
			return failed
		}
		next, _ := s.NextTimer()
		for _, id := range s.holding(func(*schema.Job, *schema.Task) bool { return true }) {
			job := s.Job(id.Job)
			attempt, code, lasts := job.Tasks[id.Task].Attempt, 0, time.Hour
			if job.Spec.User != "ada" {
				lasts = 48 * time.Hour
			} else if fails(attempt.Node, id.Task) {
				code, lasts = 1, time.Second
			}
			end := attempt.PlacedAt.Add(lasts)
			if next.IsZero() || end.Before(next) {
				next = end
			}
			if !end.After(s.now) { // One at a time, which gives a broken node the most.
				s.exit(id, schema.ExitOwn, code)
				failed += code
				next = s.now
				break
			}
		}
		if next.IsZero() {
			break
		}
		s.now = next
	}
	s.t.Fatal("ada's jobs do not end")
	return 0
}

func TestWorkThatFailsAtOnce(t *testing.T) {
	const (
		two   = "> nodes a b gpu=8\n"
		array = "> submit sweep: gpu = 1; replicas = 60; gang = false; user = \"ada\"\n"
		bFull = "> submit other: gpu = 8; user = \"bob\"; require = node.name == \"b\"\n"
	)
	for name, test := range map[string]struct {
		setup        string
		fails        failing
		mostFailures int
		within       time.Duration
	}{
		"an array on one of two nodes":   {two + array, onA, 13, 7 * time.Hour},
		"a sweep of separate jobs":       {two + "> submit s*60: gpu = 1; user = \"ada\"\n", onA, 13, 7 * time.Hour},
		"the good node is full for days": {two + bFull + array, onA, 21, 54 * time.Hour},
		"a retry while it is full":       {two + bFull + "> submit one: gpu = 1; restart = \"on_failure\"; user = \"ada\"\n", onA, 4, time.Hour},
		"everywhere":                     {two + array, everywhere, 60, time.Minute},
		"everywhere on many nodes":       {"> nodes n*12 gpu=1\n> submit other*6: gpu = 1; user = \"bob\"\n" + array, everywhere, 60, time.Minute},
		"on the only node":               {"> nodes a gpu=8\n" + array, everywhere, 60, time.Minute},
		"on the only node that it fits":  {"> nodes a gpu=8\n> nodes b\n" + array, onA, 60, time.Minute},
		"every third index":              {two + array, func(_ schema.NodeName, task int) bool { return task%3 == 0 }, 20, 3*time.Hour + 10*time.Minute},
		"the first half of the indexes":  {two + array, func(_ schema.NodeName, task int) bool { return task < 30 }, 30, 2*time.Hour + 10*time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &scenario{world: newWorld(t)}
			s.play(test.setup)
			failed := s.runToEnd(test.fails)
			took := s.now.Sub(epoch)
			t.Logf("%d attempts failed in %s", failed, took)
			if failed > test.mostFailures || took > test.within {
				t.Errorf("want at most %d failures, within %s", test.mostFailures, test.within)
			}
		})
	}
}

func TestANodeRemembersFewUsers(t *testing.T) {
	s := &scenario{world: newWorld(t)}
	var script strings.Builder
	for user := range 20 {
		fmt.Fprintf(&script, "> submit job: user = \"u%02d\"\n> exit 1 job\n> after 1s\n", user)
	}
	s.play("> nodes a\n" + script.String())
	if status, _ := s.Node("a"); len(status.Node.Failures) != 16 || status.Node.Failures[0].User != "u04" {
		t.Errorf("the node remembers %v, and not the last 16 users", status.Node.Failures)
	}
}

// TestRandomFailures is TestRandomClusters with two nodes on which most tasks fail.
func TestRandomFailures(t *testing.T) {
	for seed := range *seeds / 4 {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice.New(seed)
			w.Reconfigure(w.now, d.Spec(), nil)
			for range 6 {
				w.SetNode(w.now, d.Node())
			}
			broken := []schema.NodeName{d.Node().Name, d.Node().Name}
			for range stepsPerSeed {
				w.step(d)
				if job := d.Job(w.Spec()); len(w.Jobs()) < 30 && d.Chance(40) {
					job.User, job.Restart, job.MaxRestarts = dice.Pick[schema.UserName](d, "cy", "dee", "eve"), schema.RestartOnFailure, 3
					w.submit("", job, false)
				}
				for _, id := range w.holding(func(_ *schema.Job, task *schema.Task) bool { return slices.Contains(broken, task.Attempt.Node) }) {
					if d.Chance(80) {
						w.exit(id, schema.ExitOwn, 1)
					}
				}
				switch roll := d.IntN(100); {
				case roll < 1:
					w.ForgiveNode(broken[0])
				case roll < 4:
					w.now = w.now.Add(25 * time.Minute)
				case roll < 14:
					w.upset(d)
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

// BenchmarkAFailingArray runs 100,000 tasks through 1,000 nodes, of which some fail every task.
func BenchmarkAFailingArray(b *testing.B) {
	const tasks = 100_000
	for _, broken := range []int{0, 1, 50, 1000} {
		b.Run(fmt.Sprintf("broken=%d", broken), func(b *testing.B) {
			for b.Loop() {
				runArray(tasks, 1000, broken)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*tasks), "µs/task")
		})
	}
}

// runArray ends one task at a time, in the order of their placement.
func runArray(tasks, nodes, broken int) {
	w, isBroken := newWorld(nil), map[schema.NodeName]bool{}
	for index, name := range expand(fmt.Sprint("n*", nodes)) {
		w.SetNode(w.now, schema.Node{Name: schema.NodeName(name), Resources: schema.Amount{schema.CPU: 8 * schema.Whole, schema.Memory: 1 << 30}})
		isBroken[schema.NodeName(name)] = index < broken
	}
	array := schema.NewJobSpec()
	array.Replicas, array.Gang, array.Resources = tasks, false, schema.Amount{schema.CPU: schema.Whole}
	w.submit("", array, false)
	var running []scheduler.Event
	for range tasks {
		w.Schedule(w.now)
		_, events := w.TakeChanges()
		running = append(running, slices.DeleteFunc(events, func(event scheduler.Event) bool { return event.Kind != scheduler.Placed })...)
		code := 0
		if isBroken[running[0].Allocation.Node] {
			code = 1
		}
		w.now = w.now.Add(time.Millisecond)
		w.exit(running[0].Attempt, schema.ExitOwn, code)
		running = running[1:]
	}
}
