//go:build linux

package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// interactiveShell ends a command line. Its prompt is "ready>".
var interactiveShell = []string{"--", "env", "PS1=ready>", "HISTFILE=", "bash", "--norc"}

func (c *cluster) openShell(arguments ...string) *screen {
	c.t.Helper()
	s := c.openScreen(slices.Concat(arguments, interactiveShell)...)
	s.expect("ready>")
	return s
}

// submitSleeper's grace is so long that a test fails if it has to wait for that.
func (c *cluster) submitSleeper(name string, flags ...string) {
	c.t.Helper()
	c.run(slices.Concat([]string{"submit", "--name", name, "--cpu", "0.01", "--grace", "10m"}, flags, []string{"--", "sleep", "3600"})...)
}

// pipe runs a command with an input.
func (c *cluster) pipe(input string, arguments ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	command := c.command(arguments...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &out, &errs
	_ = command.Run()
	return out.String(), errs.String(), command.ProcessState.ExitCode()
}

func (c *cluster) firstAdmin() *client.Client {
	caller, err := client.New(client.Options{
		Server: strings.TrimSpace(c.read(".clusterctl/endpoint")), Token: api.Token(strings.TrimSpace(c.read(".clusterctl/token"))),
	})
	c.must(err)
	return caller
}

func (c *cluster) awaitPID(file string) (pid int) {
	c.t.Helper()
	c.await("a process's id in "+file, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(c.read(file)))
		return pid != 0
	})
	return pid
}

func (c *cluster) awaitDeath(pid int) {
	c.t.Helper()
	c.await("a process to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestRunGivesATerminalWithItsSizeSignalsAndExitCode(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	run := []string{"run", "--cpu", "0.01", "--grace", "10m", "-it"}

	s := c.openShell(append(run, "--name", "shell", "--output", "shell.out")...)
	s.press("echo $TERM $(stty size) >/dev/tty\r")
	s.expect("vt220 30 100")
	s.resize(40, 120)
	s.press("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done; sh -c 'echo $$ >sleeper; exec sleep 3600'\r")
	sleeper := c.awaitPID("sleeper")
	s.press("\x03")
	c.awaitDeath(sleeper)
	s.press("exit 7\r")
	s.expectExit(7)
	if log := c.run("logs", "shell"); !strings.Contains(log, "vt220 30 100") || c.read("shell.out") != log {
		t.Errorf("the log is %q, and the file %q", log, c.read("shell.out"))
	}

	brief := c.openScreen(append(run, "--", "stty", "size")...)
	brief.expect("30 100")
	brief.expectExit(0)

	missing := c.openScreen(append(run, "--", "no-such-program")...)
	missing.expect("was not found")
	missing.expectExit(127)

	// A shell at its prompt ignores SIGTERM, and must not sit out the grace.
	cancelled := c.openShell(append(run, "--name", "cancelled")...)
	c.run("cancel", "cancelled")
	cancelled.expectExit(129)

	closed := c.openShell(append(run, "--name", "closed")...)
	closed.signal(syscall.SIGHUP)
	closed.expectExit(129)
	if state := c.job("closed").State; state != schema.JobCancelled {
		t.Errorf("a job whose terminal was closed is %s", state)
	}
}

func TestAUserOwnsTheTerminalOfTheirTask(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		storetest.Lacks(t, "root")
	}
	c := newCluster(t)
	c.startServer("--with-agent")
	c.write("token", c.run("token", "create", "nobody", "--role", "user"))
	s := c.openShell("run", "--token-file", "token", "--name", "mine", "--cpu", "0.01", "--workdir", "/", "--env", "PATH=/usr/bin:/bin", "-it")
	s.press("echo $(id -un) owns it >$(tty)\r")
	s.expect("nobody owns it")
	if out := c.run("exec", "--token-file", "token", "-t", "mine", "--", "sh", "-c", "id -un >$(tty)"); out != "nobody\r\n" {
		t.Errorf("exec wrote %q", out)
	}
	s.press("\x04")
	s.expectExit(0)
}

func TestRunPassesOnItsInput(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer()
	c.startAgent("only")
	c.awaitNodes(1)
	run := []string{"run", "--cpu", "0.01", "-i"}
	if out, errs, code := c.pipe(strings.Repeat("x", 3_000_000), append(run, "--", "sh", "-c", "wc -c; echo apart >&2; exit 4")...); out != "3000000\n" || !strings.HasPrefix(errs, "apart\n") || code != 4 {
		t.Errorf("got %q, %q and %d", out, errs, code)
	}
	if out, errs, code := c.pipe(strings.Repeat("y\n", 3_000_000), append(run, "--", "head", "-1")...); out != "y\n" || errs != "" || code != 0 {
		t.Errorf("with unread input, got %q, %q and %d", out, errs, code)
	}
	if out, errs, code := c.pipe("", append(run, "--", "sh", "-c", "echo brief")...); out != "brief\n" || code != 0 {
		t.Errorf("a brief command gave %q, %q and %d", out, errs, code)
	}
	if _, err := c.firstAdmin().Retry(t.Context(), 1, api.RetryRequest{}); err == nil || !strings.Contains(err.Error(), "cannot be repeated") {
		t.Errorf("a retry gives %v", err)
	}
	if out, errs, _ := c.pipe("abc", append(run, "--replicas", "2", "--", "wc", "-c")...); !strings.Contains(out, "[0] 3\n") || !strings.Contains(out, "[1] 0\n") {
		t.Errorf("with two tasks, got %q and %q", out, errs)
	}
	for flag, want := range map[string]string{"-t": "needs a terminal", "--restart=on_failure": "runs once", "--on-evict=requeue": "runs once"} {
		if _, errs, code := c.pipe("", append(run, flag, "--", "cat")...); !strings.Contains(errs, want) || code != 1 {
			t.Errorf("with %s, got %q and %d", flag, errs, code)
		}
	}
}

func TestRunNeverPassesAPartOfTheOutputForTheWhole(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	const size = 70 << 20 // A node keeps 64 MiB.
	write := []string{"--cpu", "0.01", "--", "head", "-c", strconv.Itoa(size), "/dev/zero"}
	if out, errs, code := c.pipe("", slices.Concat([]string{"run", "-i"}, write)...); len(out) != size || code != 0 {
		t.Errorf("with -i, got %d bytes, %q and %d", len(out), errs, code)
	}

	var errs strings.Builder
	slow := c.command(slices.Concat([]string{"run", "--name", "slow"}, write)...)
	slow.Stdout, slow.Stderr = nil, &errs
	out, err := slow.StdoutPipe()
	c.must(errors.Join(err, slow.Start()))
	c.await("the job's end", func() bool {
		_, _, code := c.pipe("", "wait", "slow")
		return code == 0
	})
	_, _ = io.Copy(io.Discard, out)
	if slow.Wait() == nil || !strings.Contains(errs.String(), "has succeeded, but some of the output is missing") {
		t.Errorf("with a slow reader, got %q", &errs)
	}
}

func TestASignalSparesAShellAtItsPrompt(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	s := c.openShell("run", "--cpu", "0.01", "--name", "shell", "-it")
	s.press("sh -c 'echo $$ >sleeper; exec sleep 3600'\r")
	sleeper := c.awaitPID("sleeper")
	c.run("signal", "shell", "USR1")
	c.awaitDeath(sleeper)
	s.press("exit 7\r")
	s.expectExit(7)
}

func TestExecRunsInsideItsTask(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer()
	c.startAgent("only")
	c.run("submit", "--name", "train", "--cpu", "0.01", "--grace", "10m", "--replicas", "2", "--env", "A=task", "--",
		"sh", "-c", "echo $$ >task$CLUSTERCTL_TASK; exec sleep 3600")
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", c.awaitPID("task1")))
	c.must(err)
	out, errs, code := c.pipe("in", "exec", "-i", "train", "--task", "1", "--env", "B=exec", "--",
		"sh", "-c", "cat /proc/self/cgroup; echo $A $B $CLUSTERCTL_TASK $PWD $(cat) >&2; exit 9")
	if out != string(groups) || errs != "task exec 1 "+c.folder+" in\n" || code != 9 {
		t.Errorf("got %q, %q and %d; the task is in %q", out, errs, code, groups)
	}
	for want, arguments := range map[string][]string{
		"127 was not found":            {"train", "--", "no-such-program"},
		"126 cannot enter the workdir": {"train", "--workdir", "missing", "--", "true"},
		"1 no task 2":                  {"train", "--task", "2", "--", "true"},
		"1 then --":                    {"train", "true"},
		"1 needs a terminal":           {"-it", "train", "--", "true"},
	} {
		wantCode, words, _ := strings.Cut(want, " ")
		if _, errs, code := c.pipe("", append([]string{"exec"}, arguments...)...); strconv.Itoa(code) != wantCode || !strings.Contains(errs, words) {
			t.Errorf("%q gives %d and %q", arguments, code, errs)
		}
	}

	trapper := c.openScreen("exec", "train", "--", "sh", "-c", "trap 'exit 5' INT; echo waiting; while :; do sleep 0.01; done")
	trapper.expect("waiting")
	trapper.press("\x03")
	trapper.expectExit(5)

	killed := c.openShell("exec", "-it", "train")
	killed.press("exec sh -c 'echo $$ >shell; exec sleep 600'\r") // Bash can miss a SIGHUP that comes as it shows its prompt.
	shell := c.awaitPID("shell")
	killed.signal(syscall.SIGTERM)
	killed.expectExit(1)
	c.awaitDeath(shell)

	s := c.openShell("exec", "-ti", "train")
	c.run("cancel", "train")
	s.expect("ended with its task")
	s.expectExit(129)
	c.await("the job's end", func() bool { return c.job("train").State.Finished() })
	if _, errs, code := c.pipe("", "exec", "train", "--", "true"); !strings.Contains(errs, "has ended") || code != 1 {
		t.Errorf("after the job's end, got %q and %d", errs, code)
	}
}

func TestSessionsThroughAStandbyOutliveAFailoverAndAnAgentsRestart(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, "http").Address
	c := newCluster(t)
	leader := c.start("server", "--listen", "127.0.0.1:0", "--tls", "--etcd-endpoints", "http://"+etcd, "--data-dir", "first")
	c.await("the leader", func() bool { return c.read("first/endpoint") != "" })
	c.startServer("--tls", "--etcd-endpoints", "http://"+etcd) // Everyone calls this one.
	agent := c.startAgent("only")
	c.submitSleeper("train")
	shell, impatient := c.openShell("exec", "-it", "train"), c.openShell("exec", "-it", "train")
	task := c.openShell("run", "--cpu", "0.01", "-it")

	// This one has bytes under way in both directions at each fault.
	copier, copied := c.command("exec", "-i", "train", "--", "sh", "-c", "echo >>starts; cat"), new(transcript)
	copier.Stdout = copied
	input, err := copier.StdinPipe()
	c.must(err)
	c.launch(copier)
	sending, stopSending := context.WithCancel(t.Context())
	var sent bytes.Buffer
	var sender sync.WaitGroup
	sender.Go(func() {
		for sending.Err() == nil {
			_, _ = io.CopyN(io.MultiWriter(&sent, input), rand.Reader, 1000)
			_ = syscall.Nanosleep(&syscall.Timespec{Nsec: 1e6}, nil) // This bounds the test's memory.
		}
		_ = input.Close()
	})
	awaitProgress := func() {
		before := len(copied.String())
		c.await("the copy to go on", func() bool { return len(copied.String()) > before+300_000 })
	}

	awaitProgress()
	leader.stop()
	shell.press("echo $((6*7))\r")
	shell.expect("42")
	awaitProgress()

	task.press("echo $$ >task; until [ -e go ]; do sleep 0.01; done; echo last $((2*2)); exit 3\r")
	pid := c.awaitPID("task")
	agent.kill()
	c.write("go", "")
	c.awaitDeath(pid)
	shell.press("echo typed $((7*8))\r")
	c.await("Ctrl-C to give up", func() bool { // Until the outage is noticed, the key is kept for the shell.
		impatient.press("\x03")
		return strings.Contains(impatient.shown.String(), "left without waiting")
	})
	impatient.expect("Ctrl-C gives up")
	impatient.expectExit(1)
	c.startAgent("only")
	shell.expect("typed 56")
	task.expect("last 4")
	task.expectExit(3)
	awaitProgress()

	shell.press("exit 5\r")
	shell.expectExit(5)
	stopSending()
	sender.Wait()
	c.must(copier.Wait())
	if copied.String() != sent.String() || c.read("starts") != "\n" {
		t.Errorf("%d bytes were sent, and %d others came back, after %d starts", sent.Len(), len(copied.String()), len(c.read("starts")))
	}
}

func TestWhoGetsATerminal(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer()
	c.startAgent("only")
	c.submitSleeper("train")
	me, _ := user.Current()
	open := func(role api.Role, name string) *screen {
		file := name + "-" + string(role)
		c.write(file, c.run("token", "create", name, "--role", string(role)))
		return c.openScreen(slices.Concat([]string{"exec", "-it", "train", "--token-file", file}, interactiveShell)...)
	}
	for role, isForOwner := range map[api.Role]bool{api.OperatorRole: true, api.UserRole: true, api.PlannerRole: false, api.ViewerRole: false, api.JoinRole: false} {
		open(role, "bob").expectExit(1)
		owner := open(role, me.Username)
		if !isForOwner {
			owner.expect("takes the role")
			owner.expectExit(1)
			continue
		}
		owner.expect("ready>")
		owner.press("exit 6\r")
		owner.expectExit(6)
	}
	admin := open(api.AdminRole, "ada")
	admin.expect("ready>")
	c.run("token", "revoke", "ada")
	admin.expect("revoked")
	admin.expectExit(1)
}

func TestTheClientStartsManyCommandsAtOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer()
	c.startAgent("only")
	c.submitSleeper("ranks")
	caller := c.firstAdmin()
	var ranks sync.WaitGroup
	for rank := range 32 {
		ranks.Go(func() {
			var out strings.Builder
			exit, err := caller.Exec(t.Context(), "ranks", client.Command{
				Arguments: []string{"sh", "-c", "echo $RANK; cat; exit $RANK"}, Env: schema.Environment{"RANK": strconv.Itoa(rank)}, Stdio: client.Stdio{Stdout: &out},
			})
			if err != nil || exit.Code != rank || out.String() != fmt.Sprintln(rank) {
				t.Errorf("rank %d gives %q, %+v and %v", rank, &out, exit, err)
			}
		})
	}
	ranks.Wait()

	// An input that fails must not look whole.
	var err error
	broken, failure := make(chan struct{}), errors.New("the disk has failed")
	ranks.Go(func() {
		_, err = caller.Exec(t.Context(), "ranks", client.Command{
			Arguments: []string{"sh", "-c", "echo $$ >reader; cat; echo yes >whole"}, Stdio: client.Stdio{Stdin: io.MultiReader(awaiter(broken), iotest.ErrReader(failure))},
		})
	})
	reader := c.awaitPID("reader")
	close(broken)
	ranks.Wait()
	c.awaitDeath(reader)
	if !errors.Is(err, failure) || c.read("whole") != "" {
		t.Errorf("got %v; the command saw an end: %q", err, c.read("whole"))
	}
}

// awaiter is an empty input that ends when it is closed.
type awaiter chan struct{}

func (a awaiter) Read([]byte) (int, error) {
	<-a
	return 0, io.EOF
}
