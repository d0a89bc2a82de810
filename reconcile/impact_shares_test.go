package reconcile

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

func TestAPlanSeesPastABackoffAfterEvictions(t *testing.T) {
	const owner = `"queues": {"owner": {"guarantee": {"gpu": 2}}, `
	w := worldOf(cluster(t, owner+`"q": {}}`, gpuNode("n1", 16)))
	w.nextJob = 1
	submit := func(queue schema.QueueName, gpus schema.Quantity, priority int) {
		job := schema.NewJobSpec()
		job.Queue, job.Priority, job.Resources = queue, priority, schema.Amount{schema.GPU: gpus * schema.Whole}
		w.submit("", job)
		w.settle()
	}
	submit("q", 16, 1)
	submit("owner", 2, 0)
	w.Cancel(w.now, 2, "done")
	w.settle()
	submit("q", 4, 0)
	submit("owner", 2, 0)
	w.Cancel(w.now, 4, "done")
	w.runUntil(w.now.Add(5 * time.Minute))

	expect(t, impactLines(plan(t, w.live(), owner+`"q": {"preempt_by_priority": true}}`)), []string{
		"in 10m: evict 3 (q) 1 [n1] 1h job 1 has a higher priority"})
}

func TestAPlanNamesThePoolThatAJobNeeds(t *testing.T) {
	const desired = `"node_pools": {"big": {"hosts": ["n2"], "partition": true}}, "queues": {"q": {"partition": {"big": {}}}},
		"jobs": {"j": {"command": ["a"], "resources": {"gpu": 8}}}`
	expect(t, warningsOf(t, cluster(t, "", gpuNode("n1", 2), gpuNode("n2", 8)), desired), []string{
		"job.j: it will wait, since it never fits: even on idle nodes, a task needs 8 gpu, and no node has more than 2; " +
			`it would fit in pool big: ask for that with --pool big, or pool = "big"`})
}
