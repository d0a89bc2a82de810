package reconcile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// withDefaults has one job, and either the old or the new value of each default that it can inherit.
func withDefaults(isNew bool, arguments string) string {
	pick := func(old, later string) string { return map[bool]string{false: old, true: later}[isNew] }
	return fmt.Sprintf(`"cluster": {"default_queue": %q, "default_request": {"cpu": %s}, "preemption": {"grace": %q}},
		"node_pools": {"a": {"hosts": ["n1"]}, "b": {}},
		"queues": {"top": {"default_pool": %q, "default_time_limit": %q}, "x": {"parent": "top"}, "y": {"parent": "top"}}, `,
		pick("x", "y"), pick("1", "2"), pick("30s", "1m"), pick("a", "b"), pick("4h", "10m")) + oneJob(arguments)
}

const writtenOut = `, "queue": "x", "pool": "a", "time_limit": "4h", "grace": "30s", "resources": {"cpu": 1}`

// jobOutline is the outline of the one job.
func jobOutline(plan api.Plan) []string {
	for _, resource := range plan.ResourceChanges {
		if resource.Type == schema.JobBlock {
			return outline(api.Plan{ResourceChanges: []api.ResourceChange{resource}})
		}
	}
	return nil
}

func TestWritingOutADefaultIsNoChange(t *testing.T) {
	const below = `"node_pools": {"a": {}}, "queues": {"top": {"default_pool": "a", "default_time_limit": "1h"}, "q": {"parent": "top"%s}}`
	for name, pair := range map[string][2]string{
		"a job's":             {withDefaults(false, ""), withDefaults(false, writtenOut)},
		"the implicit queue":  {oneJob(""), oneJob(`, "queue": "default"`)},
		"max_parallel":        {oneJob(`, "gang": false, "replicas": 3`), oneJob(`, "gang": false, "replicas": 3, "max_parallel": 3`)},
		"enforced memory":     {`"cluster": {"enforce_default_request": true}, ` + oneJob(""), `"cluster": {"enforce_default_request": true}, ` + oneJob(`, "resources": {"memory": 67108864}`)},
		"default_per_gpu":     {`"cluster": {"default_per_gpu": {"cpu": 4}}, ` + oneJob(`, "resources": {"gpu": 2}`), `"cluster": {"default_per_gpu": {"cpu": 4}}, ` + oneJob(`, "resources": {"gpu": 2, "cpu": 8}`)},
		"the only queue":      {`"queues": {"q": {}}`, `"cluster": {"default_queue": "q"}, "queues": {"q": {}}`},
		"a queue's own limit": {`"queues": {"q": {"max_time_limit": "1h"}}`, `"queues": {"q": {"max_time_limit": "1h", "default_time_limit": "1h"}}`},
		"a parent's":          {fmt.Sprintf(below, ""), fmt.Sprintf(below, `, "default_pool": "a", "default_time_limit": "1h"`)},
		"a node's":            {`"nodes": {"n": {}}`, `"nodes": {"n": {"drain": false, "reserved": {"cpu": 0}, "expect": {"gpu": 0}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, outline(plan(t, cluster(t, pair[0]), pair[1])), nil)
			expect(t, outline(plan(t, cluster(t, pair[1]), pair[0])), nil)
			if reflect.DeepEqual(parse(t, pair[0]), parse(t, pair[1])) {
				t.Error("what was written is dropped")
			}
			expectExportIsExact(t, parse(t, pair[0]))
			expectExportIsExact(t, parse(t, pair[1]))
		})
	}
}

func TestAValueThatOverridesAnotherBlockIsAChange(t *testing.T) {
	const drained = `"node_pools": {"p": {"drain": true, "reserved": {"cpu": 1}}}, "nodes": {"n": {%s}}`
	expect(t, outline(plan(t, cluster(t, fmt.Sprintf(drained, "")), fmt.Sprintf(drained, `"drain": false, "reserved": {"cpu": 0}`))),
		[]string{"[update] node.n", "reserved.cpu:  -> 0", "drain:  -> false"})
	const capped = `"queues": {"top": {"default_time_limit": "1h"}, "q": {"parent": "top", "max_time_limit": "2h"%s}}`
	expect(t, outline(plan(t, cluster(t, fmt.Sprintf(capped, "")), fmt.Sprintf(capped, `, "default_time_limit": "2h"`))),
		[]string{"[update] queue.q", `default_time_limit:  -> "2h"`})
}

func TestANewDefaultShowsOnTheJobsThatInheritIt(t *testing.T) {
	want := []string{
		"[update] job.j it inherits the change to queue, resources, pool, time_limit, grace",
		`queue: "x" -> "y"`, "resources.cpu: 1 -> 2", `pool: "a" -> "b"`, `time_limit: "4h" -> "10m"`, `grace: "30s" -> "1m"`,
	}
	// An empty plan stores nothing, so the cluster may still have the arguments that were deleted.
	for _, stored := range []string{"", writtenOut} {
		live := cluster(t, withDefaults(false, stored))
		expect(t, jobOutline(plan(t, live, withDefaults(true, ""))), want)
		actions := resolved(t, live, withDefaults(true, ""))
		expect(t, len(actions.Edited)+len(actions.Cancel)+len(actions.Start), 0)
		expect(t, actions.Update[1].Queue, "y")
	}
}

func resolved(t *testing.T, live Live, desired string) Actions {
	t.Helper()
	actions, err := resolveApply(live, api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, desired)}})
	if err != nil {
		t.Fatal(err)
	}
	return actions
}

func TestWhatWasWrittenOutlastsANewDefault(t *testing.T) {
	// The cluster may not have the arguments yet: writing them out gave an empty plan.
	live := cluster(t, withDefaults(false, ""))
	expect(t, jobOutline(plan(t, live, withDefaults(true, writtenOut))), nil)
	actions := resolved(t, live, withDefaults(true, writtenOut))
	expect(t, actions.Update[1], parse(t, withDefaults(true, writtenOut)).Jobs["j"])
	expect(t, len(actions.Edited), 0)
}

func TestMemoryAtItsDefaultBecomesALimitInPlace(t *testing.T) {
	bare, named := oneJob(""), oneJob(`, "resources": {"memory": 67108864}`)
	expect(t, outline(plan(t, cluster(t, bare), named)), []string{"[update] job.j", `resources.memory:  -> "64MiB"`})
	expect(t, fate(t, cluster(t, named), bare), "in place")
}

func TestMaxParallelStandsWhenAnArrayGrows(t *testing.T) {
	live := cluster(t, oneJob(`, "gang": false, "replicas": 3, "max_parallel": 3`))
	desired := oneJob(`, "gang": false, "replicas": 5, "max_parallel": 3`)
	expect(t, outline(plan(t, live, desired)), []string{"[update] job.j", "replicas: 3 -> 5"})
	expect(t, resolved(t, live, desired).Update[1].MaxParallel, 3)
}

func TestALimitThatIsWrittenOutCutsNoTaskShort(t *testing.T) {
	live := cluster(t, withDefaults(true, ""), gpuNode("n2", 0))
	// The task began under an earlier default of 4 hours, which it keeps.
	attempt := schema.Attempt{Number: 1, PlacedAt: noon.Add(-time.Hour), TimeLimit: schema.Duration(4 * time.Hour), Allocation: schema.Allocation{Node: "n2"}}
	live.Snapshot.Jobs[0].Tasks = []schema.Task{{State: schema.TaskRunning, Attempt: attempt}}
	described := func(arguments string) string {
		return strings.Replace(withDefaults(true, arguments), `"b": {}`, `"b": {"description": "d"}`, 1)
	}
	expect(t, len(plan(t, live, described(`, "time_limit": "10m"`)).Impact.Stops), 0)
	expect(t, len(plan(t, live, described(`, "time_limit": "11m"`)).Impact.Stops), 1)
}
