package render

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func examplePlan() api.Plan {
	eight := schema.Amount{schema.CPU: schema.Whole, schema.GPU: 8 * schema.Whole}
	return api.Plan{
		Cluster: "lab", Basis: api.Basis{Version: 41},
		ResourceChanges: []api.ResourceChange{{Address: "queue.nlp", Change: api.Change{
			Actions: []api.Action{api.Update}, Arguments: []api.ArgumentChange{{Path: "guarantee.gpu", Before: "8", After: "16"}}}}},
		Impact: api.Impact{
			Starts: []api.JobImpact{{Job: "pretrain", Queue: "nlp", Tasks: 2, Resources: eight, Nodes: []schema.NodeName{"gpu-03", "gpu-04"}}},
			Evictions: []api.JobImpact{{Job: "sweep-7", ID: new(schema.JobID(7)), Queue: "adhoc", Tasks: 1, Resources: eight, Nodes: []schema.NodeName{"gpu-04"},
				RunningFor: schema.Duration(192 * time.Minute), GPUHoursLost: 25.6, Message: "nlp takes back its guarantee"}},
		},
		Drift: []api.Drift{{Address: "node.gpu-07", Message: "has 7 usable gpu, expected 8"}},
	}
}

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func expectParts(t *testing.T, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(got) {
			t.Errorf("nothing matches %s in\n%.5000s", pattern, got)
		}
	}
}

func TestPlanForPeople(t *testing.T) {
	expectText(t, Plan(examplePlan(), "https://lab.example:7640", console.Palette{}), `Cluster lab at https://lab.example:7640, version 41

  ~ queue.nlp
      ~ guarantee.gpu = 8 -> 16

Impact on jobs
  start  pretrain (nlp)   2 tasks, 8 gpu each, on gpu-03 and gpu-04
  evict  sweep-7 (adhoc)  8 gpu on gpu-04, running 3h12m: nlp takes back its guarantee

Drift
  node.gpu-07 has 7 usable gpu, expected 8

Plan: 0 to add, 1 to change, 0 to destroy. 1 job starts, 1 is evicted (25.6 GPU-hours lost).
`)
}

func TestPlanShowsEveryKindOfImpact(t *testing.T) {
	plan, core := examplePlan(), schema.Amount{schema.CPU: schema.Whole}
	plan.Impact = api.Impact{
		Stops: []api.JobImpact{{Job: "web", ID: new(schema.JobID(1)), Queue: "q", Tasks: 9, Resources: core, Nodes: []schema.NodeName{"a", "b", "c", "d", "e"}, Message: "removed"}},
		Stranded: []api.JobImpact{
			{Job: "web", ID: new(schema.JobID(2)), Queue: "q", Tasks: 1, Resources: core, Message: "too big"},
			{Job: "3", ID: new(schema.JobID(3)), Queue: "q", Tasks: 2, Message: "too big"}},
		Violations: []api.Violation{{Address: "queue.q", Message: "is 8 over"}},
		Moves:      []api.Move{{From: "old", To: "q", Jobs: []schema.JobID{4}}},
	}
	expectParts(t, Plan(plan, "here", console.Palette{}), regexp.QuoteMeta(`
  stop       web, job 1 (q)  9 tasks, 1 cpu each, on a, b, c and 2 more, running 0s: removed
  stranded   web, job 2 (q)  1 cpu, can never start: too big
  stranded   job 3 (q)       2 tasks, can never start: too big
  violation  queue.q         is 8 over
  move       queue.old       1 job to queue.q
`), `destroy. 1 job is stopped, 2 are stranded, 1 moves, 1 violation left.$`)
}

func TestLongListsKeepTheCostliestAndCountTheRest(t *testing.T) {
	plan := examplePlan()
	for index := range 100 {
		queue := schema.QueueName(fmt.Sprint("q", index%5))
		plan.Impact.Evictions = append(plan.Impact.Evictions, api.JobImpact{Job: fmt.Sprint("j", index), Queue: queue, Tasks: 1, GPUHoursLost: float64(index)})
		plan.Drift = append(plan.Drift, plan.Drift[0])
	}
	got := Plan(plan, "here", console.Palette{})
	expectParts(t, got, `^  start .*\n  evict  j99 `, `^  evict  81 more jobs +16 in q0, 16 in q1, 16 in q2 and 33 elsewhere; --json lists all$`,
		`^  and 81 more; --json lists all$`, `101 are evicted \(4975.6 GPU-hours lost\)`)
	if lines := strings.Count(got, "\n"); lines > 60 || plan.Impact.Evictions[0].Job != "sweep-7" {
		t.Errorf("it has %d lines, and the plan now starts with %s", lines, plan.Impact.Evictions[0].Job)
	}
}

func TestPlanAsMarkdown(t *testing.T) {
	expectText(t, PlanMarkdown(examplePlan(), "https://lab.example:7640"), strings.ReplaceAll(`### Plan: 0 to add, 1 to change, 0 to destroy. 1 job starts, 1 is evicted (25.6 GPU-hours lost).

Cluster 'lab' at 'https://lab.example:7640', version 41

**Impact on jobs**

'''diff
+ start  pretrain (nlp)   2 tasks, 8 gpu each, on gpu-03 and gpu-04
- evict  sweep-7 (adhoc)  8 gpu on gpu-04, running 3h12m: nlp takes back its guarantee
'''

**Changes**

'''diff
~ queue.nlp
~     guarantee.gpu = 8 -> 16
'''

**Drift**

'''diff
! node.gpu-07 has 7 usable gpu, expected 8
'''
`, "'", "`"))
}

// planOf has text wherever a plan can, in lists of some length.
func planOf(text string, length int) api.Plan {
	plan := api.Plan{Cluster: text}
	job := api.JobImpact{Job: text, Queue: schema.QueueName(text), Nodes: []schema.NodeName{schema.NodeName(text)}, Message: text}
	for range length {
		plan.ResourceChanges = append(plan.ResourceChanges, api.ResourceChange{Address: text,
			Change: api.Change{Reason: text, Arguments: []api.ArgumentChange{{Path: text, Before: text, After: text}}}})
		plan.Impact.Starts = append(plan.Impact.Starts, job)
		plan.Impact.Violations = append(plan.Impact.Violations, api.Violation{Address: text, Message: text})
		plan.Impact.Moves = append(plan.Impact.Moves, api.Move{From: job.Queue, To: job.Queue})
		plan.Drift = append(plan.Drift, api.Drift{Address: text, Message: text})
		plan.Warnings = append(plan.Warnings, api.Warning{Address: text, Message: text})
	}
	plan.Impact.Evictions, plan.Impact.Stops, plan.Impact.Stranded = plan.Impact.Starts, plan.Impact.Starts, plan.Impact.Starts
	return plan
}

func TestUsersTextStaysTextInAPlan(t *testing.T) {
	const text = "```\n````\r\x1b[2J\t<img src=x> @team [a](b) | `"
	if got := Plan(planOf(text, 1), text, console.Palette{}); strings.ContainsAny(got, "\r\x1b\t") || strings.Contains(got, "\n`") {
		t.Errorf("not escaped: %q", got)
	}
	got := PlanMarkdown(planOf(text, 1), text)
	outside := regexp.MustCompile("(?m)^`{5}diff\n([-+~!] .*\n)+`{5}$").ReplaceAllString(got, "BLOCK")
	outside = strings.ReplaceAll(outside, "````` "+console.Safe(text)+" `````", "SPAN")
	if strings.ContainsAny(outside, "`<@[|") || strings.ContainsAny(got, "\r\x1b\t") || strings.Count(outside, "BLOCK") != 4 {
		t.Errorf("outside code there is\n%s", outside)
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	for text, length := range map[string]int{"a": 5000, strings.Repeat("`", 1500): 40, strings.Repeat("😀", 1500): 40} {
		got := PlanMarkdown(planOf(text, length), text)
		if len(got) > markdownBytes || len(got) < markdownBytes*3/4 {
			t.Errorf("%.9s: it has %d bytes", text, len(got))
		}
		expectParts(t, got, `^\*\*Warnings\*\*\n\n.*diff\n! `, `^_\d+ more lines left out`, fmt.Sprintf(`%d are evicted`, length))
		if len(text) > 1 {
			expectParts(t, got, `… \(\d+ characters left out\)$`)
		}
	}
}
