//go:build linux

package supervisor

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/schema"
)

// trainer saves on SIGTERM, as a script with data loaders does: only if its worker is still there.
// It prints "saved", and leaves the worker behind.
const trainer = `
./program -c 'trap "echo >worker-signalled; exit" TERM; echo $$ >worker; while :; do sleep 0.01; done' >/dev/null 2>&1 </dev/null &
trap 'echo >>signals; stopping=1' TERM
until [ -s worker ]; do sleep 0.01; done
echo $$ >trainer
until [ -n "$stopping" ]; do sleep 0.01; done
until [ -e go ]; do sleep 0.01; done
[ -e worker-signalled ] || echo saved
`

// newTraining returns a task in whose folder "./program train" runs the trainer. The program is a
// copy of the shell, which under that name is a program like any other.
func newTraining(t *testing.T, command ...string) *task {
	t.Helper()
	task := newTask(t, command...)
	shell, err := exec.LookPath("dash")
	if err != nil {
		shell = "/bin/bash"
	}
	// A file that this process had open for writing could be busy in a child of a parallel test.
	must(t, exec.Command("cp", shell, task.path("program")).Run())
	task.write("train", trainer, 0o644)
	return task
}

func (k *task) has(name string) bool {
	_, err := os.Stat(k.path(name))
	return err == nil
}

func (k *task) awaitStart() {
	agenttest.Eventually(k.t, "the start", func() bool { return !ReadRecord(k.dir).StartedAt.IsZero() })
}

func TestAProgramWithWorkersSavesHoweverItIsRun(t *testing.T) {
	for name, command := range map[string][]string{
		"directly":            {"./program", "train"},
		"under sh -c":         {"sh", "-c", "./program train; echo went on"},
		"under two shells":    {"bash", "-c", "sh -c './program train; true'; true"},
		"under a trap":        {"bash", "-c", "trap 'sleep 0.1 && echo >cleaned; exit' TERM; ./program train; echo went on"},
		"in the background":   {"sh", "-c", "./program train & wait"},
		"into tee":            {"sh", "-c", "./program train 2>&1 | tee log"},
		"into a long pipe":    {"bash", "-c", "./program train | cat | while read -r line; do echo $line; done"},
		"into a substitution": {"bash", "-c", "exec > >(tee log); ./program train; true"},
		"into a named pipe":   {"sh", "-c", "mkfifo pipe; tee log <pipe & ./program train >pipe; true"},
		"from a pipe":         {"sh", "-c", "yes | ./program train"},
		"under a wrapper":     {"./program", "-c", "./program train; echo went on"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			task := newTraining(t, command...)
			task.start()
			task.awaitStart()
			task.pid("trainer")
			task.stop(time.Hour)
			agenttest.Eventually(t, "the signal", func() bool { return task.has("signals") })
			task.write("go", "", 0o644)
			if exit := task.wait().Exit; exit.Kind != schema.ExitStopped {
				t.Errorf("the exit is %+v", exit)
			}
			if got := task.output(output.Stdout); got != "saved\n" {
				t.Errorf("stdout is %q, and stderr %q", got, task.output(output.Stderr))
			}
			if signals, _ := os.ReadFile(task.path("signals")); len(signals) != 1 {
				t.Errorf("the program got %d signals", len(signals))
			}
			if !task.has("worker-signalled") {
				t.Error("the orphaned worker got no signal")
			}
			if strings.Contains(command[len(command)-1], "cleaned") && !task.has("cleaned") {
				t.Error("the trap's own command was stopped")
			}
		})
	}
}

func TestAProgramWhoseOutputItsShellReadsCanPrintAndSave(t *testing.T) {
	for _, script := range []string{"result=$(./program train)", "while read -r line; do :; done < <(./program train)"} {
		task := newTraining(t, "bash", "-c", "echo $$ >shell; "+script+"; echo >went-on")
		task.write("train", trainer+"echo >checkpoint", 0o644)
		task.start()
		task.awaitStart()
		task.pid("trainer")
		shell := task.pid("shell")
		task.stop(time.Hour)
		agenttest.Eventually(t, "the shell's end", func() bool { return syscall.Kill(shell, 0) != nil })
		task.write("go", "", 0o644)
		task.wait()
		if !task.has("checkpoint") || task.has("went-on") {
			t.Errorf("%s: saved is %t, and the shell went on is %t", script, task.has("checkpoint"), task.has("went-on"))
		}
	}
}

func TestAReaderThatOutlivesTheCommandPassesOnItsLastOutput(t *testing.T) {
	task := newTask(t, "bash", "-c", `exec > >(sort); seq 3`)
	if got := task.run(); got != "1\n2\n3\n" {
		t.Errorf("stdout is %q", got)
	}
	// This reader is slow to make the pipe its input, as any is on a busy machine.
	task = newTask(t, "bash", "-c", `exec > >(exec 3<&0 0</dev/null; : >moved; while kill -0 $$ 2>&-; do :; done; sleep 0.02; exec sort <&3)
		until [ -e moved ]; do :; done; seq 3`)
	if got := task.run(); got != "1\n2\n3\n" {
		t.Errorf("with a slow reader, stdout is %q", got)
	}
}

func TestSIGKILLTakesAProgramsChildrenAndAWaitingReader(t *testing.T) {
	task := newTraining(t, "sh", "-c", `./program train | ./program -c 'echo $$ >reader; exec cat'`)
	task.start()
	pids := []int{task.pid("trainer"), task.pid("worker"), task.pid("reader")}
	task.stop(50 * time.Millisecond)
	task.wait()
	expectGone(t, pids...)
}
