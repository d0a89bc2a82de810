//go:build linux

package e2e

import (
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestAStrangersPortIsNotHandedOutUntilItIsFree(t *testing.T) {
	t.Parallel()
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stranger.Close() }()
	port := stranger.Addr().(*net.TCPAddr).Port
	c := newCluster(t)
	c.write("cluster.hcl", fmt.Sprintf(`
port_range "jobs" { ports = ["%d-%d"] }
node_pool "all" { port_range = port_range.jobs }
`, port-3, port+3))
	c.startServer("--with-agent")
	c.run("apply", "--auto-approve")
	c.run("submit", "--name", "all", "--array", "7", "--cpu", "0.01", "--port", "http", "--", "sh", "-c", whileThereIs("cluster.hcl"))
	hasPort := func(task api.Task) bool { return task.Ports["http"] == schema.Port(port) }
	if job := c.job("all"); len(job.Tasks) == 0 || len(job.Tasks) == 7 || slices.ContainsFunc(job.Tasks, hasPort) {
		t.Fatalf("while a stranger listens on %d, the job is %+v", port, job)
	}
	if err := stranger.Close(); err != nil {
		t.Fatal(err)
	}
	c.await("the port to be handed out", func() bool { return slices.ContainsFunc(c.job("all").Tasks, hasPort) })
}
