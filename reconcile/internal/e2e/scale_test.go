//go:build linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

const largeQueues, largeJobs = 1000, 9000

// largeConfiguration has random text, so that even compressed it is more than etcd takes at once.
func largeConfiguration() string {
	var text strings.Builder
	for index := range largeQueues {
		fmt.Fprintf(&text, "queue \"q%d\" {}\n", index)
	}
	noise := make([]byte, 200)
	for index := range largeJobs {
		_, _ = rand.Read(noise) // It never fails.
		fmt.Fprintf(&text, "job \"j%d\" {\nqueue = \"q%d\"\ncommand = [\"train\", \"%x\"]\n}\n", index, index%largeQueues, noise)
	}
	return text.String()
}

func TestStockEtcdTakesALargeApplyAndALargeGang(t *testing.T) {
	const nodes, tasks = 125, 1000
	etcd := storetest.Start(t, "http").Address
	c := newCluster(t)
	var fleet strings.Builder
	fleet.WriteString("name,cpu,memory,gpu\n")
	for index := range nodes {
		fmt.Fprintf(&fleet, "n%03d,1024,1TiB,%d\n", index, tasks/nodes)
	}
	c.write("fleet.csv", fleet.String())
	c.write("main.hcl", largeConfiguration())
	flags := []string{"--simulated-nodes", "fleet.csv", "--etcd-endpoints", "http://" + etcd}
	server := c.startServer(flags...)
	c.run("apply", "--auto-approve")
	c.run("submit", "--name", "gang", "--queue", "q0", "--replicas", fmt.Sprint(tasks), "--gpu", "1", "--", "train")
	before := query[[]api.Job](c, "jobs")
	server.kill()

	stored := c.storedIn(store.Options{Endpoints: []string{etcd}})
	if err := invariant.Check(stored, invariant.Scope{}); err != nil {
		t.Error(err)
	}
	if count := len(stored.Spec.Queues) + len(stored.Spec.Jobs); count != largeQueues+largeJobs || len(stored.Jobs) != largeJobs+1 {
		t.Fatalf("the store has %d objects and %d jobs", count, len(stored.Jobs))
	}

	c.startServer(flags...)
	c.run("plan", "--detailed-exitcode")
	if gang := c.job("gang"); gang.State != schema.JobRunning || len(gang.Tasks) != tasks {
		t.Errorf("the gang is %s with %d tasks: %s", gang.State, len(gang.Tasks), gang.Message)
	}
	isSame := func(a, b api.Job) bool {
		return a.ID == b.ID && a.State == b.State && reflect.DeepEqual(a.Tasks, b.Tasks)
	}
	if !slices.EqualFunc(before, query[[]api.Job](c, "jobs"), isSame) {
		t.Error("the restart has changed jobs")
	}
}
