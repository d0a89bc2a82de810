package server

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func TestANewLeaderEvictsAnIdleGangOnlyOnFreshReports(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"queues": {"lab": {"idle_gpu": {"action": "evict"}}}`)
	a, b := h.join(gpuNode("a", 1)), h.join(gpuNode("b", 1))
	h.submit("gang", `, "queue": "lab", "replicas": 2, "resources": {"gpu": 1}`)
	onA, onB := a.sync().Assignments[0], b.sync().Assignments[0]
	idle := func(assignment protocol.Assignment) protocol.AttemptReport {
		report := running(assignment.ID)
		report.Idle = assignment.IdleRule
		return report
	}
	expect(t, onA.IdleRule.Action, schema.EvictIdle)
	a.sync(idle(onA))

	h = h.restart(unchanged)
	a.harness, b.harness = h, h
	expect(t, b.sync(idle(onB)).Assignments[0].Stop, false)
	outdated := idle(onA)
	outdated.Idle.After /= 2
	expect(t, a.sync(outdated).Assignments[0].Stop, false)
	expect(t, h.job(client.JobRef("gang")).Message, "")
	expect(t, a.sync(idle(onA)).Assignments[0].Stop, true)
	expect(t, h.job(client.JobRef("gang")).Paused, true)
}

func TestAnApplyNeedsApprovalToEvictAJobThatIsIdleNow(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"queues": {"lab": {"idle_gpu": {}}}`)
	a := h.join(gpuNode("a", 2))
	h.submit("idle", `, "queue": "lab", "resources": {"gpu": 1}, "time_limit": "2h", "on_evict": "fail"`)
	h.submit("busy", `, "queue": "lab", "resources": {"gpu": 1}`)
	assignments := a.sync().Assignments
	idle := running(assignments[0].ID)
	idle.Idle = assignments[0].IdleRule
	a.sync(idle, running(assignments[1].ID))

	plan, request := h.plan(`"queues": {"lab": {"idle_gpu": {"action": "evict", "after": "1h"}}}`)
	expect(t, len(plan.Impact.Evictions), 1)
	expect(t, plan.Impact.Evictions[0].Job, "idle")
	expect(t, plan.Impact.LooksAhead, new(schema.Duration(time.Hour)))
	request.MayEvict, request.MaxEvictions = nil, 0
	expectRefusal(t, errorOf(h.Apply(t.Context(), request)), api.WouldEvict, "idle")
	request.MaxEvictions = 1
	must(h.Apply(t.Context(), request))(t)
	expect(t, a.sync(idle, running(assignments[1].ID)).Assignments[0].Stop, false) // Its time counts anew.
}

func TestIdleJobsAndThoseThatWerePausedForItAreThePagesProblems(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"queues": {"lab": {"idle_gpu": {}}, "strict": {"idle_gpu": {"action": "evict"}}},
		"jobs": {"declared": {"command": ["true"], "queue": "strict", "resources": {"gpu": 1}}}`)
	node := h.join(gpuNode("a", 4))
	h.submit("flagged", `, "queue": "lab", "resources": {"gpu": 1}`)
	h.submit("evicted", `, "queue": "strict", "resources": {"gpu": 1}`)
	h.submit("busy", `, "queue": "lab", "resources": {"gpu": 1}`)
	h.submit("held", `, "queue": "lab", "paused": true`)
	var reports []protocol.AttemptReport
	for _, assignment := range node.sync().Assignments {
		report := running(assignment.ID)
		if assignment.ID.Job != 4 {
			report.Idle = assignment.IdleRule
		}
		reports = append(reports, report)
	}
	node.sync(reports...)
	node.sync(exited(reports[0].ID, schema.ExitStopped, 143), reports[1], exited(reports[2].ID, schema.ExitStopped, 143), reports[3])

	tab := h.signedIn()
	tab.shows("#problems tbody th, #problems tbody .badge", "job declared | drifted | job 3 evicted | paused | job 2 flagged | idle GPUs")
	tab.mentions("#problems", "it is declared, and is paused (job 1): its GPUs were", "--paused=false", "its GPUs have been")
}
