//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

type (
	processesKey struct{}
	testKey      struct{}
	processes    map[string]*process
)

// process is a program that a script has spawned.
type process struct {
	command *exec.Cmd
	ended   chan struct{}
	result  error
	// terminal is the far end of its terminal, if it has one.
	terminal *os.File
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

func spawned(ts *testscript.TestScript) processes { return ts.Value(processesKey{}).(processes) }

func spawn(ts *testscript.TestScript, arguments []string) {
	spawnWith(ts, arguments, func(*exec.Cmd) {})
}

func spawnOnTerminal(ts *testscript.TestScript, arguments []string) {
	far, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	ts.Defer(func() { _ = far.Close() }) // The script may have hung up.
	number, err := unix.IoctlGetInt(int(far.Fd()), unix.TIOCGPTN)
	ts.Check(errors.Join(err, unix.IoctlSetPointerInt(int(far.Fd()), unix.TIOCSPTLCK, 0)))
	near, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	spawnWith(ts, arguments, func(command *exec.Cmd) {
		command.Stdin, command.Stdout, command.Stderr = near, near, near
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	})
	spawned(ts)[arguments[0]].terminal = far
	ts.Check(near.Close())
}

func hangUp(ts *testscript.TestScript, arguments []string) {
	ts.Check(spawned(ts)[arguments[0]].terminal.Close())
}

// answer waits for a prompt on a process's terminal, runs a program, and only then types a line.
func answer(ts *testscript.TestScript, arguments []string) {
	terminal, prompt, line := spawned(ts)[arguments[0]].terminal, arguments[1], arguments[2]
	screen, shown := bufio.NewReader(terminal), ""
	for !strings.HasSuffix(shown, prompt) {
		next, _, err := screen.ReadRune()
		if err != nil {
			ts.Fatalf("there was no prompt (%v):\n%s", err, shown)
		}
		shown += string(next)
	}
	ts.Check(ts.Exec(arguments[3], arguments[4:]...))
	_, err := fmt.Fprintln(terminal, line)
	ts.Check(err)
	_, _ = io.Copy(ts.Stdout(), screen) // Reading a terminal fails once its process has gone.
}

func spawnWith(ts *testscript.TestScript, arguments []string, adjust func(*exec.Cmd)) {
	name, command := arguments[0], exec.Command(arguments[1], arguments[2:]...)
	command.Dir = ts.MkAbs(".")
	for _, variable := range []string{"PATH", "HOME", "TMPDIR", "GORACE", "CLUSTERCTL_SERVER", "CLUSTERCTL_TOKEN", "CLUSTERCTL_DATA_DIR"} {
		command.Env = append(command.Env, variable+"="+ts.Getenv(variable))
	}
	stdout, outErr := os.Create(ts.MkAbs(name + ".out"))
	stderr, errErr := os.Create(ts.MkAbs(name + ".err"))
	ts.Check(errors.Join(outErr, errErr))
	command.Stdout, command.Stderr = stdout, stderr
	adjust(command)
	ts.Check(errors.Join(command.Start(), stdout.Close(), stderr.Close()))
	started := &process{command: command, ended: make(chan struct{})}
	go func() {
		started.result = command.Wait()
		close(started.ended)
	}()
	spawned(ts)[name] = started
	ts.Defer(func() {
		_ = command.Process.Kill() // It may have ended.
		<-started.ended
	})
}

func serve(ts *testscript.TestScript, arguments []string) {
	endpoint := ts.MkAbs(".clusterctl/endpoint")
	stale, _ := os.Stat(endpoint)
	spawn(ts, append([]string{"server", "clusterctl", "server", "--listen", "127.0.0.1:0"}, arguments...))
	started := spawned(ts)["server"]
	isReady := func() bool {
		fresh, err := os.Stat(endpoint)
		return err == nil && (stale == nil || !fresh.ModTime().Equal(stale.ModTime()))
	}
	if !eventually(func() bool { return isReady() || started.hasEnded() }) || started.hasEnded() {
		ts.Fatalf("the server did not get ready:\n%s", ts.ReadFile("server.err"))
	}
}

func sendSignal(ts *testscript.TestScript, arguments []string) {
	number := map[string]syscall.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}[arguments[1]]
	ts.Check(spawned(ts)[arguments[0]].command.Process.Signal(number))
}

func reap(ts *testscript.TestScript, arguments []string) {
	name := arguments[0]
	ended := eventually(spawned(ts)[name].hasEnded)
	fmt.Fprint(ts.Stdout(), ts.ReadFile(name+".out"))
	fmt.Fprint(ts.Stderr(), ts.ReadFile(name+".err"))
	if !ended {
		ts.Fatalf("%s did not end", name)
	}
	checkExit(ts, spawned(ts)[name].result, arguments[1])
}

func startEtcd(ts *testscript.TestScript, _ []string) {
	needs(ts, []string{"etcd"})
	spawn(ts, []string{"etcd", "etcd", "--data-dir", "stock-etcd", "--listen-peer-urls", "http://127.0.0.1:0",
		"--listen-client-urls", "http://127.0.0.1:0", "--advertise-client-urls", "http://127.0.0.1:0"})
	serving := regexp.MustCompile(`serving client traffic insecurely.*"address":"([0-9.:]+)"|serving insecure client requests on ([0-9.:]+)`)
	var found []string
	if !eventually(func() bool { found = serving.FindStringSubmatch(ts.ReadFile("etcd.err")); return found != nil }) {
		ts.Fatalf("etcd did not start:\n%s", ts.ReadFile("etcd.err"))
	}
	ts.Setenv("ETCD", "http://"+found[1]+found[2])
}

// endTasks kills the tasks that a script has left, which outlive their agents, and waits for their supervisors to remove their cgroups.
func endTasks(env *testscript.Env) {
	haveEnded := eventually(func() bool {
		all, _ := procfs.AllProcs()
		supervisors := map[int]bool{}
		for _, each := range all {
			if words, _ := each.CmdLine(); len(words) == 2 && words[0] == "clusterctl-supervisor" && strings.HasPrefix(words[1], env.WorkDir+"/") {
				supervisors[each.PID] = true
				_ = syscall.Kill(each.PID, syscall.SIGTERM)
			}
		}
		for _, each := range all {
			if status, err := each.Stat(); err == nil && supervisors[status.PPID] {
				_ = syscall.Kill(each.PID, syscall.SIGKILL)
			}
		}
		return len(supervisors) == 0
	})
	if !haveEnded {
		env.T().Fatal("the script's tasks do not end")
	}
}
