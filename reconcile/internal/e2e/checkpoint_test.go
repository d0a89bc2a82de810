//go:build linux

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// notingScript writes the name of each signal that it gets to the file "got".
const notingScript = `for s in USR1 USR2; do trap "echo $s >> got" $s; done
echo "$CLUSTERCTL_DEADLINE" > deadline; while :; do sleep 0.05; done`

func (c *cluster) awaitSignals(want ...string) {
	c.t.Helper()
	c.await("the signals", func() bool { return len(strings.Fields(c.read("got"))) >= len(want) })
	if got := strings.Join(strings.Fields(c.read("got")), " "); got != strings.Join(want, " ") {
		c.t.Fatalf("the task got %s, want %s", got, want)
	}
}

func (c *cluster) awaitNoting(name string) {
	c.t.Helper()
	c.await("the task to run", func() bool {
		tasks := c.job(name).Tasks
		return c.read("deadline") != "" && len(tasks) > 0 && tasks[0].State == schema.TaskRunning
	})
}

func TestASignalIsDeliveredOnceAcrossRestarts(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	server := c.startServer()
	agent := c.start("agent", "--name", "n1", "--allow-root")
	c.run("submit", "--name", "train", "--", "sh", "-c", notingScript)
	c.awaitNoting("train")
	c.expectRefusal(nil, "not a signal", "signal", "train", "USR3")
	c.expectRefusal(nil, "no task 1", "signal", "train", "USR1", "--task", "1")
	c.run("signal", "train", "sigusr1")
	c.awaitSignals("USR1")

	agent.kill()
	c.run("signal", "train", "USR2", "--task", "0")
	server.kill()
	c.startServer()
	c.start("agent", "--name", "n1", "--allow-root")
	c.awaitSignals("USR1", "USR2")
	c.run("signal", "train", "KILL")
	c.await("the job to end", func() bool { return c.job("train").State.Finished() })
	c.awaitSignals("USR1", "USR2")
	c.expectRefusal(nil, "no task of job train is running", "signal", "train", "USR1")
}

func TestTheWarningComesWhileTheServerIsAway(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	server := c.startServer("--with-agent")
	before := time.Now()
	c.run("submit", "--name", "train", "--time-limit", "1h5s", "--warn", "USR1@1h", "--", "sh", "-c", notingScript)
	c.await("the task to run", func() bool { return c.read("deadline") != "" })
	server.kill()
	seconds, err := strconv.ParseInt(strings.TrimSpace(c.read("deadline")), 10, 64)
	if placed := time.Unix(seconds, 0).Add(-time.Hour - 5*time.Second); err != nil || placed.Before(before.Add(-time.Second)) || placed.After(time.Now()) {
		t.Errorf("CLUSTERCTL_DEADLINE is %q for a job submitted at %d", c.read("deadline"), before.Unix())
	}
	c.awaitSignals("USR1")
}

func TestAJobSavesAndIsRequeuedUntilItIsDone(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startServer("--with-agent")
	// The first attempt leaves on its warning, the second on its stop signal, and the third is done.
	c.run("submit", "--name", "train", "--time-limit", "4s", "--warn", "USR1@2s", "--stop-signal", "USR2", "--on-time-limit", "requeue", "--", "sh", "-c", `
		case $CLUSTERCTL_ATTEMPT in
		1) trap 'echo USR1 >> got; exit 1' USR1;;
		2) trap 'echo USR2 >> got; exit 0' USR2;;
		*) exit 0;;
		esac
		while :; do sleep 0.05; done`)
	c.run("wait", "train")
	c.awaitSignals("USR1", "USR2")
}
