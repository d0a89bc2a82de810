//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait for a condition.
const patience = time.Minute

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"clusterctl": main})
}

// TestScripts runs the real commands. Beside testscript's own, a script has these:
//
//	exits CODE PROGRAM ARG...     exec, and check the exit code
//	until PATTERN PROGRAM ARG...  exec again and again, until either output matches
//	setenv NAME FILE              set a variable to a file's content, or to stdout's
//	spawn NAME PROGRAM ARG...     start a process that writes to NAME.out and NAME.err
//	serve ARG...                  spawn `clusterctl server` as "server", and wait until it is ready
//	new-cluster FLAG...           make an empty cluster in the data directory, with no server
//	spawn-on-terminal NAME ...    spawn, with a terminal of its own in place of the two files
//	hang-up NAME                  close that terminal
//	answer NAME PROMPT LINE ...   at that terminal's prompt, exec a program and then type LINE; stdout is what follows
//	signal NAME SIGNAL            send a signal, such as TERM, to a spawned process
//	reap NAME CODE                wait for its end, and check the exit code (-1 after a signal)
//	etcd                          start a stock etcd at $ETCD
//	needs PROGRAM                 skip the script if the program is missing, or fail it under CI=true
//
// The program `hold FILE` runs until the file exists or the script has ended.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("ESC", "\x1b")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[processesKey{}], env.Values[testKey{}] = processes{}, env.T()
			env.Defer(func() { endTasks(env) })
			return installHold(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": positive(exits), "until": positive(until), "setenv": positive(setenv), "spawn": positive(spawn),
			"serve": positive(serve), "signal": positive(sendSignal), "reap": positive(reap), "etcd": positive(startEtcd),
			"needs": positive(needs), "new-cluster": positive(newCluster), "spawn-on-terminal": positive(spawnOnTerminal), "hang-up": positive(hangUp),
			"answer": positive(answer),
		},
	})
}

func installHold(env *testscript.Env) error {
	directory := filepath.Join(env.WorkDir, ".bin")
	env.Setenv("PATH", directory+":"+env.Getenv("PATH"))
	script := "#!/bin/sh\nwhile [ ! -e \"$1\" ] && [ -e \"$0\" ]; do sleep 0.05; done\n"
	// Holding ForkLock keeps the open file out of other scripts' children, where it would be "text file busy".
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	return errors.Join(os.Mkdir(directory, 0o755), os.WriteFile(filepath.Join(directory, "hold"), []byte(script), 0o755))
}

func positive(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, arguments []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, arguments)
	}
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

func checkExit(ts *testscript.TestScript, err error, want string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
}

func exits(ts *testscript.TestScript, arguments []string) {
	checkExit(ts, ts.Exec(arguments[1], arguments[2:]...), arguments[0])
}

func until(ts *testscript.TestScript, arguments []string) {
	pattern := regexp.MustCompile("(?m)" + arguments[0])
	if !eventually(func() bool {
		_ = ts.Exec(arguments[1], arguments[2:]...) // Only its output counts.
		return pattern.MatchString(ts.ReadFile("stdout") + ts.ReadFile("stderr"))
	}) {
		ts.Fatalf("the output never matched %s", pattern)
	}
}

func setenv(ts *testscript.TestScript, arguments []string) {
	ts.Setenv(arguments[0], strings.TrimSpace(ts.ReadFile(arguments[1])))
}

func newCluster(ts *testscript.TestScript, flags []string) {
	empty := ts.MkAbs(".bin/empty.hcl")
	ts.Check(os.WriteFile(empty, []byte("cluster {}\n"), 0o644))
	ts.Check(ts.Exec("clusterctl", append([]string{"apply", "--auto-approve", empty}, flags...)...))
}

func needs(ts *testscript.TestScript, arguments []string) {
	if _, err := exec.LookPath(arguments[0]); err == nil {
		return
	}
	if os.Getenv("CI") == "true" {
		ts.Fatalf("there is no %s on PATH", arguments[0])
	}
	ts.Value(testKey{}).(testscript.T).Skip("there is no " + arguments[0] + " on PATH")
}
