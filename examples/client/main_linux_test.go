package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/reconcile/agent"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/server"
	"github.com/clusterctl/clusterctl/schema"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// buildElsewhere builds the example as a user's module, which can import nothing internal.
func buildElsewhere(t *testing.T) (program string) {
	const module = "github.com/clusterctl/clusterctl"
	checkout, err := filepath.Abs("../..")
	check(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"main.go": read(t, "main.go"),
		"go.sum":  read(t, "../../go.sum"),
		"go.mod": strings.Replace(read(t, "../../go.mod"), module, "example.com/user", 1) +
			fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", module, checkout),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "program")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "program")
}

// startCluster starts a server with TLS, and this machine as its node.
func startCluster(t *testing.T) (*client.Client, []string) {
	me, err := user.Current()
	check(t, err)
	running, err := server.Start(t.Context(), server.Options{
		EtcdDir: t.TempDir(), Listen: "127.0.0.1:0", TLS: server.TLS{OnLoopback: true}, AdminToken: "secret", AdminUser: schema.UserName(me.Username),
	})
	check(t, err)
	t.Cleanup(func() { check(t, running.Close()) })
	_, fingerprint := running.CA()
	token := api.Token("secret").Trusting(fingerprint)
	cluster, err := client.New(client.Options{Server: running.URL(), Token: token})
	check(t, err)

	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	options := agent.Options{
		Client: cluster, Dir: filepath.Join(t.TempDir(), "agent"), WorkDir: t.TempDir(), Name: "here", BesideServer: true,
		Providers: []providers.Provider{host.New()}, Ready: func() { close(ready) },
	}
	go func() { ended <- agent.Run(ctx, options) }()
	select {
	case <-ready:
	case err := <-ended:
		stop()
		t.Fatal("the agent has ended:", err)
	}
	t.Cleanup(func() {
		stop()
		check(t, <-ended)
	})
	return cluster, append(os.Environ(), "CLUSTERCTL_SERVER="+running.URL(), "CLUSTERCTL_TOKEN="+string(token))
}

func TestTheExampleRunsFromAnotherModule(t *testing.T) {
	program := buildElsewhere(t)
	cluster, environment := startCluster(t)
	example := func(command ...string) (stdout, stderr string, code int) {
		var output, complaints strings.Builder
		run := exec.CommandContext(t.Context(), program, append([]string{"../quickstart"}, command...)...)
		run.Env, run.Stdout, run.Stderr = environment, &output, &complaints
		_ = run.Run() // The exit code tells.
		return output.String(), complaints.String(), run.ProcessState.ExitCode()
	}

	stdout, stderr, code := example("echo", "hello")
	if shown := "```text\n" + stdout + "```"; code != 0 || stderr != "" || !strings.Contains(read(t, "../../docs/client.md"), shown) {
		t.Errorf("exit code %d, or output that the docs do not show:\n%s%s", code, stdout, stderr)
	}
	// The output takes several pages.
	stdout, stderr, code = example("sh", "-c", "seq 400000; echo oops >&2; exit 3")
	if code != 1 || strings.Count(stdout, "\n") != 400001 || !strings.HasPrefix(stdout, "version 1 is live\n1\n") || stderr != "oops\nclient: job 3 failed: exited with code 3\n" {
		t.Errorf("exit code %d, with %d bytes of output and %q", code, len(stdout), stderr)
	}

	// The declared job must not outlive the test.
	declared, err := cluster.Job(t.Context(), "hello")
	check(t, err)
	_, err = cluster.Wait(t.Context(), declared.ID)
	check(t, err)
}

func TestTheDocsQuoteTheExample(t *testing.T) {
	unindented := func(code string) string { return strings.ReplaceAll(code, "\t", "") }
	snippets := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, "../../docs/client.md"), -1)
	if len(snippets) == 0 {
		t.Error("the docs have no snippet")
	}
	for _, snippet := range snippets {
		if !strings.Contains(unindented(read(t, "main.go")), unindented(snippet[1])) {
			t.Errorf("main.go does not have:\n%s", snippet[1])
		}
	}
}
