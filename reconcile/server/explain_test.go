package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

const ownerAndGuest = `"queues": {"owner": {"guarantee": {"gpu": 8}}, "guest": {}, "shut": {"state": "closed"}}`

func (h *harness) explain(reference client.JobRef) api.Explanation {
	h.t.Helper()
	return must(h.Explain(h.t.Context(), reference))(h.t)
}

func (h *harness) tryDryRun(submissions ...api.Submission) ([]api.Preview, error) {
	return h.DryRun(h.t.Context(), api.DryRunRequest{Jobs: submissions})
}

// room keeps of tasks only what they are given.
func room(tasks []api.Task) (rooms []api.Task) {
	for _, task := range tasks {
		rooms = append(rooms, api.Task{Index: task.Index, Node: task.Node, Address: task.Address, GPUIDs: task.GPUIDs, Ports: task.Ports})
	}
	return rooms
}

func TestDryRunWritesNothingAndSubmitDoesAsItSaid(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 4), gpuNode("n2", 4), gpuNode("n3", 1)))
	h.apply(ownerAndGuest)
	h.submit("borrower", `, "queue": "guest", "replicas": 2, "resources": {"gpu": 4}`)
	submissions := []api.Submission{
		h.submission("claimant", `, "queue": "owner", "resources": {"gpu": 3}, "port": {"http": {}}`),
		h.submission("small", `, "queue": "guest", "port": {"http": {"number": 9000}}`),
		h.submission("huge", `, "queue": "guest", "resources": {"gpu": 5}`),
	}
	before := h.stored()
	previews := must(h.tryDryRun(submissions...))(t)
	expect(t, h.stored(), before)
	expect(t, len(previews[0].Victims), 1)
	expect(t, previews[0].Victims[0].Tasks, h.job("borrower").Tasks)
	expect(t, previews[1].Victims, []api.Victim{})
	expect(t, previews[2].Reason, schema.ReasonNeverFits)

	for index, job := range must(h.trySubmit(submissions...))(t) {
		expect(t, job.ID, schema.JobID(2+index))
		expect(t, room(previews[index].Tasks), room(job.Tasks))
	}
	expect(t, h.job("borrower").Tasks[0].Eviction.For, 2)
}

func TestDryRunRefusesAsSubmitDoes(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(ownerAndGuest)
	good := h.submission("", `, "queue": "guest"`)
	for _, submissions := range [][]api.Submission{
		nil,
		slices.Repeat([]api.Submission{{}}, 10_001),
		{good, h.submission("", `, "queue": "nosuch"`)},
		{good, h.submission("", `, "queue": "shut"`)},
		{h.submission("", `, "queue": "guest", "grace": "1h"`)},
	} {
		refusal := errorOf(h.trySubmit(submissions...))
		if refusal == nil {
			t.Fatalf("submit took %+v", submissions)
		}
		expect(t, errorOf(h.tryDryRun(submissions...)), refusal)
	}
}

func TestDryRunExplainsOnlySoManyJobsAtLength(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	previews := must(h.tryDryRun(slices.Repeat([]api.Submission{h.submission("", "")}, api.MaxExplained+1)...))(t)
	for index, preview := range previews {
		expect(t, preview.Reason, schema.ReasonNeverFits)
		expect(t, preview.Wait != nil, index < api.MaxExplained)
	}
}

func TestEstimateFollowsTimeLimitsAndLeavesTheClusterAlone(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.submit("first", `, "resources": {"gpu": 1}, "time_limit": "1h"`)
	h.submit("second", `, "resources": {"gpu": 1}, "time_limit": "2h"`)
	h.submit("impatient", `, "resources": {"gpu": 1}, "max_wait": "30m"`)
	h.submit("endless", `, "resources": {"gpu": 1}`)
	h.submit("last", `, "resources": {"gpu": 1}`)
	before := h.stored()
	placed := before.Jobs[0].Tasks[0].Attempt.PlacedAt

	expect(t, h.explain("first").Wait, nil)
	expect(t, h.explain("second").Wait.Estimate.At, placed.Add(time.Hour))
	expect(t, h.explain("endless").Wait.Estimate.At, placed.Add(3*time.Hour))
	for name, why := range map[client.JobRef]string{"impatient": "max_wait", "last": "no time limit"} {
		if estimate := h.explain(name).Wait.Estimate; !estimate.At.IsZero() || estimate.Seconds != nil || !strings.Contains(estimate.Message, why) {
			t.Errorf("%s has the estimate %+v", name, estimate)
		}
	}
	expect(t, h.stored(), before)
}

func TestAJobBehindATaskThatIsLateToStopHasNoEstimate(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	h.submit("stuck", `, "resources": {"gpu": 1}, "grace": "0s"`)
	h.submit("next", `, "resources": {"gpu": 1}`)
	node.sync(running(node.sync().Assignments[0].ID))
	must(h.Cancel(t.Context(), 1))(t)
	if estimate := h.explain("next").Wait.Estimate; estimate.Seconds != nil || !strings.Contains(estimate.Message, "should have stopped") {
		t.Errorf("the estimate is %+v", estimate)
	}
}

func TestExplainTellsHowEachAttemptEnded(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(ownerAndGuest)
	node := h.join(gpuNode("n1", 8))
	victim := h.submit("victim", `, "queue": "guest", "resources": {"gpu": 8}`).ID
	owner := h.submit("owner", `, "queue": "owner", "resources": {"gpu": 8}`).ID
	node.sync(exited(schema.AttemptID{Job: victim, Number: 1}, schema.ExitStopped, 143))
	node.sync(exited(schema.AttemptID{Job: owner, Number: 1}, schema.ExitOwn, 0))
	node.sync(exited(schema.AttemptID{Job: victim, Number: 2}, schema.ExitLost, 0))
	node.sync(exited(schema.AttemptID{Job: victim, Number: 3}, schema.ExitOwn, 7))

	var ends []api.EndedAttempt
	for _, attempt := range h.explain("victim").Attempts {
		ends = append(ends, api.EndedAttempt{Attempt: attempt.Attempt, Cause: attempt.Cause, EvictedFor: attempt.EvictedFor, ExitCode: attempt.ExitCode})
	}
	expect(t, ends, []api.EndedAttempt{
		{Attempt: 1, Cause: api.EndCause(schema.StopEvicted), EvictedFor: owner, ExitCode: new(143)},
		{Attempt: 2, Cause: api.EndLost},
		{Attempt: 3, Cause: api.EndExited, ExitCode: new(7)},
	})
}

// Reads share their surveys of the nodes, but never across a change, even one that is not stored.
func TestAReasonFollowsEachChangeAtOnce(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 4))
	h.submit("", `, "resources": {"gpu": 1}`)
	h.submit("large", `, "resources": {"gpu": 4}`)
	expectReason := func(want string) {
		t.Helper()
		for range 2 {
			if got := h.job("large").Message; !strings.HasPrefix(got, want) {
				t.Fatalf("the reason is %q, want %q", got, want)
			}
		}
	}
	expectReason("needs 4 gpu, 3 free")
	h.submit("", `, "resources": {"gpu": 1}`)
	expectReason("needs 4 gpu, 2 free")
	node.report.Node.Unavailable = "its disk is full"
	node.sync()
	expectReason("needs 4 gpu, 0 free")
}
