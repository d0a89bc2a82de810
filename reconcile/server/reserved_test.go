package server

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// reserved describes the stored room of a job, as in "claim 20".
func (h *harness) reserved(id schema.JobID) string {
	job := h.stored().Jobs[id-1]
	return fmt.Sprint(job.Reservation, " ", len(job.Reserved))
}

func TestStoredClaimsShrinkAsTasksStart(t *testing.T) {
	t.Parallel()
	const tasks = 20
	h := start(t, options(t))
	h.apply(`"cluster": {"preemption": {"max_in_grace": "100%"}}, "queues": {"owner": {"guarantee": {"gpu": 20}}, "guest": {}}`)
	node := h.join(gpuNode("n1", tasks))
	const array = `, "replicas": 20, "gang": false, "resources": {"gpu": 1}`
	victim, owner := h.submit("", `, "queue": "guest"`+array).ID, h.submit("", `, "queue": "owner"`+array).ID
	expect(t, h.reserved(owner), "claim 20")

	for _, gone := range []int{1, 4, 13, tasks} {
		h = h.restart(unchanged)
		node.harness = h
		var reports []protocol.AttemptReport
		for index := range tasks {
			if id := (schema.AttemptID{Job: victim, Task: index, Number: 1}); index < gone {
				reports = append(reports, exited(id, schema.ExitStopped, 143))
			} else {
				reports = append(reports, running(id))
			}
		}
		node.sync(reports...)
		expect(t, len(h.stored().Jobs[owner-1].Tasks), gone)
		if gone < tasks {
			expect(t, h.reserved(owner), fmt.Sprint("claim ", tasks-gone))
		}
	}
	expect(t, h.reserved(owner), " 0")
}

func TestStoredHoldGoesWithACancelOrAStart(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 20)))
	h.apply(`"cluster": {"reserve_after": "0s"}`)
	const gang = `, "replicas": 20, "resources": {"gpu": 1}`
	first := h.submit("", `, "replicas": 19, "resources": {"gpu": 1}`).ID
	second, third := h.submit("", gang).ID, h.submit("", gang).ID
	h.submit("", `, "resources": {"gpu": 1}`) // It would pass them.
	before := h.stored().Jobs
	expect(t, []string{h.reserved(second), h.reserved(third)}, []string{"hold 20", " 0"})
	h = h.restart(unchanged)
	expect(t, h.stored().Jobs, before)

	must(h.Cancel(t.Context(), second))(t)
	expect(t, []string{h.reserved(second), h.reserved(third)}, []string{" 0", "hold 20"})
	must(h.Cancel(t.Context(), first))(t)
	expect(t, h.reserved(third), " 0")
	expect(t, h.stored().Jobs[third-1].State(), schema.JobRunning)
}
