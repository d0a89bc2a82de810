//go:build linux

package agent_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/reconcile/agent"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// hookPath is where a test's agent looks for a hook, also when it is a process of its own.
func hookPath(dir string, hook schema.Hook) string {
	return filepath.Join(filepath.Dir(dir), string(hook))
}

func findHooks(options agent.Options) agent.Options {
	if path := hookPath(options.Dir, schema.Prolog); exists(path) {
		options.Prolog = path
	}
	if path := hookPath(options.Dir, schema.Epilog); exists(path) {
		options.Epilog = path
	}
	return options
}

// hook writes a script that runs in the tasks' folder, and returns its path.
func (n *node) hook(hook schema.Hook, script string) string {
	path := hookPath(n.options.Dir, hook)
	syscall.ForkLock.Lock() // A child that inherits the open file would make it "text file busy".
	err := os.WriteFile(path, []byte("#!/bin/sh\ncd "+n.options.WorkDir+"\n"+script+"\n"), 0o755)
	syscall.ForkLock.Unlock()
	must(n.t, err)
	n.options = findHooks(n.options)
	return path
}

func onGPU(task protocol.Assignment, index int) protocol.Assignment {
	task.Allocation.GPUs = []schema.GPUSlot{{ID: gpuID(index), Index: index}}
	task.Variables = schema.Environment{"CLUSTERCTL_TASK": "0", "CLUSTERCTL_GPU_IDS": string(gpuID(index)), "CLUSTERCTL_JOB": "users-own"}
	return task
}

func TestHooksSurroundATaskAndGetNoneOfItsEnvironment(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.hook(schema.Prolog, "env >prolog.env; echo prolog >>order")
	n.hook(schema.Epilog, "env >epilog.env; echo $$ >epilog; "+until("cleaned")+"echo epilog >>order")
	n.run()
	task := onGPU(n.script(7, "echo task >>order; exit 3"), 1)
	task.Env, task.Inherited = schema.Environment{"OWN": "users-own"}, &schema.Inheritance{Env: schema.Environment{"SHELLS": "users-own"}}
	n.assign(task)

	n.pid("epilog")
	if exit := find(n.awaitRevision(n.assign(task)), task.ID).Exit; exit != nil {
		t.Errorf("its room is handed on during its epilog: %+v", exit)
	}
	n.touch("cleaned")
	n.expectExit(task.ID, schema.ExitOwn, 3)
	if order := n.content("order"); order != "prolog\ntask\nepilog\n" {
		t.Errorf("the order is %q", order)
	}
	for _, name := range []string{"prolog.env", "epilog.env"} {
		env := n.content(name)
		for _, want := range []string{"CLUSTERCTL_JOB_ID=7", "CLUSTERCTL_ATTEMPT=1", "CLUSTERCTL_GPU_IDS=GPU-b", "CLUSTERCTL_USER=" + string(task.User)} {
			if !slices.Contains(strings.Split(env, "\n"), want) || strings.Contains(env, "users-own") {
				t.Errorf("%s lacks %s, or has something of the job's", name, want)
			}
		}
	}
}

func TestATaskDoesNotStartAfterAPrologThatFailsCrashesOrHangs(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		"echo no scratch; exit 4": "exit status 4: no scratch",
		"kill -SEGV $$":           "segmentation fault",
		"sleep 1000":              "did not end within 2s",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			n.hook(schema.Prolog, script)
			n.hook(schema.Epilog, "touch cleaned")
			n.options.HookTimeout = 2 * time.Second
			n.run()
			task := n.script(1, "touch ran")
			n.assign(task)
			if exit := n.expectExit(task.ID, schema.ExitMisplaced, 126); !exit.PrologFailed || !strings.Contains(exit.Message, want) {
				t.Errorf("it ended with %+v", exit)
			}
			if exists(n.path("ran")) || !exists(n.path("cleaned")) {
				t.Error("the task ran, or the epilog did not")
			}
		})
	}
}

func TestAStopKillsThePrologAndRunsTheEpilog(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.hook(schema.Prolog, "sleep 1000 & echo $! >child; wait")
	n.hook(schema.Epilog, "touch cleaned")
	n.run()
	task := n.script(1, "touch ran")
	n.assign(task)
	child := n.pid("child")
	task.Stop = true
	n.assign(task)
	exit := find(n.await("its end", func(r protocol.Report) bool { return find(r, task.ID).Exit != nil }), task.ID).Exit
	if exit.Kind != schema.ExitStopped || exit.PrologFailed || exists(n.path("ran")) || !exists(n.path("cleaned")) {
		t.Errorf("it ended with %+v, or the wrong programs ran", exit)
	}
	agenttest.Eventually(t, "the end of the prolog's child", func() bool { return !agenttest.IsAlive(child) })
}

func TestTheNextAgentFinishesTheHooksOfOneThatWasKilled(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	hang := func(name string) string {
		return "[ -e " + name + " ] || { sleep 1000 & echo $! >" + name + "; wait; }"
	}
	n.hook(schema.Prolog, "[ $CLUSTERCTL_JOB_ID = 2 ] || "+hang("in-prolog"))
	n.hook(schema.Epilog, "[ $CLUSTERCTL_JOB_ID = 1 ] || "+hang("in-epilog")+"; echo once >>cleaned-$CLUSTERCTL_JOB_ID")
	kill := n.spawn()
	first, second := n.script(1, "touch ran"), n.script(2, "exit 5")
	n.assign(first, second)
	children := []int{n.pid("in-prolog"), n.pid("in-epilog")}
	kill()

	n.run()
	if exit := n.expectExit(first.ID, schema.ExitMisplaced, 126); exit.PrologFailed || exists(n.path("ran")) {
		t.Errorf("the restart counts against the task, or that ran: %+v", exit)
	}
	n.expectExit(second.ID, schema.ExitOwn, 5)
	if cleaned := n.content("cleaned-1") + n.content("cleaned-2"); cleaned != "once\nonce\n" {
		t.Errorf("the epilogs wrote %q", cleaned)
	}
	if slices.ContainsFunc(children, agenttest.IsAlive) {
		t.Error("a child of a hook has outlived its task")
	}
}

func TestAFailedEpilogWithholdsItsDevicesUntilItPasses(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.hook(schema.Epilog, "[ $CLUSTERCTL_JOB_ID != 1 -o -e mended ] || { echo dirty; exit 1; }")
	stop := n.run()
	task := onGPU(n.script(1, "true"), 1)
	n.assign(task)
	if exit := n.expectExit(task.ID, schema.ExitOwn, 0); !exit.EpilogFailed {
		t.Errorf("it ended with %+v", exit)
	}
	node := n.awaitRevision(n.assign()).Node
	if node.Devices[1].Healthy || !node.Devices[0].Healthy || node.Unavailable != "" || !strings.Contains(node.FailureOf(schema.Epilog), "dirty") {
		t.Errorf("the node is %+v", node)
	}

	stop()
	n.run()
	late, other := onGPU(n.script(2, "true"), 1), onGPU(n.script(3, "true"), 0)
	n.assign(late, other)
	n.expectExit(late.ID, schema.ExitMisplaced, 126)
	n.expectExit(other.ID, schema.ExitOwn, 0)
	n.touch("mended")
	n.await("the GPU's return", func(r protocol.Report) bool {
		return r.Node != nil && r.Node.Devices[1].Healthy && r.Node.FailureOf(schema.Epilog) == ""
	})
}

func TestANodeWhoseCheckHangsStartsNoTask(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.options.Providers = append(n.options.Providers, host.NewHealthCheck(n.hook(schema.HealthCheck, "sleep 1000"), 200*time.Millisecond))
	task := n.script(1, "touch ran")
	n.assign(task)
	n.run()
	if exit := n.expectExit(task.ID, schema.ExitMisplaced, 126); exit.PrologFailed || exists(n.path("ran")) {
		t.Errorf("it ran, or ended with %+v", exit)
	}
	if why := n.awaitRevision(n.assign()).Node.Unavailable; !strings.Contains(why, "its health check fails") || !strings.Contains(why, "did not end within") {
		t.Errorf("the node says %q", why)
	}
}
