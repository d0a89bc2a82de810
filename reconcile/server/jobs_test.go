package server

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestSubmitIsPlacedAndDurableWhenItIsAnswered(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 2)))
	job := h.submit("train", `, "resources": {"gpu": 2}`)
	expect(t, fmt.Sprint(job.State, " ", job.User, " ", job.Queue, " ", job.Resources), "running ada default 0.1 cpu, 64MiB memory, 2 gpu")
	task := job.Tasks[0]
	expect(t, fmt.Sprint(task.State, " ", task.Address, task.GPUs, task.GPUIDs, task.Simulated), "running n1.test[0 1] [GPU-n1-0 GPU-n1-1] true")
	stored := h.stored().Jobs[0]
	expect(t, fmt.Sprint(stored.ByAdmin, " ", stored.Tasks[0].State), "true running")

	waiting := h.submit("next", `, "resources": {"gpu": 1}, "user": "bob"`)
	expect(t, fmt.Sprint(waiting.Reason, " ", waiting.User), "resources bob")
	news := meanwhile(t, func() (api.Job, error) { return h.JobAfter(t.Context(), waiting.ID, waiting.Revision) })
	cancelled := must(h.Cancel(t.Context(), job.ID))(t)
	expect(t, fmt.Sprint(cancelled.State, ": ", cancelled.Message), "cancelled: cancelled by ada")
	expect(t, news().State, schema.JobRunning)
	expect(t, must(h.Cancel(t.Context(), job.ID))(t), cancelled)
	expect(t, must(h.Queues(t.Context()))(t)[0].Used[schema.GPU], schema.Whole)
	expect(t, len(must(h.LiveJobs(t.Context()))(t)), 1)
}

func TestConcurrentSubmitsAndCancels(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 8)))
	request := api.SubmitRequest{Jobs: []api.Submission{h.submission("", `, "resources": {"gpu": 1}`)}}
	var group sync.WaitGroup
	for index := range 100 {
		group.Go(func() {
			jobs, err := h.Submit(t.Context(), request)
			if err == nil && index%2 == 0 {
				_, err = h.Cancel(t.Context(), jobs[0].ID)
			}
			expect(t, err, nil)
		})
	}
	group.Wait()
	expect(t, must(h.restart(unchanged).Status(t.Context()))(t).Jobs, map[schema.JobState]int{"cancelled": 50, "running": 8, "pending": 42})
}

func TestSubmitIsRefusedWhole(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"queues": {"shut": {"state": "closed"}, "below": {"parent": "shut"}, "q": {"max_priority": 2, "max_grace": "1m"}}`)
	good := h.submission("", `, "queue": "q", "priority": 2, "grace": "1m"`)
	for _, test := range []struct {
		job  api.Submission
		code api.ErrorCode
		text string
	}{
		{h.submission("", `, "queue": "below"`), api.Conflict, "queue shut is closed"},
		{h.submission("", `, "queue": "q", "priority": 3`), api.Invalid, "max_priority of 2"},
		{h.submission("", `, "queue": "q", "grace": "61s"`), api.Invalid, "grace of 1m1s is above queue q's max_grace of 1m"},
		{h.submission("", `, "queue": "nowhere"`), api.Invalid, "nowhere"},
		{h.submission("a b", `, "queue": "q"`), api.Invalid, "not a name"},
	} {
		expectRefusal(t, errorOf(h.trySubmit(good, test.job)), test.code, test.text)
	}
	expect(t, must(h.trySubmit(good))(t)[0].ID, 1)
}

func TestWhichJobANameMeans(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	for _, name := range []schema.JobName{"twin", "twin", "twin", "1", "99"} {
		h.submit(name, "")
	}
	expect(t, h.job("1").ID, 1)
	expect(t, h.job("99").ID, 5)
	expectRefusal(t, errorOf(h.Job(t.Context(), "twin")), api.Conflict, "ids 1, 2, 3")
	must(h.Cancel(t.Context(), 3))(t)
	must(h.Cancel(t.Context(), 2))(t)
	expect(t, h.job("twin").ID, 1)
	must(h.Cancel(t.Context(), 1))(t)
	expect(t, h.job("twin").ID, 3)
}

func TestFinishedJobsExpireButNotADeclaredJobsRun(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	const brief = `"cluster": {"keep_finished": "0s"}`
	const declared = brief + `, "jobs": {"d": {"command": ["a"]}}`
	h.apply(declared)
	must(h.Cancel(t.Context(), 1))(t)
	must(h.Cancel(t.Context(), h.submit("s", "").ID))(t)
	// Reading the store does not wake the server, so its own timer must.
	eventually(t, "the submitted job expires", func() bool { return len(h.stored().Jobs) == 1 })
	expect(t, h.states(), []string{"1 d cancelled"})
	expectRefusal(t, errorOf(h.Job(t.Context(), "s")), api.NotFound, "no job")
	expect(t, h.apply(declared), 1)

	h.apply(brief)
	eventually(t, "the removed job expires", func() bool { return len(h.stored().Jobs) == 0 })
	expect(t, h.restart(unchanged).submit("", "").ID, 3)
}

func TestSchedulersTimersFireUnasked(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	h.submit("", `, "time_limit": "1s"`)
	h.submit("", `, "max_wait": "1s", "resources": {"gpu": 1}`)
	eventually(t, "both jobs end", func() bool {
		return !slices.ContainsFunc(h.stored().Jobs, func(job schema.Job) bool { return !job.Finished() })
	})
	expect(t, h.states(), []string{"1  timed_out", "2  expired"})
}

func TestListOfMoreJobsThanOneVisitShows(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	must(h.trySubmit(slices.Repeat([]api.Submission{h.submission("", "")}, 10_000)...))(t)
	last := h.submit("last", "")
	h.submit("cancelled", "")
	must(h.Cancel(t.Context(), last.ID+1))(t)
	live := must(h.LiveJobs(t.Context()))(t)
	expect(t, len(live), 10_001)
	expect(t, live[10_000], last)
	expect(t, slices.IsSortedFunc(live, func(a, b api.Job) int { return int(a.ID) - int(b.ID) }), true)
}

func TestKeyStandsForTheNamesAndSpecsOfItsJobs(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	submit := func(name schema.JobName, members string) error {
		return errorOf(h.Submit(t.Context(), api.SubmitRequest{Key: "k", Jobs: []api.Submission{h.submission(name, members)}}))
	}
	expect(t, submit("a", ""), nil)
	expectRefusal(t, submit("b", ""), api.Conflict, "another request")
	expectRefusal(t, submit("a", `, "replicas": 2`), api.Conflict, "another request")
	h.apply(`"queues": {"default": {"state": "closed"}}`)
	expect(t, submit("a", ""), nil)
	expect(t, len(must(h.AllJobs(t.Context()))(t)), 1)
}
