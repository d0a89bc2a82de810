//go:build linux

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// untilFileGoes is a script that ends with the test's folder, so that no task outlives a failed test.
const untilFileGoes = `while [ -e main.hcl ]; do sleep 0.05; done`

func (c *cluster) startAgent(name string) daemon {
	flags := []string{"agent", "--name", name, "--work-dir", c.path("work")}
	if os.Geteuid() == 0 {
		flags = append(flags, "--allow-root")
	}
	return c.start(flags...)
}

func TestTaskOfASilentNodeMovesAndTheOldAttemptIsStopped(t *testing.T) {
	c := newCluster(t)
	c.write("main.hcl", `cluster { node_lost_after = "3s" }`)
	c.startServer()
	c.run("apply", "--auto-approve")
	first := c.startAgent("first")
	c.run("submit", "--name", "train", "--", "sh", "-c",
		`trap 'echo stopped on $CLUSTERCTL_NODE >>log; exit' TERM; echo started on $CLUSTERCTL_NODE >>log; `+untilFileGoes)
	c.await("the first attempt", func() bool { return c.read("log") != "" })
	c.startAgent("second")

	first.signal(syscall.SIGSTOP)
	c.await("the second attempt", func() bool { return strings.Contains(c.read("log"), "started on second") })
	if node := query[[]api.Node](c, "nodes", "first")[0]; node.State != schema.NodeLost {
		t.Errorf("the silent node is %s", node.State)
	}

	first.signal(syscall.SIGCONT)
	c.await("the old attempt to stop", func() bool { return strings.Contains(c.read("log"), "stopped on first") })
	c.run("cancel", "train")
	c.await("the job to end", func() bool { return c.job("train").State == schema.JobCancelled })
	if got, want := c.read("log"), "started on first\nstarted on second\nstopped on first\nstopped on second\n"; got != want {
		t.Errorf("the tasks recorded:\n%swant:\n%s", got, want)
	}
}
