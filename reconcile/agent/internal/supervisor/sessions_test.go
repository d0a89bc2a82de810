//go:build linux

package supervisor

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/schema"
)

// visitor is the client of one session.
type visitor struct {
	*task
	request    session.Request
	link       *session.Link
	connection net.Conn
}

func (k *task) startAndAwait() *task {
	k.start()
	agenttest.Eventually(k.t, "the start", func() bool { return !ReadRecord(k.dir).StartedAt.IsZero() })
	return k
}

func (k *task) newVisitor(request session.Request) *visitor {
	request.ID = session.ID(rand.Text())
	v := &visitor{task: k, request: request, link: session.NewLink()}
	k.t.Cleanup(func() { v.link.Close() })
	return v
}

func (k *task) exec(script string) *visitor {
	v := k.newVisitor(session.Request{Command: []string{"sh", "-c", script}})
	must(k.t, v.connect())
	return v
}

// connect returns once the node has accepted or refused.
func (v *visitor) connect() error {
	near, nearInner := net.Pipe()
	far, farInner := net.Pipe()
	for from, to := range map[net.Conn]net.Conn{nearInner: farInner, farInner: nearInner} {
		go func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		}()
	}
	go func() {
		_ = ServeSession(v.dir, far, nil)
		_ = far.Close()
	}()
	v.connection = near
	must(v.t, session.WriteFrames(near, session.Encode(session.KindRequest, v.request)))
	outcome := make(chan error, 2)
	go func() {
		outcome <- v.link.Run(near, func(frame session.Frame) {
			if frame.Kind == session.KindAck {
				outcome <- nil
			}
		})
	}()
	return <-outcome
}

func (v *visitor) disconnect() { _ = v.connection.Close() }

func (v *visitor) result() (stdout string, exit session.Exit) {
	v.t.Helper()
	defer time.AfterFunc(agenttest.Patience, func() { v.link.Close() }).Stop()
	var text strings.Builder
	for frame, ok := v.link.Receive(); ok; frame, ok = v.link.Receive() {
		switch frame.Kind {
		case session.KindStdout:
			text.Write(frame.Payload)
		case session.KindExit:
			exit, _ = session.Decode[session.Exit](frame)
			return text.String(), exit
		}
	}
	v.t.Fatalf("no exit came after %.200q", &text)
	return "", exit
}

func expectRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if refusal, ok := errors.AsType[session.Refusal](err); !ok || !strings.Contains(refusal.Message, want) {
		t.Errorf("want a refusal with %q, got %v", want, err)
	}
}

func TestExecHasItsTasksUserEnvironmentAndDirectory(t *testing.T) {
	task := newTask(t, "sleep", "600")
	if os.Geteuid() == 0 {
		task.Account = stranger
	}
	task.Assignment.Env, task.Assignment.EnvFile = schema.Environment{"A": "task", "B": "task"}, "secrets"
	task.write("secrets", "C=file\n", 0o644)
	must(t, os.Mkdir(task.path("below"), 0o755))
	visitor := task.startAndAwait().newVisitor(session.Request{
		Command: []string{"sh", "-c", `echo $A $B $C $(id -u) $(pwd) >/dev/stdout; exit 3`}, Env: map[string]string{"B": "exec"}, Workdir: "below",
	})
	must(t, visitor.connect())
	want := "task exec file " + strconv.Itoa(task.Account.UID) + " " + task.path("below") + "\n"
	if got, exit := visitor.result(); got != want || exit.Code != 3 {
		t.Errorf("got %q and %+v, want %q", got, exit, want)
	}
}

func TestExecOutlivesItsConnectionAndStartsOnce(t *testing.T) {
	task := newTask(t, "sleep", "600").startAndAwait()
	visitor := task.exec("echo >>starts; cat")
	visitor.disconnect()
	visitor.link.Send(session.Frame{Kind: session.KindStdin, Payload: []byte("typed meanwhile")})
	visitor.link.Send(session.Frame{Kind: session.KindInputEnd})
	must(t, visitor.connect())
	if got, _ := visitor.result(); got != "typed meanwhile" {
		t.Errorf("the output is %q", got)
	}
	visitor.link.Send(session.Frame{Kind: session.KindLeave})
	agenttest.Eventually(t, "a late request to be refused", func() bool { return errors.As(visitor.connect(), new(session.Refusal)) })
	if starts, _ := os.ReadFile(task.path("starts")); len(starts) != 1 {
		t.Errorf("it started %d times", len(starts))
	}
}

func TestASlowReaderHoldsUpOnlyItsCommandAndLosesNothingAtTheTasksEnd(t *testing.T) {
	task := newTask(t, "sleep", "600").startAndAwait()
	// It fills the window, and a part of the pipe.
	const size = session.Window + 16<<10
	slow := task.exec("head -c " + strconv.Itoa(size) + " /dev/zero; echo $$ >filled; head -c 9999999 /dev/zero; touch passed")
	pid := task.pid("filled")
	if got, _ := task.exec("echo quick").result(); got != "quick\n" {
		t.Errorf("another command wrote %q", got)
	}
	task.stop(time.Hour)
	task.expectExit(schema.ExitStopped, 143, "")
	expectGone(t, pid)
	must(t, slow.connect())
	if got, exit := slow.result(); len(got) < size || len(got) > 2*session.Window || exit.Code != 143 || !strings.Contains(exit.Message, "with its task") {
		t.Errorf("got %d bytes and %+v", len(got), exit)
	}
	expectRefusal(t, task.newVisitor(slow.request).connect(), "has ended")
}

func TestExecEndsWhenTheTasksCommandDoes(t *testing.T) {
	task := newScript(t, "until [ -e go ]; do sleep 0.01; done").startAndAwait()
	visitor := task.exec("trap 'echo saved; exit 7' TERM; touch go; while :; do sleep 0.01; done")
	task.expectExit(schema.ExitOwn, 0, "")
	must(t, visitor.connect())
	if got, exit := visitor.result(); got != "saved\n" || exit.Code != 7 {
		t.Errorf("got %q and %+v", got, exit)
	}
}

func TestWhatExecLeavesInTheBackgroundRunsOn(t *testing.T) {
	task := newTask(t, "sleep", "600").startAndAwait()
	if got, exit := task.exec("(until [ -e go ]; do sleep 0.01; done; /bin/echo late && echo $$ >wrote) & echo now").result(); got != "now\n" || exit.Code != 0 {
		t.Errorf("got %q and %+v", got, exit)
	}
	task.write("go", "", 0o644)
	task.pid("wrote")
}

func TestExecIsFrozenWithItsTask(t *testing.T) {
	task := newTask(t, "sleep", "600").startAndAwait()
	task.exec("echo $$ >pid; exec sleep 600")
	pid := task.pid("pid")
	must(t, Renew(task.dir, role.Renewal{Kind: role.Granted, Lease: role.Lease{From: 1, Term: 1}}))
	agenttest.Eventually(t, "the command to be stopped", func() bool {
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return strings.Contains(string(status), ") T ")
	})
	late := task.newVisitor(session.Request{Command: []string{"true"}})
	expectRefusal(t, late.connect(), "frozen")
	must(t, Renew(task.dir, role.Renewal{Kind: role.Granted}))
	agenttest.Eventually(t, "the thaw", func() bool { return late.connect() == nil })
}

func TestOnlyACommandWhoseClientStaysAwayIsHungUp(t *testing.T) {
	task := newTask(t, "sleep", "600")
	task.Assignment.Grace = schema.Duration(10 * time.Millisecond)
	task.startAndAwait()
	present, absent := task.exec("cat"), task.exec(`trap "" HUP; echo $$ >pid; cat; touch whole`)
	pid := task.pid("pid")
	absent.disconnect()
	minutes := 0
	agenttest.Eventually(t, "the hang-up", func() bool {
		minutes++
		CountMinute(task.dir)
		return !agenttest.IsAlive(pid)
	})
	if _, err := os.Stat(task.path("whole")); err == nil || minutes <= role.MaxAbsence {
		t.Errorf("it ended after %d minutes; it saw the end of its input: %t", minutes, err == nil)
	}
	expectRefusal(t, absent.connect(), "hung up")
	present.link.Send(session.Frame{Kind: session.KindInputEnd})
	if _, exit := present.result(); exit.Code != 0 {
		t.Errorf("the other ended with %+v", exit)
	}
}

func TestATaskNeedsItsClientOnlyUntilItsInputIsWhole(t *testing.T) {
	for _, isWhole := range []bool{true, false} {
		task := newScript(t, "cat; echo whole")
		task.Assignment.Input = schema.PipeInput
		visitor := task.startAndAwait().newVisitor(session.Request{})
		must(t, visitor.connect())
		expectRefusal(t, task.newVisitor(session.Request{}).connect(), "one client")
		if isWhole {
			visitor.link.Send(session.Frame{Kind: session.KindInputEnd})
		}
		visitor.link.Send(session.Frame{Kind: session.KindLeave})
		if isWhole {
			task.expectExit(schema.ExitOwn, 0, "")
		} else {
			task.expectExit(schema.ExitOwn, 128+int(syscall.SIGHUP), "hung up")
		}
		if got := task.output(output.Stdout); (got == "whole\n") != isWhole {
			t.Errorf("with a whole input: %t, the output is %q", isWhole, got)
		}
	}
}
