package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// randomPipeline returns some of six declared jobs, each of which may wait for earlier ones.
func randomPipeline(d dice.Dice, live *schema.Spec) *schema.Spec {
	spec := schema.NewSpec()
	spec.Jobs = map[schema.JobName]schema.JobSpec{}
	for _, name := range []schema.JobName{"f", "b", "d", "a", "e", "c"} {
		job, stays := live.Jobs[name]
		for _, reference := range job.Awaited() {
			_, isDeclared := spec.Jobs[schema.JobName(reference)]
			stays = stays && isDeclared
		}
		if !stays || d.Chance(15) {
			job = schema.NewJobSpec()
			job.Command, job.Replicas, job.Gang = []string{dice.Pick(d, "one", "two")}, 2, false
			for _, other := range slices.Sorted(maps.Keys(spec.Jobs)) {
				if references := job.References(dice.Pick(d, schema.Requirements()...)); d.Chance(40) {
					*references = append(*references, schema.JobRef(other))
				}
			}
		}
		if d.Chance(90) {
			spec.Jobs[name] = job
		}
	}
	spec.Canonicalize()
	return spec
}

// TestAppliesOfPipelinesDoWhatThePlanNamed lets tasks end between random changes to declared jobs, for which submitted ones wait too.
func TestAppliesOfPipelinesDoWhatThePlanNamed(t *testing.T) {
	lost := 0
	for seed := range *seeds * 2 {
		d := dice.New(seed)
		w := worldOf(Live{Snapshot: schema.Snapshot{Spec: schema.NewSpec(), Nodes: []schema.Node{gpuNode("n", 1)}}, Now: noon, NextJob: 1})
		for range 10 {
			lost += w.applyAsPlanned(t, randomPipeline(d, w.Spec()))
			for _, job := range w.Jobs() {
				if d.Chance(30) {
					spec := w.Spec().CanonicalJob(schema.NewJobSpec())
					spec.DependsOn = []schema.JobRef{schema.JobRef(job.ID.String())}
					w.Submit(schema.Job{ID: w.nextJob, Spec: new(spec), SubmittedAt: noon, Dependencies: []schema.Dependency{job.DependencyOn(schema.AfterSuccess)}})
					w.nextJob++
				}
				for _, task := range job.Tasks {
					if d.Chance(40) {
						w.Ended(noon, schema.AttemptID{Job: job.ID, Task: task.Index, Number: 1}, schema.Exit{Kind: schema.ExitOwn, Code: dice.Pick(d, 0, 0, 0, 1), At: noon})
					}
				}
			}
			w.settle()
		}
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
	if lost == 0 {
		t.Error("no plan named a submitted job, so the test shows too little")
	}
}

// applyAsPlanned returns how many submitted jobs the apply cancels.
func (w *world) applyAsPlanned(t *testing.T, spec *schema.Spec) int {
	expectExportIsExact(t, spec)
	live, request := w.live(), api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: spec}}
	plan, err := Plan(live, request.PlanRequest)
	if err != nil {
		t.Fatal(err)
	}
	request.Approve(plan)
	expectEachApprovalNeeded(t, live, plan.Impact, request)
	outcome, err := Prepare(live, request).Resolve(Commit{Live: live, Scheduler: scheduler.New(live.Snapshot), IsScheduling: true})
	if err != nil || !outcome.Changed {
		expect(t, err, nil)
		return 0
	}
	w.Become(outcome.Scheduler)
	for _, job := range outcome.Created {
		w.runs[job.Name] = job.ID
		w.nextJob++
	}
	for _, change := range outcome.Changes {
		w.jobs[change.Job.ID] = change.Job
	}
	for _, event := range outcome.Events {
		if event.Kind == scheduler.StopAsked {
			w.Ended(noon, event.Attempt, schema.Exit{Kind: schema.ExitStopped, At: noon})
		}
	}
	w.settle()
	expect(t, invariant.Check(w.Snapshot(), invariant.Scope{Settled: true, Now: noon}), nil)

	var started, lost, namedStarts, namedLost []string
	for _, id := range slices.Sorted(maps.Keys(w.jobs)) {
		job, earlier := w.jobs[id], live.job(id)
		if id >= live.NextJob {
			earlier = &schema.Job{Declared: true}
		}
		if earlier != nil && countPlaced(job) > countPlaced(earlier) {
			started = append(started, job.Label())
		}
		if earlier != nil && !earlier.Declared && job.Verdict == schema.JobCancelled {
			lost = append(lost, job.Label())
		}
	}
	for _, entry := range plan.Impact.Starts {
		namedStarts = append(namedStarts, entry.Job)
	}
	for _, entry := range plan.Impact.Stops {
		if entry.ID != nil && !live.job(*entry.ID).Declared {
			namedLost = append(namedLost, entry.Job)
		}
	}
	expect(t, fmt.Sprint(started, lost), fmt.Sprint(namedStarts, namedLost))
	w.expectToAwaitNewestRuns(t)
	return len(lost)
}

func countPlaced(job *schema.Job) int {
	return len(slices.DeleteFunc(slices.Clone(job.Tasks), func(task schema.Task) bool { return !wasPlaced(task) }))
}

func (w *world) expectToAwaitNewestRuns(t *testing.T) {
	for _, job := range w.Jobs() {
		for _, dependency := range job.Dependencies {
			if job.Declared && !job.HasStarted() && dependency.Job != w.runs[dependency.Name] {
				t.Errorf("job.%s waits for %s, which has been replaced", job.Name, dependency.Label())
			}
			if dependency.Outcome == "" && w.Job(dependency.Job) == nil {
				t.Errorf("job %s waits for %s, which is gone", job.Label(), dependency.Label())
			}
		}
	}
}

func TestAPlanFollowsDependenciesToStrandedJobsAndLaterEvictions(t *testing.T) {
	const queues = `"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`
	live := busy(t, queues, gpusIn("a", 16), gpusIn("a", 8))
	behind := live.Snapshot.Jobs[1]
	behind.Spec = new(*behind.Spec)
	behind.ID, behind.Deferred, behind.Spec.Resources = 102, true, nil
	behind.Dependencies = []schema.Dependency{{Requires: schema.AfterSuccess, Job: 101}}
	live.Snapshot.Jobs, live.NextJob = append(live.Snapshot.Jobs, behind), 103

	stranding := plan(t, live, `"queues": {"a": {"limit": {"gpu": 4}}, "b": {"guarantee": {"gpu": 8}}}`)
	if stranded := stranding.Impact.Stranded; len(stranded) != 2 || stranded[1].Message != "it waits for job 101, which is stranded" {
		t.Errorf("stranded are %v", stranded)
	}
	evicting := plan(t, live, queues+`, "jobs": {"pre": {"command": ["a"], "queue": "a"}, "new": {"command": ["a"], "depends_on": ["pre"], `+gpusIn("b", 8)+`}}`)
	if warnings := fmt.Sprint(evicting.Warnings); !strings.Contains(warnings, "job.new once the jobs that it waits for have ended it may evict") || !strings.Contains(warnings, "would be 100") {
		t.Errorf("the warnings are %s", warnings)
	}
}
