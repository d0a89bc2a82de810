//go:build linux

package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/reconcile/agent"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

var must = agenttest.Must

// agentRole is the program name under which the test binary is an agent that a test can kill.
const agentRole = "test-agent"

func TestMain(m *testing.M) {
	if os.Args[0] == agentRole {
		fmt.Fprintln(os.Stderr, agent.Run(context.Background(), findHooks(newOptions(os.Args[1], os.Args[2], os.Args[3]))))
		os.Exit(1)
	}
	if slices.Contains(os.Args, serviceArgument) {
		fmt.Fprintln(os.Stderr, serveHTTP())
		os.Exit(1)
	}
	os.Exit(m.Run())
}

const slowGPUCount = 5

func gpuID(index int) schema.DeviceID { return schema.DeviceID("GPU-" + string(rune('a'+index))) }

// slowGPUs finds nothing for as long as a file exists. Each GPU has memory in use, and the first
// an ECC error for each byte of the file that has ".ecc" after that name.
type slowGPUs struct{ obstacle string }

func (slowGPUs) Name() string { return "slow" }

func (p slowGPUs) Discover(ctx context.Context) (providers.Facts, error) {
	for exists(p.obstacle) && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
	var facts providers.Facts
	for index := range slowGPUCount {
		facts.Devices = append(facts.Devices, providers.Device{
			Device:  schema.Device{Type: schema.GPU, ID: gpuID(index), Index: index, Healthy: true},
			Reading: providers.Reading{MemoryUsed: new(schema.Quantity(5 << 30))},
		})
	}
	content, _ := os.ReadFile(p.obstacle + ".ecc")
	facts.Devices[0].Reading.UncorrectedErrors = new(uint64(len(content)))
	return facts, ctx.Err()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func newOptions(url, dir, shared string) agent.Options {
	caller, err := client.New(client.Options{Server: url, Token: "join"})
	if err != nil {
		panic(err)
	}
	return agent.Options{
		Client: caller, Dir: dir, WorkDir: shared, Name: "n1", BesideServer: true,
		Providers: []providers.Provider{host.New(), slowGPUs{filepath.Join(shared, "slow")}},
	}
}

// node is an agent's directory, its server, and a folder that its tasks work in.
type node struct {
	*server
	options agent.Options
}

func newNode(t *testing.T) *node {
	t.Helper()
	s := newServer(t)
	n := &node{server: s, options: newOptions(s.url, filepath.Join(t.TempDir(), "agent"), agenttest.SharedDir(t))}
	t.Cleanup(func() {
		open, _ := os.ReadDir(filepath.Join(n.options.Dir, "open"))
		for _, entry := range open {
			handle := supervisor.Adopt(filepath.Join(n.options.Dir, "attempts", entry.Name()))
			stopErr := handle.Stop(new(schema.Duration(0)))
			_, err := handle.Wait(context.Background(), func() {})
			must(t, errors.Join(stopErr, err))
		}
	})
	return n
}

// run starts the agent in this process.
func (n *node) run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	outcome := make(chan error)
	go func(options agent.Options) { outcome <- agent.Run(ctx, options) }(n.options)
	stop = sync.OnceFunc(func() {
		cancel()
		must(n.t, <-outcome)
	})
	n.t.Cleanup(stop)
	return stop
}

// spawn starts the agent as a process.
func (n *node) spawn() (kill func()) {
	process := &exec.Cmd{Path: "/proc/self/exe", Args: []string{agentRole, n.url, n.options.Dir, n.options.WorkDir}, Stderr: os.Stderr}
	must(n.t, process.Start())
	kill = sync.OnceFunc(func() {
		must(n.t, process.Process.Kill())
		_ = process.Wait()
	})
	n.t.Cleanup(kill)
	return kill
}

// script returns an admin's task that runs as the test's own user.
func (n *node) script(job int, script string) protocol.Assignment {
	self, err := user.Current()
	must(n.t, err)
	return protocol.Assignment{
		ID: schema.AttemptID{Job: schema.JobID(job), Number: 1}, User: schema.UserName(self.Username), ByAdmin: true,
		Command: []string{"sh", "-c", script}, Workdir: n.options.WorkDir, Grace: schema.Duration(time.Hour),
	}
}

func (n *node) path(name string) string { return filepath.Join(n.options.WorkDir, name) }

func (n *node) touch(name string) { must(n.t, os.WriteFile(n.path(name), nil, 0o644)) }

func (n *node) pid(name string) int { return agenttest.AwaitPID(n.t, n.path(name)) }

func (n *node) content(name string) string {
	content, err := os.ReadFile(n.path(name))
	must(n.t, err)
	return string(content)
}

// until is shell code that waits for a file.
func until(name string) string { return "until [ -e " + name + " ]; do sleep 0.02; done; " }
