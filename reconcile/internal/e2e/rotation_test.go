//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// newTLSCluster has heartbeats every 2 seconds. It returns its server's URL, and a join token.
func newTLSCluster(t *testing.T, flags ...string) (c *cluster, url, join string) {
	c = newCluster(t)
	c.write("main.hcl", `cluster { node_lost_after = "8s" }`)
	c.run("apply", "--auto-approve")
	c.startServer(append(flags, "--tls")...)
	return c, strings.TrimSpace(c.read(".clusterctl/endpoint")), c.newToken("join", "rack")
}

func (c *cluster) newToken(role, name string) string {
	return strings.TrimSpace(c.run("token", "create", "--role", role, name))
}

// startRemoteAgent starts one that knows the cluster only by its URL and a token.
func (c *cluster) startRemoteAgent(name, url, token string) daemon {
	command := c.agentCommand(name, "--server", url, "--data-dir", c.path(name))
	command.Env = append(command.Env, api.TokenVariable+"="+token)
	return c.launch(command)
}

func (c *cluster) awaitOldTokens(names ...schema.UserName) {
	c.t.Helper()
	c.await("the tokens to follow the rotation", func() bool {
		return slices.EqualFunc(query[api.CAStatus](c, "ca", "status").OldTokens, names, func(token api.TokenInfo, name schema.UserName) bool { return token.Name == name })
	})
}

func (c *cluster) runOn(node string) {
	c.t.Helper()
	c.run("run", "--require", `node.name == "`+node+`"`, "--", c.program, "jobs")
}

func TestAgentsAndLoginsFollowARotationOfTheCA(t *testing.T) {
	t.Parallel()
	c, url, join := newTLSCluster(t)
	staying, away := c.startRemoteAgent("staying", url, join), c.startRemoteAgent("away", url, join)
	c.awaitNodes(2)
	away.stop()
	task := c.startTaskFor("long", "--on-lost", "continue")
	laptop := newCluster(t)
	home := []string{"HOME=" + laptop.folder, "XDG_CONFIG_HOME=" + laptop.path("config")}
	pipeline := []string{api.ServerVariable + "=" + url, api.TokenVariable + "=" + c.newToken("planner", "ci")}
	expect := func(env []string, want string, arguments ...string) {
		t.Helper()
		if output, err := laptop.withEnv(env, arguments...); err != nil || !strings.Contains(output, want) {
			t.Errorf("clusterctl %s: %v, and want %q in:\n%s", arguments, err, want, output)
		}
	}
	laptop.write("token", c.newToken("user", "ann"))
	expect(home, "Logged in", "login", url, "--token-file", "token")

	next := string(query[api.CAStatus](c, "ca", "rotate").Fingerprint)
	expect(home, "your login now trusts", "status")
	expect(home, "", "status")
	expect(pipeline, "replace what follows its dot with "+next, "status")
	expect(task, "long", "jobs")
	c.awaitOldTokens("away", "ci", "rack")
	if status := c.run("ca", "status"); !strings.Contains(status, "\naway ") || !strings.Contains(status, " long ") {
		t.Errorf("the status is:\n%s", status)
	}
	c.expectRefusal(nil, "1 of the nodes, 2 of the other tokens and 1 of the running jobs", "ca", "finish")
	c.run("ca", "finish", "--force")

	expect(home, "", "status")
	laptop.expectRefusal(pipeline, "If the CA has been replaced", "status")
	laptop.expectRefusal(task, "nothing was sent", "jobs")
	c.runOn("staying")
	// The join token in its unit still names the old CA.
	staying.stop()
	c.startRemoteAgent("staying", url, join)
	c.runOn("staying")
	c.startRemoteAgent("away", url, c.newToken("join", "again"))
	c.runOn("away")
	c.awaitOldTokens("ci", "rack")
	if job := c.job("long"); job.State != schema.JobRunning {
		t.Errorf("the task did not run on: %+v", job)
	}
}

func TestAServersOwnAgentFollowsARotationOfTheCA(t *testing.T) {
	t.Parallel()
	c, _, _ := newTLSCluster(t, "--with-agent", "--name", "head", "--work-dir", t.TempDir())
	c.run("ca", "rotate")
	c.run("token", "revoke", "rack")
	c.awaitOldTokens()
	c.run("ca", "finish")
	c.runOn("head")
}

func TestAnAgentOfTheLastReleaseWorksThroughTheOverlapAndIsListed(t *testing.T) {
	t.Parallel()
	c, url, join := newTLSCluster(t)
	old := c.asLastRelease()
	c.run("ca", "rotate")
	agent := old.startRemoteAgent("a", url, join)
	c.run("run", "--", "true")
	c.awaitOldTokens("a", "rack")
	agent.stop()
	c.startRemoteAgent("a", url, join)
	c.awaitOldTokens("rack")
}
