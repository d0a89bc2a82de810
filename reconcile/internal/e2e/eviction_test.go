//go:build linux

package e2e

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/schema"
)

// lendingCluster has room for two tasks, and the owner is guaranteed both.
const lendingCluster = `
cluster {
  preemption {
    grace        = %q
    max_in_grace = "100%%"
  }
}
node "here" { limit = { cpu = 1 } }
queue "owner" { guarantee = { cpu = 1 } }
queue "guest" {}
`

// borrowerScript outlives SIGTERM, and runs until its own file goes.
var borrowerScript = `
trap 'echo $CLUSTERCTL_JOB got SIGTERM >>log' TERM
echo $$ >$CLUSTERCTL_JOB.pid
echo $CLUSTERCTL_JOB starts attempt $CLUSTERCTL_ATTEMPT >>log
` + whileThereIs("$CLUSTERCTL_JOB.pid") + `
echo $CLUSTERCTL_JOB exits >>log
exit 1`

// ownerScript records whether the victim's process is still there.
const ownerScript = `
date +%s%N >owner.start
if [ -e /proc/$0 ]; then echo owner starts beside the victim; else echo owner starts alone; fi >>log`

func (c *cluster) startServerWithAgent() daemon {
	return c.startServer("--with-agent", "--name", "here", "--work-dir", c.path("work"))
}

func (c *cluster) awaitLog(line string) {
	c.t.Helper()
	c.await(line, func() bool { return strings.Contains(c.read("log"), line+"\n") })
}

// startEviction fills the node with two borrowers, and returns once the younger has been told to go.
func startEviction(t *testing.T, grace time.Duration) (*cluster, daemon) {
	c := newCluster(t)
	c.write("main.hcl", fmt.Sprintf(lendingCluster, grace))
	server := c.startServerWithAgent()
	c.run("apply", "--auto-approve")
	for _, name := range []string{"bystander", "victim"} {
		c.run("submit", "--name", name, "--queue", "guest", "--cpu", "0.5", "--", "sh", "-c", borrowerScript)
		c.awaitLog(name + " starts attempt 1")
	}
	c.run("submit", "--name", "owner", "--queue", "owner", "--cpu", "0.5", "--", "sh", "-c", ownerScript, strings.TrimSpace(c.read("victim.pid")))
	c.awaitLog("victim got SIGTERM")
	return c, server
}

// finishEviction checks the tasks' own records, and ends the borrowers.
func (c *cluster) finishEviction(victimsLastWords string) {
	c.t.Helper()
	c.awaitLog("victim starts attempt 2")
	want := "bystander starts attempt 1\nvictim starts attempt 1\nvictim got SIGTERM\n" + victimsLastWords + "owner starts alone\nvictim starts attempt 2\n"
	if got := c.read("log"); got != want {
		c.t.Errorf("the tasks recorded:\n%swant:\n%s", got, want)
	}
	if task := c.job("bystander").Tasks[0]; task.Attempt != 1 || task.State != schema.TaskRunning {
		c.t.Errorf("the bystander is %+v", task)
	}
	for _, name := range []string{"bystander", "victim"} {
		c.remove(name + ".pid")
		c.await(name+" to end", func() bool { return c.job(name).State.Finished() })
	}
}

func TestVictimIsKilledAfterItsGraceAndRunsAgain(t *testing.T) {
	t.Parallel()
	const grace = time.Second
	c, _ := startEviction(t, grace)
	c.finishEviction("")

	victim := query[api.Explanation](c, "explain", "victim")
	if first := victim.Attempts[0]; first.EvictedFor != c.job("owner").ID || first.ExitCode == nil || *first.ExitCode != 128+9 {
		t.Errorf("the first attempt ended as %+v", first)
	}
	started, err := strconv.ParseInt(strings.TrimSpace(c.read("owner.start")), 10, 64)
	if waited := time.Unix(0, started).Sub(victim.Job.Tasks[0].Eviction.At); err != nil || waited < grace {
		t.Errorf("the owner started %s after the eviction (%v)", waited, err)
	}
}

func TestClaimOutlivesAKillOfTheServerDuringTheGrace(t *testing.T) {
	t.Parallel()
	c, server := startEviction(t, time.Hour)
	server.kill()
	before := c.stored()
	if err := invariant.Check(before, invariant.Everything()); err != nil {
		t.Error(err)
	}
	if owner := before.Jobs[2]; owner.Reservation != schema.Claim || len(owner.Reserved) != 1 {
		t.Fatalf("the store has the owner as %+v", owner)
	}

	server = c.startServerWithAgent()
	c.await("the node to take work", func() bool { return query[api.Status](c, "status").UnavailableNodes == 0 })
	if owner := query[api.Explanation](c, "explain", "owner"); owner.Job.Reason != schema.ReasonEvicting || owner.Wait.Reservation != schema.Claim {
		t.Errorf("after the restart, the owner is %+v", owner)
	}
	server.kill()
	after := c.stored()
	if !reflect.DeepEqual(after.Jobs[1].Tasks[0].Attempt.Stop, before.Jobs[1].Tasks[0].Attempt.Stop) || !reflect.DeepEqual(after.Jobs[2], before.Jobs[2]) {
		t.Errorf("the new leader changed\n%+v\nto\n%+v", before.Jobs, after.Jobs)
	}

	c.startServerWithAgent()
	c.remove("victim.pid")
	c.finishEviction("victim exits\n")
}
