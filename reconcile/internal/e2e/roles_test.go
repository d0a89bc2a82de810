//go:build linux

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// startTwoNodes starts the agents "a" and "b", which are reached at 127.0.0.1 and 127.0.0.2.
func (c *cluster) startTwoNodes() {
	for index, name := range []string{"a", "b"} {
		c.launch(c.agentCommand(name, "--advertise", fmt.Sprint("127.0.0.", index+1)))
	}
	c.await("both nodes", func() bool { return len(query[[]api.Node](c, "nodes")) == 2 })
}

func (c *cluster) writeProgram(name, text string) {
	c.write(name, text)
	c.must(os.Chmod(c.path(name), 0o755))
}

func TestRolesFindEachOtherAndEndWithTheirLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const report = `#!/bin/sh
echo "$KIND $CLUSTERCTL_ROLE $CLUSTERCTL_ROLE_TASK $NODE_RANK/$PET_NNODES $MASTER_ADDR:$MASTER_PORT head=$1 workers=$CLUSTERCTL_ROLE_WORKER_HOSTS"
`
	c.writeProgram("head.sh", report+"until [ -e ready1 -a -e ready2 ]; do sleep 0.05; done\n")
	c.writeProgram("worker.sh", report+"touch ready$CLUSTERCTL_TASK\nexec sleep 1000\n")
	c.write("job.hcl", `job "pair" {
	  command   = ["./worker.sh", "$(CLUSTERCTL_ROLE_HEAD_HOST):$(CLUSTERCTL_ROLE_HEAD_PORT_RPC)"]
	  env       = { KIND = "job" }
	  resources = { cpu = 0.1 }
	  role "worker" {
	    replicas  = 2
	    resources = { memory = "128MiB" }
	    constraint { require = node.name == "b" }
	  }
	  role "head" {
	    command = ["./head.sh", "$(CLUSTERCTL_ROLE_HEAD_HOST):$(CLUSTERCTL_PORT_RPC)"]
	    env     = { KIND = "own" }
	    leader  = true
	    port "rpc" {}
	    constraint { require = node.name == "a" }
	  }
	}`)
	server := c.startServer()
	c.run("submit", "job.hcl")
	// Each role runs its script as it was at the submit, also under a server that has had to load it.
	c.writeProgram("head.sh", "#!/bin/sh\nexit 1\n")
	c.writeProgram("worker.sh", "#!/bin/sh\nexit 1\n")
	server.kill()
	c.startServer()
	c.startTwoNodes()
	c.run("wait", "pair")

	job, logs := c.job("pair"), c.run("logs", "pair")
	masters := regexp.MustCompile(`/\d 127.0.0.\d:(\d+)`).FindAllStringSubmatch(logs, -1)
	if len(masters) != 3 || job.State != schema.JobSucceeded {
		t.Fatalf("the job has %s, and printed:\n%s", job.State, logs)
	}
	common := fmt.Sprintf(" head=127.0.0.1:%d workers=127.0.0.2,127.0.0.2\n", job.Tasks[0].Ports["rpc"])
	last := "job worker 1 1/2 127.0.0.2:" + masters[1][1] + common
	want := "[head.0] own head 0 0/1 127.0.0.1:" + masters[0][1] + common +
		"[worker.0] job worker 0 0/2 127.0.0.2:" + masters[1][1] + common + "[worker.1] " + last
	if logs != want {
		t.Errorf("it printed:\n%swant:\n%s", logs, want)
	}
	if got := c.run("logs", "pair", "--task", "worker.1"); got != last {
		t.Errorf("worker.1 printed %q", got)
	}
	if shown := c.run("jobs", "pair"); !strings.Contains(shown, "2 tasks, each with 0.1 cpu, 128MiB memory") || !strings.Contains(shown, "worker.1 ") {
		t.Errorf("jobs shows:\n%s", shown)
	}
}

func TestALauncherReachesItsOtherNodeAsMpirunDoes(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.writeProgram("launch.sh", `#!/bin/sh
while read -r host slots; do
  [ "$host" = localhost ] && echo "$CLUSTERCTL_NODE $slots" && continue
  $PRTE_MCA_plm_ssh_agent "$host" echo '$CLUSTERCTL_NODE' "$slots" </dev/null || exit
done <"$PRTE_MCA_prte_default_hostfile"
`)
	c.startServer()
	c.startTwoNodes()
	lines := strings.Split(strings.TrimSpace(c.run("run", "--nodes", "2", "--cpu", "0.1", "--launcher", "--", "./launch.sh")), "\n")
	if slices.Sort(lines); !slices.Equal(lines, []string{"[0] a slots=1", "[0] b slots=1"}) {
		t.Errorf("it printed %q", lines)
	}
	output, err := c.command("run", "--nodes", "2", "--cpu", "0.1", "--", "./launch.sh").CombinedOutput()
	if err == nil || !strings.Contains(string(output), "--launcher") {
		t.Errorf("with every task a launcher: %v\n%s", err, output)
	}
}
