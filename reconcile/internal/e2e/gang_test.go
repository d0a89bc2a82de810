//go:build linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

const gangNodes, gpusPerNode = 100, 5

// rivalry is two gangs, of which b needs every GPU of every node, and a nearly so. Since a is the smaller, b gets a hold.
type rivalry struct {
	*cluster
	wire   *tripwire
	tasks  int
	server daemon
}

func newRivalry(t *testing.T, tasks int) *rivalry {
	r := &rivalry{wire: newTripwire(t), cluster: newCluster(t), tasks: tasks}
	var fleet strings.Builder
	fleet.WriteString("name,cpu,memory,gpu\n")
	for index := range gangNodes {
		fmt.Fprintf(&fleet, "n%03d,8,8GiB,%d\n", index, gpusPerNode)
	}
	r.write("fleet.csv", fleet.String())
	r.write("main.hcl", `cluster { reserve_after = "0s" }`)
	r.write("gangs.hcl", fmt.Sprintf(`job "gang" {
		for_each  = toset(["a", "b"])
		command   = ["train"]
		replicas  = each.key == "a" ? %d : %d
		resources = { gpu = %d }
	}`, tasks-1, tasks, gangNodes*gpusPerNode/tasks))
	r.lead()
	r.run("apply", "--auto-approve", "main.hcl")
	return r
}

func (r *rivalry) lead() {
	r.server = r.startServer("--simulated-nodes", "fleet.csv", "--etcd-endpoints", r.wire.url)
}

// standing checks the store, and describes its live jobs, as in "a runs 100, b holds 100".
func (r *rivalry) standing() string {
	r.t.Helper()
	snapshot := r.storedIn(store.Options{Endpoints: []string{r.wire.direct}})
	if err := invariant.Check(snapshot, invariant.Everything()); err != nil {
		r.t.Fatal(err)
	}
	var parts []string
	for _, job := range snapshot.Jobs {
		running := 0
		for _, task := range job.Tasks {
			if task.State == schema.TaskRunning {
				running++
			}
		}
		parts = append(parts, fmt.Sprintf("%s runs %d and holds %d", job.Name, running, len(job.Reserved)))
	}
	return strings.Join(parts, ", ")
}

// killAtEachStep runs a command with the leader killed after its first transaction, then its
// second, and so on to its last. Prepare brings the cluster from no live job to before.
func (r *rivalry) killAtEachStep(prepare func(), before, after string, command ...string) (outcomes string) {
	for steps, finished := int64(1), false; !finished; steps++ {
		prepare()
		r.await("the last journal to be copied", func() bool { return !r.wire.hasJournal() })
		r.wire.arm(steps)
		caller := r.start(command...)
		r.await("the leader to reach the wire", r.wire.tripped.Load)
		caller.kill()
		r.server.kill()
		r.wire.disarm()

		finished = !r.wire.hasJournal()
		seen := r.standing()
		switch seen {
		case before:
			outcomes += "n"
		case after:
			outcomes += "y"
		default:
			r.t.Fatalf("killed after %d transactions, the store has %q; want %q or %q", steps, seen, before, after)
		}
		r.lead()
		if recovered := r.standing(); recovered != seen || r.wire.hasJournal() {
			r.t.Fatalf("killed after %d transactions, the store had %q, and the next leader left %q", steps, seen, recovered)
		}
		if seen != "" {
			r.run("cancel", "b", "a")
		}
	}
	r.t.Logf("by step, the commit was there: %s", outcomes)
	return outcomes
}

func TestRivalGangsAreNeverSplitByAKillOfTheLeader(t *testing.T) {
	for _, tasks := range []int{gangNodes, gangNodes * gpusPerNode} {
		aRuns := fmt.Sprintf("a runs %d and holds 0, b runs 0 and holds %d", tasks-1, tasks)
		bRuns := fmt.Sprintf("b runs %d and holds 0", tasks)
		t.Run(fmt.Sprint("submit of ", tasks), func(t *testing.T) {
			t.Parallel()
			outcomes := newRivalry(t, tasks).killAtEachStep(func() {}, "", aRuns, "submit", "gangs.hcl")
			// The smaller gang fits one transaction.
			if !strings.HasSuffix(outcomes, "y") || strings.Contains(outcomes, "yn") || tasks > gangNodes && !strings.HasPrefix(outcomes, "n") {
				t.Error("want one turning point")
			}
		})
		t.Run(fmt.Sprint("handover of ", tasks), func(t *testing.T) {
			t.Parallel()
			r := newRivalry(t, tasks)
			outcomes := r.killAtEachStep(func() { r.run("submit", "gangs.hcl") }, aRuns, bRuns, "cancel", "a")
			if !strings.HasPrefix(outcomes, "n") || !strings.HasSuffix(outcomes, "yyy") || strings.Contains(outcomes, "yn") {
				t.Error("want steps on each side of one turning point")
			}
		})
	}
}
