//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// withEnv runs a command with more variables, and returns both of its streams.
func (c *cluster) withEnv(env []string, arguments ...string) (string, error) {
	command := c.command(arguments...)
	command.Env = append(command.Env, env...)
	output, err := command.CombinedOutput()
	return string(output), err
}

// expectRefusal fails the test unless a command fails and says why.
func (c *cluster) expectRefusal(env []string, why string, arguments ...string) {
	c.t.Helper()
	if output, err := c.withEnv(env, arguments...); err == nil || !strings.Contains(output, why) {
		c.t.Errorf("clusterctl %s: %v, and want %q in:\n%s", strings.Join(arguments, " "), err, why, output)
	}
}

// startTaskFor submits a job that waits, and returns the variables with which its task calls the cluster.
func (c *cluster) startTaskFor(name string, flags ...string) []string {
	c.t.Helper()
	script := `env | grep -E '^CLUSTERCTL_(SERVER|TOKEN)=' > part.$$; mv part.$$ $0.env; exec sleep 600`
	c.run(append(append([]string{"submit", "--name", name}, flags...), "--", "sh", "-c", script, name)...)
	c.await("the task to start", func() bool { return c.read(name+".env") != "" })
	return strings.Fields(c.read(name + ".env"))
}

func TestATaskReachesOnlyItsOwnJob(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	server := c.startServer("--with-agent", "--tls")
	c.run("submit", "--name", "other", "--", "sleep", "600")
	task := c.startTaskFor("own")
	if list, err := c.withEnv(task, "jobs"); err != nil || !strings.Contains(list, "own") || strings.Contains(list, "other") {
		t.Errorf("the task's list of jobs: %v\n%s", err, list)
	}
	c.expectRefusal(task, "reaches only its own job", "cancel", "1")
	c.expectRefusal(task, "reaches only its own job", "logs", "1")
	c.expectRefusal(task, "no job", "jobs", "other")
	c.expectRefusal(task, "--can-submit", "nodes")
	c.expectRefusal(task, "reaches only its own job", "token", "list")
	c.expectRefusal(task, "--can-submit", "submit", "--", "true")
	mistyped := strings.Fields(strings.Replace(strings.Join(task, " "), api.TaskTokenPrefix+"2", api.TaskTokenPrefix+"1", 1))
	c.expectRefusal(mistyped, "mistyped", "jobs")

	address := strings.TrimPrefix(strings.TrimSpace(c.read(".clusterctl/endpoint")), "https://")
	server.kill()
	c.startServer("--with-agent", "--tls", "--listen", address)
	if output, err := c.withEnv(task, "cancel", "own"); err != nil {
		t.Fatalf("after the server's restart: %v\n%s", err, output)
	}
	c.await("the job to end", func() bool { return c.job("own").State.Finished() })
	c.expectRefusal(task, "has ended", "jobs")
}

func TestATaskSubmitsAndManagesJobs(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	path := "PATH=" + filepath.Dir(binary) + ":/usr/bin:/bin"
	output := c.run("run", "--can-submit", "--env", path, "--", "sh", "-ec", `
		clusterctl run --name child -- sh -c 'echo "$CLUSTERCTL_TOKEN" > child.token; echo from the child'
		echo "$CLUSTERCTL_TOKEN" > parent.token
		clusterctl cancel "$(clusterctl submit --name second -- sleep 600)"`)
	if !strings.Contains(output, "from the child") || c.read("child.token") == c.read("parent.token") {
		t.Errorf("the child must run, with a token of its own:\n%s", output)
	}
	if got := c.job("second").Message; got != "cancelled by a task of job 1" {
		t.Errorf("the message is %q", got)
	}
	if shown := c.run("jobs", "--all", "--json") + c.run("jobs", "child", "--env"); strings.Contains(shown, api.TokenPrefix) {
		t.Errorf("a token shows in:\n%s", shown)
	}
}

func TestATaskHasNoMoreRightsThanItsSubmitter(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.write("main.hcl", `
		cluster { default_queue = queue.open }
		queue "open" {}
		queue "closed" { submit = [] }`)
	c.startServer()
	c.start("agent", "--name", "n1", "--allow-root")
	c.run("apply", "--auto-approve")
	user := strings.TrimSpace(c.run("run", "--", "id", "-un"))
	c.write("user.token", c.run("token", "create", "--role", "user", user))
	task := c.startTaskFor("parent", "--can-submit", "--token-file", "user.token")
	c.expectRefusal(task, "closed", "submit", "--queue", "closed", "--", "true")
	c.expectRefusal(task, "only admins and operators name another user", "submit", "--user", "bob", "--", "true")
	if output, err := c.withEnv(task, "submit", "--name", "child", "--", "sh", "-c", `env | grep -E '^CLUSTERCTL_(SERVER|TOKEN)=' > part; mv part child.env; exec sleep 600`); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	c.await("the child to start", func() bool { return c.read("child.env") != "" })
	child := strings.Fields(c.read("child.env"))
	c.expectRefusal(child, "no job", "cancel", "parent")
	c.run("token", "revoke", user)
	c.expectRefusal(task, "revoked", "submit", "--", "true")
	c.expectRefusal(task, "revoked", "update", "parent", "--queue", "closed")
	c.expectRefusal(task, "no job", "cancel", "child")
	c.expectRefusal(child, "revoked", "update", "child", "--time-limit", "1h")
}

func TestATaskThatMaySubmitSeesItsUsersJobsAndChangesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	c.run("submit", "--name", "sibling", "--paused", "--", "true")
	c.run("submit", "--name", "strangers", "--user", "nobody", "--paused", "--", "true")
	task := c.startTaskFor("own", "--can-submit")
	if list, err := c.withEnv(task, "jobs"); err != nil || !strings.Contains(list, "sibling") || strings.Contains(list, "strangers") {
		t.Errorf("the task's list of jobs: %v\n%s", err, list)
	}
	for _, command := range []string{"nodes", "queues", "submit --after sibling -- true"} {
		if output, err := c.withEnv(task, strings.Fields(command)...); err != nil {
			t.Errorf("%s: %v\n%s", command, err, output)
		}
	}
	c.expectRefusal(task, "reaches only its own job", "cancel", "1")
	c.expectRefusal(task, "reaches only its own job", "jobs", "1", "--env")
	c.expectRefusal(task, "reaches only its own job", "submit", "--after", "2", "--", "true")
}

func TestATaskKeepsOnlyItsOwnJobOnceItsSubmittersTokenHasExpired(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer()
	c.launch(c.agentCommand("n1"))
	user := strings.TrimSpace(c.run("run", "--", "id", "-un"))
	c.run("submit", "--name", "gate", "--paused", "--", "true")
	// On a busy machine, a token may expire before it has been used.
	for life := 1; ; life *= 2 {
		c.write("user.token", c.run("token", "create", "--role", "user", "--expires", fmt.Sprint(life, "s"), user))
		if c.command("submit", "--token-file", "user.token", "--name", "own", "--can-submit", "--after", "gate", "--", "sh", "-c",
			`env | grep -E '^CLUSTERCTL_(SERVER|TOKEN)=' > part; mv part own.env; exec sleep 600`).Run() == nil || life > 60 {
			break
		}
	}
	c.await("the token to expire", func() bool { return c.command("jobs", "--token-file", "user.token").Run() != nil })
	c.run("update", "gate", "--paused=false")
	c.await("the task to start", func() bool { return c.read("own.env") != "" })
	task := strings.Fields(c.read("own.env"))
	if output, err := c.withEnv(task, "exec", "own", "--", "true"); err != nil {
		t.Errorf("exec: %v\n%s", err, output)
	}
	c.expectRefusal(task, "expired", "submit", "--", "true")
	c.expectRefusal(task, "no job", "jobs", "gate")
}
