package reconcile

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// busy has the spec applied on a node of 16 GPUs. Its declared jobs, and then the submitted
// ones, arrived and were scheduled one by one, two hours ago.
func busy(t *testing.T, members string, submissions ...string) Live {
	t.Helper()
	live := cluster(t, members, gpuNode("n1", 16))
	then, s := noon.Add(-2*time.Hour), scheduler.New(live.Snapshot)
	s.Schedule(then)
	for index, arguments := range submissions {
		var spec schema.JobSpec
		if err := json.Unmarshal([]byte(`{"command": ["a"], `+arguments+`}`), &spec); err != nil {
			t.Fatal(err)
		}
		s.Submit(schema.Job{ID: schema.JobID(100 + index), Spec: new(s.Spec().CanonicalJob(spec)), SubmittedAt: then})
		s.Schedule(then)
	}
	live.Snapshot = s.Snapshot()
	return live
}

func gpusIn(queue string, count int) string {
	return fmt.Sprintf(`"queue": %q, "resources": {"gpu": %d}`, queue, count)
}

func impactLines(plan api.Plan) (lines []string) {
	add := func(verb string, entries []api.JobImpact) {
		for _, entry := range entries {
			line := fmt.Sprintf("%s %s (%s) %d %v %gh %s", verb, entry.Job, entry.Queue, entry.Tasks, entry.Nodes, entry.GPUHoursLost, entry.Message)
			if entry.DueIn > 0 {
				line = fmt.Sprintf("in %s: %s", entry.DueIn, line)
			}
			if entry.NeedsApproval {
				line += " (approve)"
			}
			lines = append(lines, line)
		}
	}
	add("start", plan.Impact.Starts)
	add("evict", plan.Impact.Evictions)
	add("stop", plan.Impact.Stops)
	add("strand", plan.Impact.Stranded)
	for _, violation := range plan.Impact.Violations {
		lines = append(lines, violation.Address+" "+violation.Message)
	}
	for _, move := range plan.Impact.Moves {
		lines = append(lines, fmt.Sprint("move ", move.From, " ", move.To, " ", move.Jobs))
	}
	return lines
}

func TestImpact(t *testing.T) {
	const two, limited = `"queues": {"a": {}, "b": {}}`, `"queues": {"a": {"limit": {"gpu": 8}}, "b": {}}`
	const guaranteed = `"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`
	four := gpusIn("a", 4)
	declared := func(gpus, replicas int) string {
		return fmt.Sprintf(`"jobs": {"j": {"command": ["a"], "gang": false, "replicas": %d, "resources": {"gpu": %d}}}`, replicas, gpus)
	}
	for name, test := range map[string]struct {
		live    Live
		desired string
		want    []string
	}{
		"a guarantee is raised": {busy(t, two, four, four, gpusIn("a", 8), gpusIn("b", 8)), guaranteed, []string{
			"start 103 (b) 1 [n1] 0h ", "evict 102 (a) 1 [n1] 16h b takes back its guarantee for job 103"}},
		"a limit is lowered": {busy(t, two, four, four, four, four), limited, []string{"queue.a uses 16 gpu, 8 over its limit of 8"}},
		"and enforced": {busy(t, two, four, four, four, four), limited + `, "cluster": {"on_violation": "evict"}`, []string{
			"evict 102 (a) 1 [n1] 8h queue.a uses 16 gpu, 8 over its limit of 8", "evict 103 (a) 1 [n1] 8h queue.a uses 16 gpu, 8 over its limit of 8"}},
		"a victim that does not come back": {busy(t, two, gpusIn("a", 16)+`, "on_evict": "fail"`, gpusIn("b", 8)), guaranteed, []string{
			"start 101 (b) 1 [n1] 0h ", `evict 100 (a) 1 [n1] 32h b takes back its guarantee for job 101; it will not run again (on_evict = "fail")`}},
		"a job is stranded": {busy(t, two, gpusIn("b", 16), gpusIn("a", 12), gpusIn("a", 17)), limited, []string{
			"strand 101 (a) 1 [] 0h queue a: needs 12 gpu, above its limit of 8"}},
		"what would happen anyway": {busy(t, guaranteed, gpusIn("a", 16), gpusIn("b", 8)), guaranteed + `, "placements": {"p": {}}`, nil},
		"a job is removed": {busy(t, declared(16, 1), gpusIn("default", 1)), "", []string{
			"start 100 (default) 1 [n1] 0h ", "stop j (default) 1 [n1] 32h removed from the configuration (approve)"}},
		"an array shrinks": {busy(t, declared(1, 3)), declared(1, 1), []string{"stop j (default) 2 [n1] 4h replicas was lowered to 1"}},
		"a replacement never fits": {busy(t, declared(1, 1)), declared(32, 1), []string{
			"stop j (default) 1 [n1] 2h replaced by a new run",
			"strand j (default) 1 [] 0h even on idle nodes, a task needs 32 gpu, and no node has more than 16"}},
		"jobs move":         {busy(t, two, four, gpusIn("a", 16)), `"queues": {"c": {}}, "moved": [{"from": "a", "to": "c"}]`, []string{"move a c [100 101]"}},
		"a move that waits": {busy(t, two, four), guaranteed + `, "moved": [{"from": "a", "to": "b"}]`, nil},
	} {
		t.Run(name, func(t *testing.T) { expect(t, impactLines(plan(t, test.live, test.desired)), test.want) })
	}
}

func TestEvictionsCountWhileANodeTakesNoWork(t *testing.T) {
	const guaranteed = `"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`
	live := busy(t, `"queues": {"a": {}, "b": {}}`, gpusIn("a", 16), gpusIn("b", 8))
	live.Snapshot.Nodes[0].Unavailable = "its agent has not yet reported to this server"
	got := plan(t, live, guaranteed)
	expect(t, impactLines(got), []string{"evict 100 (a) 1 [n1] 32h b takes back its guarantee for job 101, once the nodes that take no work for now are back"})
	expectApprovalNeeded(t, live, guaranteed, "100")

	// What the node's return brings about anyway is not the change's doing.
	live.Snapshot.Spec = parse(t, guaranteed)
	expect(t, impactLines(plan(t, live, guaranteed+`, "placements": {"p": {}}`)), nil)
}

func TestPlanWarnsOfAnArgumentThatTheAgentIgnores(t *testing.T) {
	var got []string
	for _, warning := range plan(t, busy(t, oneJob("")), `"cluster": {"on_violation": "evict"}, `+oneJob(`, "on_lost": "freeze"`)).Warnings {
		got = append(got, warning.Message)
	}
	expect(t, got, []string{`it will wait, since it never fits: on_lost = "freeze" would be ignored on n1, whose agent must be upgraded`,
		`an older agent ignores an argument of 1 running job, which takes effect only at the next placement: j (on_lost = "freeze", on n1)`})
}

func TestPlanCountsFrozenTimeAndSilentNodes(t *testing.T) {
	limited := func(limit string) string { return oneJob(`, "time_limit": "` + limit + `"`) }
	live := busy(t, limited("9h"))
	live.Snapshot.Nodes[0].Silent = true
	expect(t, impactLines(plan(t, live, limited("90m"))), []string{"stop j (default) 1 [n1] 0h ran for its time limit of 1h30m"})
	live.Snapshot.Jobs[0].Tasks[0].Attempt.Frozen = schema.Duration(time.Hour)
	expect(t, impactLines(plan(t, live, limited("90m"))), []string{"in 30m: stop j (default) 1 [n1] 0h it reaches its new time limit of 1h30m"})
}

func TestApplyEvictsOnlyWhatIsAllowed(t *testing.T) {
	live := busy(t, `"queues": {"a": {}, "b": {}}`, gpusIn("a", 8), gpusIn("a", 8), gpusIn("b", 16))
	desired := api.PlanRequest{Spec: parse(t, `"queues": {"a": {}, "b": {"guarantee": {"gpu": 16}}}`)}
	for _, test := range []struct {
		named   []schema.JobID
		most    int
		refused bool
	}{{nil, 0, true}, {nil, 1, true}, {nil, 2, false}, {[]schema.JobID{100}, 0, true}, {[]schema.JobID{100}, 1, false}, {[]schema.JobID{100, 101, 7}, 0, false}} {
		_, err := resolveApply(live, api.ApplyRequest{PlanRequest: desired, MayEvict: test.named, MaxEvictions: test.most})
		if refusal, refused := errors.AsType[*api.Error](err); refused != test.refused || refused && refusal.Code != api.WouldEvict {
			t.Errorf("with %v and %d more: got %v", test.named, test.most, err)
		}
	}
}

func TestAPlanWarnsOfAReplacementThatMustWait(t *testing.T) {
	declared := func(arguments string) string { return oneJob(`, "resources": {"gpu": 16}` + arguments) }
	live := busy(t, declared(""), gpusIn("default", 8))
	expect(t, plan(t, live, declared(`, "workdir": "/w"`)).Warnings,
		[]api.Warning{{Address: "job.j", Message: "it is stopped at once, and its new run has to wait in line with the other jobs"}})
	expect(t, plan(t, live, declared(`, "workdir": "/w", "priority": 1`)).Warnings, []api.Warning{})
}
