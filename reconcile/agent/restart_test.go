//go:build linux

package agent_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/state"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func TestRestartWithFourTasksAndASlowProvider(t *testing.T) {
	n := newNode(t)
	var tasks []protocol.Assignment
	for job := range 4 {
		tasks = append(tasks, n.script(job, fmt.Sprintf("echo $$ >>pid%d; exec sleep 600", job)))
		tasks[job].Allocation.GPUs = []schema.GPUSlot{{ID: gpuID(job), Index: job}}
	}
	n.assign(tasks...)
	kill := n.spawn()
	var pids []int
	var starts []time.Time
	for job, task := range tasks {
		pids, starts = append(pids, n.pid(fmt.Sprint("pid", job))), append(starts, n.awaitStart(task.ID))
	}
	before := n.await("the inventory", func(r protocol.Report) bool { return r.Node != nil })
	kill()
	n.touch("slow")
	n.spawn()

	after := n.awaitRevision(n.assign(tasks...))
	if after.Node != nil || len(after.Attempts) != 4 || after.Agent != before.Agent || after.Cluster != "lab" {
		t.Errorf("during discovery the report is %+v", after)
	}
	must(t, os.Remove(n.path("slow")))
	n.await("the GPU", func(r protocol.Report) bool { return r.Node != nil && len(r.Node.Devices) == slowGPUCount })
	n.awaitOwnerless(4)
	for job, task := range tasks {
		if !n.awaitStart(task.ID).Equal(starts[job]) || n.pid(fmt.Sprint("pid", job)) != pids[job] || !agenttest.IsAlive(pids[job]) {
			t.Errorf("%s is not the process that it was", task.ID)
		}
	}
	tasks[0].Stop = true
	n.assign(tasks...)
	n.expectExit(tasks[0].ID, schema.ExitStopped, 143)
	n.awaitOwnerless(0, 4)
}

// awaitOwnerless waits until just these GPUs count as held by no task.
func (n *node) awaitOwnerless(indexes ...int) {
	n.t.Helper()
	n.await(fmt.Sprint("ownerless memory on ", indexes), func(r protocol.Report) bool {
		return len(r.Node.OwnerlessMemory) == len(indexes) && !slices.ContainsFunc(indexes, func(index int) bool { return r.Node.OwnerlessMemory[gpuID(index)] == 0 })
	})
}

func TestAFaultOutlastsRestartsUntilItIsCleared(t *testing.T) {
	n := newNode(t)
	restart := func(errors string) protocol.Report {
		must(t, os.WriteFile(n.path("slow.ecc"), []byte(errors), 0o644))
		defer n.run()()
		revision := n.assign()
		return n.await("the inventory", func(r protocol.Report) bool { return r.Node != nil && r.Revision == revision })
	}
	first := restart("x")
	if again := restart(""); !again.Node.Devices[0].ECCErrors || again.Node.Devices[1].ECCErrors || len(again.Devices) != slowGPUCount || again.Usage[schema.Memory] == 0 {
		t.Errorf("after a restart the report is %+v of %+v", again, again.Node)
	}
	n.change(func() { n.orders.Cleared = first.Faults })
	if cleared := restart(""); cleared.Node.Devices[0].ECCErrors {
		t.Error("the fault outlasts its clear")
	}
	if !restart("x").Node.Devices[0].ECCErrors {
		t.Error("the old clear covers a new fault")
	}
	must(t, os.WriteFile(filepath.Join(n.options.Dir, "faults.json"), []byte("{"), 0o600))
	n.expectRefusal("faults.json is damaged")
}

func TestTenTasksOfWhichFiveEndWhileTheAgentIsDown(t *testing.T) {
	n := newNode(t)
	var tasks []protocol.Assignment
	for job := range 10 {
		tasks = append(tasks, n.script(job, fmt.Sprintf("echo %d >>lines; echo $PPID >pid%[1]d; %sexit %[1]d", job, until(fmt.Sprint("end", job/5)))))
	}
	n.assign(tasks...)
	kill := n.spawn()
	var supervisors []int
	for job := range tasks {
		supervisors = append(supervisors, n.pid(fmt.Sprint("pid", job)))
	}
	kill()
	n.touch("end0")
	agenttest.Eventually(t, "five ends", func() bool { return !slices.ContainsFunc(supervisors[:5], agenttest.IsAlive) })
	n.spawn()
	for job, task := range tasks {
		if job == 5 {
			n.touch("end1")
		}
		n.expectExit(task.ID, schema.ExitOwn, job)
	}
	if lines := strings.Fields(n.content("lines")); len(lines) != 10 {
		t.Errorf("the lines are %v", lines)
	}
}

func TestNoAttemptStartsTwiceWhereverTheAgentIsKilled(t *testing.T) {
	n := newNode(t)
	var tasks []protocol.Assignment
	for round := range 12 {
		kill := n.spawn()
		n.awaitRevision(n.assign(tasks...))
		for range 3 {
			tasks = append(tasks, n.script(len(tasks), fmt.Sprintf("echo ran >>runs%d", len(tasks))))
		}
		n.assign(tasks...)
		time.Sleep(time.Duration(round) * time.Millisecond) // Any moment must do.
		kill()
	}
	n.spawn()
	report := n.await("every end", func(r protocol.Report) bool {
		return !slices.ContainsFunc(tasks, func(task protocol.Assignment) bool { return find(r, task.ID).Exit == nil })
	})
	for job, task := range tasks {
		runs, _ := os.ReadFile(n.path(fmt.Sprint("runs", job)))
		exit := find(report, task.ID).Exit
		if want := map[schema.ExitKind]string{schema.ExitOwn: "ran\n"}[exit.Kind]; string(runs) != want {
			t.Errorf("%s ended with %+v, and wrote %q", task.ID, exit, runs)
		}
	}
}

func TestTheGraceIsEnforcedWithoutTheAgent(t *testing.T) {
	n := newNode(t)
	task := n.script(1, `trap 'echo $$ >warned' TERM; echo $$ >main; while :; do sleep 0.02; done`)
	task.Grace = schema.Duration(time.Second)
	n.assign(task)
	kill := n.spawn()
	main := n.pid("main")
	task.Stop = true
	n.assign(task)
	n.pid("warned")
	kill()
	agenttest.Eventually(t, "SIGKILL", func() bool { return !agenttest.IsAlive(main) })
	n.run()
	n.expectExit(task.ID, schema.ExitStopped, 137)
}

func TestASupervisorThatDiesWhileTheAgentIsDown(t *testing.T) {
	n := newNode(t)
	task := n.script(1, "echo $PPID >supervisor; echo $$ >>main; exec sleep 600")
	n.assign(task)
	stop := n.run()
	main := n.pid("main")
	stop()
	must(t, syscall.Kill(n.pid("supervisor"), syscall.SIGKILL))
	n.run()
	n.expectExit(task.ID, schema.ExitLost, 0)
	if agenttest.IsAlive(main) || n.pid("main") != main {
		t.Error("the task still runs, or ran again")
	}
}

func TestATaskWhoseRecordAPowerCutTookIsLostWithItsNode(t *testing.T) {
	n := newNode(t)
	task := n.script(1, "true")
	n.assign(task)
	stop := n.run()
	n.expectExit(task.ID, schema.ExitOwn, 0)
	stop()
	must(t, os.Truncate(supervisor.RecordPath(filepath.Join(n.options.Dir, "attempts", task.ID.String())), 0))
	directory, err := state.Open(n.options.Dir, n.options.Name)
	must(t, err)
	access := directory.Identity.Access
	access.Instance = "of an earlier boot"
	must(t, errors.Join(directory.SetAccess(access), directory.Close()))

	n.run()
	n.await("the loss, with its cause", func(r protocol.Report) bool {
		exit := find(r, task.ID).Exit
		return exit != nil && exit.Kind == schema.ExitLost && exit.Message == "its node was restarted"
	})
}
