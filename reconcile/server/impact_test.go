package server

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/schema"
)

var seeds = flag.Int("seeds", 6, "how many random clusters TestApplyDoesWhatThePlanNamed changes")

const changesPerSeed = 15

func TestApplyDoesWhatThePlanNamed(t *testing.T) {
	var starts, evictions, stops int
	for seed := range *seeds {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			d, nodes := dice.New(seed), map[schema.NodeName]schema.Node{}
			for range 10 {
				node := d.Node()
				node.BusyPorts, nodes[node.Name] = nil, node
			}
			h := start(t, options(t, slices.Collect(maps.Values(nodes))...))
			spec := schema.NewSpec()
			for range changesPerSeed {
				spec = changeOf(d, spec)
				impact := h.applyAsPlanned(spec)
				starts, evictions, stops = starts+len(impact.Starts), evictions+len(impact.Evictions), stops+len(impact.Stops)
				h.churn(d, spec)
			}
		})
	}
	if t.Logf("the plans named %d starts, %d evictions and %d stops", starts, evictions, stops); starts > 0 && min(evictions, stops) == 0 {
		t.Error("no plan named an eviction, or none a stop, so the test shows too little")
	}
}

// changeOf returns new queues and rules, in which declared jobs stay, change, go and come.
func changeOf(d dice.Dice, old *schema.Spec) *schema.Spec {
	spec := d.Spec()
	// No timer may fall due while the test runs.
	spec.Cluster.ReserveAfter = dice.Pick(d, 0, schema.Duration(time.Hour))
	spec.Jobs = map[schema.JobName]schema.JobSpec{}
	for _, name := range []schema.JobName{"w", "x", "y", "z"} {
		job, declared := old.Jobs[name]
		job.Priority = d.IntN(3)
		if !declared || d.Chance(30) || len(spec.ValidateJob(name, &job)) > 0 {
			job = d.Job(spec)
		}
		if name == "w" && d.Chance(60) {
			job = d.Service(spec)
		}
		if job.CanRoll() { // With no ready block, its rollout would wait for a timer.
			job.Ready = &schema.Ready{Command: []string{"true"}}
		}
		if d.Chance(70) {
			spec.Jobs[name] = job
		}
	}
	spec.Canonicalize()
	return spec
}

// churn cancels some jobs and submits others, so that the cluster is busy for the next change.
func (h *harness) churn(d dice.Dice, spec *schema.Spec) {
	live := must(h.LiveJobs(h.t.Context()))(h.t)
	for range len(live) / 8 {
		must(h.Cancel(h.t.Context(), dice.Pick(d, live...).ID))(h.t)
	}
	for range 3 {
		must(h.trySubmit(api.Submission{Spec: d.Job(spec)}, api.Submission{Spec: d.Job(spec)}, api.Submission{Spec: d.Job(spec)}))(h.t)
	}
}

// applyAsPlanned compares a plan's impact with what the store shows the apply to have done.
func (h *harness) applyAsPlanned(spec *schema.Spec) api.Impact {
	request := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: spec}}
	plan, before := must(h.Plan(h.t.Context(), request.PlanRequest))(h.t), h.stored()
	request.Approve(plan)
	if len(request.MayEvict) > 0 {
		fewer := request
		fewer.MayEvict = request.MayEvict[1:]
		expectRefusal(h.t, errorOf(h.Apply(h.t.Context(), fewer)), api.WouldEvict, request.MayEvict[0].String())
	}
	if index := slices.IndexFunc(plan.Impact.Stops, func(stop api.JobImpact) bool { return stop.NeedsApproval }); index >= 0 {
		unattended := request
		unattended.MayStop = nil
		expectRefusal(h.t, errorOf(h.Apply(h.t.Context(), unattended)), api.WouldEvict, plan.Impact.Stops[index].ID.String())
	}
	must(h.Apply(h.t.Context(), request))(h.t)

	after := h.stored()
	expectAsPromised(h.t, deeds(before.Jobs, after.Jobs), plan.Impact)
	expect(h.t, invariant.Check(after.Snapshot(), invariant.Scope{Settled: true}), nil)
	again := must(h.Plan(h.t.Context(), request.PlanRequest))(h.t)
	expect(h.t, len(again.ResourceChanges)+len(promises(again.Impact)), 0)
	return plan.Impact
}

// expectAsPromised leaves what a timer puts off to the planner's own property test, which has a clock.
// An entry can be due in part, so of its nodes only some need show the eviction or stop.
func expectAsPromised(t *testing.T, done map[string]bool, impact api.Impact) {
	t.Helper()
	promised := promises(impact)
	for text := range done {
		if !promised[text] {
			t.Errorf("the plan did not name: %s", text)
		}
	}
	for text := range promises(api.Impact{Starts: impact.Starts}) {
		if !done[text] {
			t.Errorf("the apply did not %s", text)
		}
	}
	for verb, entries := range map[string][]api.JobImpact{"evict": impact.Evictions, "stop": impact.Stops} {
		for _, entry := range entries {
			isDone := slices.ContainsFunc(entry.Nodes, func(node schema.NodeName) bool { return done[fmt.Sprint(verb, " ", entry.Job, " on ", node)] })
			if isDue := entry.DueIn == 0 && len(entry.Nodes) > 0; isDone != isDue {
				t.Errorf("%s %+v: the apply did so: %t", verb, entry, isDone)
			}
		}
	}
}

// promises and deeds hold one text for each job and node, in one wording.
func promises(impact api.Impact) map[string]bool {
	texts := map[string]bool{}
	for verb, entries := range map[string][]api.JobImpact{"start": impact.Starts, "evict": impact.Evictions, "stop": impact.Stops} {
		for _, entry := range entries {
			for _, node := range entry.Nodes {
				texts[fmt.Sprint(verb, " ", entry.Job, " on ", node)] = true
			}
		}
	}
	return texts
}

func deeds(before, after []schema.Job) map[string]bool {
	attemptsOf := func(jobs []schema.Job) map[schema.AttemptID]schema.Attempt {
		attempts := map[schema.AttemptID]schema.Attempt{}
		for _, job := range jobs {
			for _, task := range job.Tasks {
				for _, attempt := range append(task.Earlier, task.Attempt) {
					attempts[schema.AttemptID{Job: job.ID, Task: task.Index, Number: attempt.Number}] = attempt
				}
			}
		}
		return attempts
	}
	texts, earlier := map[string]bool{}, attemptsOf(before)
	for id, attempt := range attemptsOf(after) {
		job := &after[slices.IndexFunc(after, func(job schema.Job) bool { return job.ID == id.Job })]
		note := func(verb string) { texts[fmt.Sprint(verb, " ", job.Label(), " on ", attempt.Node)] = true }
		if _, known := earlier[id]; !known && id.Number > 0 {
			note("start")
		}
		switch {
		case attempt.Stop == nil || earlier[id].Stop != nil:
		case attempt.Stop.Cause == schema.StopEvicted:
			note("evict")
		default:
			note("stop")
		}
	}
	return texts
}
