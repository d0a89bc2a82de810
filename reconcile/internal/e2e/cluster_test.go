//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// binary is the program under test.
var binary string

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, serviceArgument) {
		fmt.Fprintln(os.Stderr, serveVersion())
		os.Exit(1)
	}
	if signal.Ignored(syscall.SIGHUP) { // Under nohup, the commands would ignore it too.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	_ = flag.Set("test.parallel", "8") // These tests mostly wait. The command line still wins.
	folder, err := os.MkdirTemp("", "clusterctl-e2e-")
	if err == nil {
		binary = filepath.Join(folder, "clusterctl")
		const lazily = "-ldflags=-extldflags=-Wl,-z,lazy" // As the Makefile links it.
		build := exec.Command("go", "build", "-buildvcs=false", lazily, "-o", binary, "github.com/clusterctl/clusterctl/cmd/clusterctl")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, "building clusterctl:", err)
	}
	_ = os.RemoveAll(folder)
	os.Exit(code)
}

// cluster is a folder in which commands run, with its data directory.
type cluster struct {
	t      *testing.T
	folder string
	// program runs the commands.
	program string
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, folder: t.TempDir(), program: binary}
	t.Cleanup(c.endTasks)
	return c
}

func (c *cluster) path(name string) string { return filepath.Join(c.folder, name) }

func (c *cluster) write(name, text string) {
	c.t.Helper()
	if err := os.WriteFile(c.path(name), []byte(text), 0o644); err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) remove(name string) {
	c.t.Helper()
	if err := os.Remove(c.path(name)); err != nil {
		c.t.Fatal(err)
	}
}

// read returns a file's text, which is empty if there is no such file yet.
func (c *cluster) read(name string) string {
	text, _ := os.ReadFile(c.path(name))
	return string(text)
}

func (c *cluster) command(arguments ...string) *exec.Cmd {
	command := exec.Command(c.program, arguments...)
	command.Dir, command.Env = c.folder, []string{"PATH=" + os.Getenv("PATH")}
	// No cleanup runs when the tests time out.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// run returns the output of a command that must succeed.
func (c *cluster) run(arguments ...string) string {
	c.t.Helper()
	var stderr bytes.Buffer
	command := c.command(arguments...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		c.t.Fatalf("clusterctl %s: %v\n%.2000s%s", strings.Join(arguments, " "), err, stdout, &stderr)
	}
	return string(stdout)
}

func query[Answer any](c *cluster, arguments ...string) (answer Answer) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.run(append(arguments, "--json")...)), &answer); err != nil {
		c.t.Fatal(err)
	}
	return answer
}

func (c *cluster) job(name string) api.Job { return query[[]api.Job](c, "jobs", name)[0] }

// daemon is a server or an agent.
type daemon struct{ *exec.Cmd }

func (c *cluster) start(arguments ...string) daemon {
	c.t.Helper()
	return c.launch(c.command(arguments...))
}

func (c *cluster) launch(command *exec.Cmd) daemon {
	c.t.Helper()
	started := daemon{command}
	if started.Stderr == nil {
		started.Stderr = c.t.Output()
	}
	if err := started.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(started.kill)
	return started
}

func (c *cluster) startServer(flags ...string) daemon {
	c.t.Helper()
	_ = os.Remove(c.path(".clusterctl/endpoint"))
	server := c.start(append([]string{"server", "--listen", "127.0.0.1:0"}, flags...)...)
	c.await("the server to be ready", func() bool { return c.read(".clusterctl/endpoint") != "" })
	return server
}

func (d daemon) signal(signal syscall.Signal) { _ = d.Process.Signal(signal) }

// kill is kill -9.
func (d daemon) kill() {
	d.signal(syscall.SIGKILL)
	_ = d.Wait()
}

func (c *cluster) await(what string, happened func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// stored returns what is in the etcd of a server that is not running.
func (c *cluster) stored() schema.Snapshot {
	c.t.Helper()
	return c.storedIn(store.Options{Dir: c.path(".clusterctl/etcd")})
}

func (c *cluster) storedIn(options store.Options) schema.Snapshot {
	c.t.Helper()
	opened, err := store.Open(c.t.Context(), options)
	if err != nil {
		c.t.Fatal(err)
	}
	defer func() { _ = opened.Close() }()
	state, err := opened.Load(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	return state.Snapshot()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
