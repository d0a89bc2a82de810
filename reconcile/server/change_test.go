package server

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func (h *harness) update(id schema.JobID, update api.JobUpdate) error {
	return errorOf(h.Update(h.t.Context(), id, api.UpdateRequest{Update: update}))
}

func TestAnUpdateFollowsTheRulesOfASubmit(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 4)))
	h.apply(`"queues": {"a": {"max_time_limit": "2h", "max_priority": 1}, "private": {"submit": ["bob"]}, "small": {"limit": {"gpu": 1}}},
		"jobs": {"web": {"command": ["serve"], "queue": "a"}}`)
	ann, bob := h.as(api.UserRole, "ann"), h.as(api.UserRole, "bob")
	id := ann.submit("train", `, "queue": "a", "resources": {"gpu": 2}`).ID
	expectRefusal(t, ann.update(id, api.JobUpdate{}), api.Invalid, "changes nothing")
	expectRefusal(t, ann.update(id, api.JobUpdate{Priority: new(2)}), api.Invalid, "max_priority")
	expectRefusal(t, ann.update(id, api.JobUpdate{TimeLimit: new(schema.Duration(3 * time.Hour))}), api.Invalid, "max_time_limit")
	expectRefusal(t, ann.update(id, api.JobUpdate{Queue: new(schema.QueueName("private"))}), api.Forbidden, "may not submit")
	expectRefusal(t, h.update(id, api.JobUpdate{Queue: new(schema.QueueName("small"))}), api.Conflict, "past its limit")
	expectRefusal(t, h.update(h.job("web").ID, api.JobUpdate{Paused: new(true)}), api.Conflict, "only by an apply")
	expectRefusal(t, bob.update(id, api.JobUpdate{Paused: new(true)}), api.Forbidden, "not bob's")
	expectRefusal(t, errorOf(bob.Requeue(t.Context(), id, api.RequeueRequest{})), api.Forbidden, "not bob's")
	expectRefusal(t, errorOf(bob.Retry(t.Context(), id, api.RetryRequest{})), api.Forbidden, "not bob's")
	expectRefusal(t, errorOf(bob.CancelTasks(t.Context(), id, schema.NewIndexSet(0))), api.Forbidden, "not bob's")
}

func TestAMoveSplitsTheChargeAndItsDryRunNamesTheVictim(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 4)))
	h.apply(`"queues": {"owner": {"guarantee": {"gpu": 4}}, "guest": {}, "other": {}}`)
	borrower := h.submit("borrower", `, "queue": "guest", "resources": {"gpu": 4}`).ID
	waiter := h.submit("waiter", `, "queue": "guest", "resources": {"gpu": 4}`).ID

	preview := must(h.DryRunUpdate(t.Context(), waiter, api.JobUpdate{Queue: new(schema.QueueName("owner"))}))(t)
	expect(t, []int{len(preview.Starts), len(preview.Victims)}, []int{1, 1})
	expect(t, []schema.JobID{preview.Starts[0].ID, preview.Victims[0].ID}, []schema.JobID{waiter, borrower})
	expect(t, h.states(), []string{"1 borrower running", "2 waiter pending"})

	byQueue := api.UsageQuery{By: []api.UsageKey{api.ByQueue}}
	eventually(t, "the first queue is charged", func() bool { return len(h.usage(byQueue).Rows) == 1 })
	expect(t, h.update(borrower, api.JobUpdate{Queue: new(schema.QueueName("other"))}), nil)
	left := h.usage(byQueue).Rows[0]
	expect(t, left.Queue, "guest")
	h = h.restart(unchanged)
	rows := h.usage(byQueue).Rows
	expect(t, len(rows), 2)
	expect(t, rows[0], left)
	expect(t, h.job("borrower").Tasks[0].Attempt, 1)
}

func TestARepeatedChangeTakesEffectOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 4)))
	id, ended := h.submit("train", "").ID, h.submit("ended", "").ID
	must(h.Cancel(t.Context(), ended))(t)
	send := func() {
		must(h.Update(t.Context(), id, api.UpdateRequest{Update: api.JobUpdate{Priority: new(-1)}, Key: "u"}))(t)
		must(h.Requeue(t.Context(), id, api.RequeueRequest{Key: "q"}))(t)
		expect(t, must(h.Retry(t.Context(), ended, api.RetryRequest{Key: "r"}))(t).ID, 3)
	}
	send()
	expect(t, h.update(id, api.JobUpdate{Priority: new(-2)}), nil)
	h = h.restart(unchanged)
	send()
	job := h.job("train")
	expect(t, []int{job.Priority, job.Tasks[0].Attempt, len(h.states())}, []int{-2, 2, 3})
}
