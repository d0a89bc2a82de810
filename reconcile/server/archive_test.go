package server

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// finishMany has so many jobs of ann's and bob's end, which pushes older ones into the archive.
func (h *harness) finishMany(count int) {
	h.t.Helper()
	jobs := make([]api.Submission, count)
	for index := range jobs {
		jobs[index] = h.submission("", fmt.Sprintf(`, "user": %q, "paused": true`, [...]string{"ann", "bob"}[index%2]))
	}
	must(h.trySubmit(jobs...))(h.t)
	must(h.CancelMatching(h.t.Context(), api.CancelRequest{Filter: api.JobFilter{States: []schema.JobState{schema.JobPending}}, AllUsers: true}))(h.t)
	eventually(h.t, "all but the newest are archived", func() bool { return len(h.stored().Jobs) < 3072 })
}

func idsOf(jobs []api.Job) (ids []schema.JobID) {
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestAnArchivedJobAnswersAsBefore(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 4))), t.Context()
	h.apply(`"jobs": {"declared": {"command": ["true"]}}`)
	must(h.Cancel(ctx, 1))(t)
	shared := schema.Environment{"PATH": "/bin", "LONG": strings.Repeat("x", 2000)}
	request := api.SubmitRequest{Key: "once", Inherited: &schema.Inheritance{Env: shared}, Jobs: []api.Submission{
		h.submission("train", `, "replicas": 2, "gang": false, "resources": {"gpu": 1}`), h.submission("stays", ""),
	}}
	request.Jobs[0].Script = schema.Script("#!/bin/sh\n" + strings.Repeat("# long\n", 200))
	must(h.Submit(ctx, request))(t)
	varied := api.SubmitRequest{Inherited: &schema.Inheritance{Env: schema.Environment{"PATH": "/usr/bin", "LONG": shared["LONG"]}}, Jobs: []api.Submission{h.submission("varied", "")}}
	must(h.Submit(ctx, varied))(t)
	must(h.Cancel(ctx, 2))(t)
	must(h.Cancel(ctx, 4))(t)
	type answers struct {
		ByID, ByName api.Job
		Explanation  api.Explanation
		Env, Varied  schema.Environment
		Workload     []api.WorkloadJob
	}
	ask := func() answers {
		a := answers{
			h.job("2"), h.job("train"), must(h.Explain(ctx, "train"))(t), must(h.Env(ctx, "train"))(t), must(h.Env(ctx, "varied"))(t),
			must(h.JobWorkload(ctx, "train"))(t).Jobs,
		}
		a.ByID.Revision, a.ByName.Revision, a.Explanation.Job.Revision = "", "", ""
		return a
	}
	before := ask()
	expect(t, before.Varied["PATH"], "/usr/bin")

	h.finishMany(4000)
	must(h.Cancel(ctx, 3))(t)
	h.finishMany(4000)
	expect(t, ask(), before)
	h = h.restart(unchanged)
	stored := h.stored()
	expect(t, [2]schema.JobID{stored.Jobs[0].ID, min(stored.Jobs[1].ID, 100)}, [2]schema.JobID{1, 100}) // The current run stays.
	expect(t, len(stored.Attachments.ByDigest), 1)                                                      // Only the shared environment does.
	expect(t, ask(), before)
	expect(t, must(h.Status(ctx))(t).Jobs, map[schema.JobState]int{schema.JobCancelled: 8004})
	expect(t, len(must(h.AllWorkload(ctx))(t).Jobs), 8004)
	expect(t, h.backup().Jobs, 8004)
	expect(t, idsOf(must(h.Submit(ctx, request))(t)), []schema.JobID{2, 3})
	expect(t, must(h.Cancel(ctx, 2))(t).State, schema.JobCancelled)
	expect(t, must(h.Logs(ctx, 2, api.LogQuery{Task: 1}))(t).Done, true)
	expectRefusal(t, errorOf(h.Job(ctx, "never")), api.NotFound, "there is no job")

	follower := h.submit("follower", `, "after_any": ["train", "4"]`)
	expect(t, follower.State, schema.JobRunning)
	expect(t, follower.Dependencies[0].Outcome, schema.JobCancelled)
	again := must(h.Retry(ctx, 2, api.RetryRequest{}))(t)
	expect(t, h.job("train").ID, again.ID)
	expect(t, must(h.Env(ctx, client.ByID(again.ID)))(t), before.Env)
	jobs := h.stored().Jobs
	expect(t, jobs[len(jobs)-1].Script, request.Jobs[0].Script)

	h.apply(`"cluster": {"keep_finished": "1s"}`)
	must(h.CancelMatching(ctx, api.CancelRequest{Filter: api.JobFilter{Mine: true}}))(t)
	eventually(t, "all has expired", func() bool {
		stored := h.stored()
		return len(stored.Jobs)+len(stored.Archive.Pages)+len(stored.Attachments.ByDigest) == 0
	})
}

func TestListsReachIntoTheArchive(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 4))), t.Context()
	h.submit("old-and-live", `, "user": "ann"`)
	h.submit("ends-late", `, "user": "ann"`)
	h.finishMany(4000)
	must(h.Cancel(ctx, 2))(t)
	since := time.Now()
	h.finishMany(8000)
	list := func(query api.JobQuery) []api.Job { return must(h.Jobs(ctx, query))(t) }

	all := list(api.JobQuery{All: true})
	for index, job := range all {
		if job.ID != schema.JobID(index+1) || len(all) != 12_002 {
			t.Fatalf("of %d jobs, number %d has the id %s", len(all), index+1, job.ID)
		}
	}
	ann := api.JobFilter{User: "ann"}
	expect(t, idsOf(list(api.JobQuery{JobFilter: ann})), []schema.JobID{1})
	expect(t, idsOf(list(api.JobQuery{JobFilter: ann, All: true, Limit: 2})), []schema.JobID{11_999, 12_001})
	expect(t, idsOf(list(api.JobQuery{JobFilter: ann, All: true, Limit: 3, Before: 5000})), []schema.JobID{4995, 4997, 4999})
	expect(t, idsOf(list(api.JobQuery{JobFilter: ann, All: true, Limit: 4, Before: 6})), []schema.JobID{1, 2, 3, 5})
	expect(t, idsOf(list(api.JobQuery{All: true, Limit: 1, Before: 3})), []schema.JobID{2})
	expect(t, len(list(api.JobQuery{JobFilter: api.JobFilter{Since: since, User: "bob"}})), 4000)
	expect(t, idsOf(list(api.JobQuery{JobFilter: api.JobFilter{Node: "n1"}, All: true})), []schema.JobID{1, 2})
	expect(t, len(list(api.JobQuery{JobFilter: api.JobFilter{States: []schema.JobState{schema.JobFailed}}})), 0)
	if again := list(api.JobQuery{All: true, Before: 100}); !reflect.DeepEqual(again, all[:99]) {
		t.Errorf("a page differs from the whole list: %+v", again[0])
	}
}

func TestAWatchGetsOnlyTheTasksThatChanged(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 8))), t.Context()
	whole := h.submit("sweep", `, "replicas": 20, "gang": false, "resources": {"gpu": 1}`)
	brief := must(h.WatchJob(ctx, "sweep", api.JobWatch{Brief: true}))(t)
	expect(t, brief.Tasks, whole.Tasks[:3])
	expect(t, *brief.Summary, api.TaskSummary{States: map[schema.TaskState]int{schema.TaskRunning: 8}, GPUs: 8 * schema.Whole})

	must(h.CancelTasks(ctx, whole.ID, schema.NewIndexSet(5)))(t)
	watch := api.JobWatch{After: whole.Revision, Changes: true}
	news := must(h.WatchJob(ctx, "sweep", watch))(t)
	expect(t, [3]int{len(news.Tasks), news.Tasks[0].Index, news.Tasks[1].Index}, [3]int{2, 5, 8})
	expect(t, whole.Updated(news), h.job("sweep"))

	h = h.restart(unchanged)
	expect(t, must(h.WatchJob(ctx, "sweep", watch))(t), h.job("sweep"))
	expectRefusal(t, errorOf(h.WatchJob(ctx, "sweep", api.JobWatch{Changes: true})), api.Invalid, "needs after")
}

func TestAnOlderStoreMigratesThoughItIsCutOff(t *testing.T) {
	t.Parallel()
	const count = 12_000
	options, ctx := options(t), t.Context()
	records := must(store.Open(ctx, store.Options{Dir: options.EtcdDir}))(t)
	term := must(records.Campaign(ctx, func() {}))(t)
	must(term.Load())(t)
	var batch store.Batch
	for id := schema.JobID(1); id <= count; id++ {
		job := &schema.Job{ID: id, Name: schema.JobName(fmt.Sprint("job-", id)), Spec: new(schema.NewJobSpec()), Verdict: schema.JobFailed, EndedAt: time.Now().UTC()}
		job.Spec.Queue, job.Spec.Command = schema.ImplicitQueue, []string{"false"}
		job.Tasks = []schema.Task{{State: schema.TaskFailed, Attempt: schema.Attempt{Number: 1, Exit: &schema.Exit{Kind: schema.ExitOwn, Code: int(id % 200)}}}}
		batch.PutJob(job)
		batch.PutTask(job, 0)
	}
	batch.SetNextJob(count + 1)
	oldNode := gpuNode("n1", 1)
	oldNode.Features = nil
	batch.PutNode(store.Node{Node: oldNode, Agent: "agent-n1"})
	expect(t, term.Commit(&batch), nil)
	term.Resign()
	expect(t, records.Close(), nil)

	h := start(t, options)
	expectAll := func() {
		t.Helper()
		jobs := must(h.AllJobs(ctx))(t)
		expect(t, len(jobs), count)
		for index, job := range jobs {
			if id := index + 1; job.Name != schema.JobName(fmt.Sprint("job-", id)) || *job.Tasks[0].ExitCode != id%200 {
				t.Fatalf("job %d is %+v", id, job)
			}
		}
	}
	expectAll()
	expect(t, len(h.stored().Archive.Pages), 0) // An older server could still take over.

	upgraded := gpuNode("n2", 1)
	upgraded.Features = []schema.Feature{schema.FeatureSignals}
	h.join(upgraded)
	eventually(t, "the migration has begun", func() bool { return len(h.stored().Archive.Pages) > 0 })
	h = h.restart(unchanged)
	expectAll()
	eventually(t, "the migration is over", func() bool { return len(h.stored().Jobs) < 1536 })
	expectAll()
}

func TestALargeArrayPushesNoJobOutOfMemory(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 4))), t.Context()
	must(h.Cancel(ctx, h.submit("small", "").ID))(t)
	must(h.Cancel(ctx, h.submit("wide", `, "replicas": 10000, "gang": false`).ID))(t)
	h.finishMany(1000)
	expect(t, len(h.stored().Archive.Pages), 0)
	h.finishMany(3000)
	eventually(t, "it is archived in its turn", func() bool { return h.stored().Jobs[0].ID > 2 })
	expect(t, h.job("wide").State, schema.JobCancelled)
}

func TestALargeScriptHasAPageToItself(t *testing.T) {
	t.Parallel()
	h, ctx := start(t, options(t, gpuNode("n1", 4))), t.Context()
	for index := range 3 {
		job := h.submission("", `, "paused": true`)
		job.Script = schema.Script(fmt.Sprintf("#!/bin/sh\n# %d%s\n", index, strings.Repeat("x", 300_000)))
		must(h.trySubmit(job))(t)
	}
	h.finishMany(4000)
	eventually(t, "they are archived", func() bool { return h.stored().Jobs[0].ID > 500 })
	alone := 0
	for _, page := range h.stored().Archive.Pages {
		if page.States[schema.JobCancelled] == 1 {
			alone++
		}
	}
	expect(t, min(alone, 3), 3)
	follower := h.submit("follower", `, "after_any": ["1", "2", "4", "5", "400"]`)
	expect(t, follower.State, schema.JobRunning)
	expect(t, must(h.Retry(ctx, 3, api.RetryRequest{}))(t).RetryOf, 3)
}

func TestALostNodeOfAnOlderAgentIsStoredAsItsReleaseWould(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	old, upgraded := gpuNode("n1", 1), gpuNode("n2", 1)
	old.Features, upgraded.Features = nil, []schema.Feature{schema.FeatureSignals}
	h.join(old)
	h.join(upgraded)
	h.apply(`"cluster": {"node_lost_after": "1s"}`)
	eventually(t, "both are lost", func() bool { return h.node("n1").State == schema.NodeLost && h.node("n2").State == schema.NodeLost })
	nodes := h.stored().Nodes
	expect(t, [2]bool{nodes[0].LostAt.IsZero(), nodes[1].LostAt.IsZero()}, [2]bool{true, false})
}
