package server

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestReferencesThatAreRefused(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.submit("theirs", `, "user": "bob"`)
	h.submit("service", `, "restart": "always"`)
	h.submit("twice", ``)
	h.submit("twice", ``)
	for _, test := range []struct {
		members string
		code    api.ErrorCode
		text    string
	}{
		{`"depends_on": ["99"]`, api.NotFound, "A finished job is kept for"},
		{`"depends_on": ["new"]`, api.NotFound, "there is no job"},
		{`"depends_on": ["theirs"]`, api.NotFound, "use its id, 1"},
		{`"depends_on": ["twice"]`, api.Conflict, "use one of the ids 3, 4"},
		{`"depends_on": ["service"]`, api.Invalid, "never succeeds"},
		{`"after_task": ["1"], "replicas": 2, "gang": false`, api.Invalid, "it has no task 1"},
		{`"after_task": ["1"], "replicas": 2`, api.Invalid, "after_task on a gang"},
		{`"depends_on": ["1"], "after_failure": ["1"]`, api.Invalid, "both to succeed and to fail"},
	} {
		expectRefusal(t, errorOf(h.trySubmit(h.submission("new", ", "+test.members))), test.code, test.text)
	}
	cycle := errorOf(h.trySubmit(h.submission("a", `, "after_any": ["b"]`), h.submission("b", `, "depends_on": ["a"]`)))
	expectRefusal(t, cycle, api.Invalid, `"a" waits for "b", which waits for "a"`)
	expect(t, h.submit("new", `, "depends_on": ["1"]`).Message, "waits for job 1 (theirs) to succeed")
}

func TestAnOutcomeOutlivesItsJobAndTheServer(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 1)))
	h.apply(`"cluster": {"keep_finished": "0s"}`)
	first, second := h.submit("first", ``), h.submit("second", ``)
	h.submit("last", `, "after_any": ["first", "second"]`)
	must(h.Cancel(t.Context(), first.ID))(t)
	eventually(t, "the first job expires", func() bool { return errorOf(h.Job(t.Context(), "first")) != nil })
	h = h.restart(unchanged)
	waiting := h.job("last")
	expect(t, fmt.Sprint(waiting.Dependencies[0].Outcome, ", ", waiting.Message), "cancelled, waits for job 2 (second) to end")
	must(h.Cancel(t.Context(), second.ID))(t)
	expect(t, h.job("last").State, schema.JobRunning)
}

func TestARetryWaitsForTheRetryOfWhatItWaitedFor(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	end := func(codes map[int]int) {
		for _, assignment := range node.sync().Assignments {
			node.sync(exited(assignment.ID, schema.ExitOwn, codes[assignment.ID.Task]))
		}
	}
	first := h.submit("first", `, "replicas": 3, "gang": false`)
	second := h.submit("second", `, "replicas": 3, "gang": false, "after_task": ["first"]`)
	end(map[int]int{1: 1})
	end(map[int]int{2: 1})
	expect(t, h.job("second").State, schema.JobFailed)

	mended := must(h.Retry(t.Context(), first.ID, api.RetryRequest{OnlyFailed: true}))(t)
	h.submit("first", `, "paused": true`)
	again := must(h.Retry(t.Context(), second.ID, api.RetryRequest{OnlyFailed: true}))(t)
	expect(t, again.Dependencies[0].Job, mended.ID)
	expect(t, fmt.Sprint(len(again.Tasks), " ", again.Tasks[0].Index), "1 2")
	end(nil)
	end(nil)
	expect(t, h.job("second").State, schema.JobSucceeded)
}
