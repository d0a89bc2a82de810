//go:build linux

package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

var must = agenttest.Must

// stranger is an account that owns nothing on the machine.
var stranger = account.Account{Name: "stranger", Home: "/", UID: 54321, GID: 54322, Groups: []int{54322, 54323}}

// task is an attempt under test. Its workdir is open to every user.
type task struct {
	Plan
	t      *testing.T
	dir    string
	handle *Handle
}

func newTask(t *testing.T, command ...string) *task {
	t.Helper()
	shared := agenttest.SharedDir(t)
	return &task{t: t, dir: t.TempDir(), Plan: Plan{
		Assignment: protocol.Assignment{Command: command, Workdir: shared, Grace: schema.Duration(time.Hour)},
		Account:    account.Account{Name: "me", Home: "/home/me", UID: os.Geteuid(), GID: os.Getegid()},
		WorkDir:    shared, StartTimeout: agenttest.Patience,
	}}
}

func newScript(t *testing.T, script string) *task {
	t.Helper()
	return newTask(t, "sh", "-c", script)
}

func (k *task) path(name string) string { return filepath.Join(k.WorkDir, name) }

func (k *task) write(name, content string, mode os.FileMode) {
	must(k.t, os.WriteFile(k.path(name), []byte(content), mode))
}

func (k *task) pid(name string) int { return agenttest.AwaitPID(k.t, k.path(name)) }

func (k *task) start() {
	var err error
	k.handle, err = Start(k.dir, k.Plan)
	must(k.t, err)
	k.t.Cleanup(func() {
		k.stop(0)
		k.wait()
	})
}

func (k *task) stop(grace time.Duration) { must(k.t, k.handle.Stop(new(schema.Duration(grace)))) }

func (k *task) wait() Record {
	ctx, cancel := context.WithTimeout(context.Background(), agenttest.Patience)
	defer cancel()
	record, err := k.handle.Wait(ctx, func() {})
	must(k.t, err)
	return record
}

func (k *task) expectExit(kind schema.ExitKind, code int, message string) Record {
	k.t.Helper()
	record := k.wait()
	if exit := record.Exit; exit.Kind != kind || exit.Code != code || !strings.Contains(exit.Message, message) {
		k.t.Errorf("the exit is %+v, want %s %d %q; stderr: %s", exit, kind, code, message, k.output(output.Stderr))
	}
	return record
}

// run returns the stdout of a command that must succeed.
func (k *task) run() string {
	k.t.Helper()
	k.start()
	k.expectExit(schema.ExitOwn, 0, "")
	return k.output(output.Stdout)
}

func (k *task) output(stream output.Stream) string {
	var text strings.Builder
	for page := (output.Page{More: true}); page.More; {
		var err error
		page, err = output.Read(k.dir, page.Next, ReadRecord(k.dir).OutputEnd)
		must(k.t, err)
		for _, chunk := range page.Chunks {
			if chunk.Stream == stream {
				text.Write(chunk.Data)
			}
		}
	}
	return text.String()
}

func expectGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if agenttest.IsAlive(pid) {
			t.Errorf("process %d still runs", pid)
		}
	}
}
