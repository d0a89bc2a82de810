package yarn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

// held runs the real scheduler on 24 GPUs without a label and 8 labelled "fast". Each demand is
// "QUEUE USER [POOL]" and wants them all, one after the other. It returns how many each has in the end.
func held(t *testing.T, spec *schema.Spec, demands ...string) []int {
	t.Helper()
	fleet := "name,cpu,memory,gpu,label\nplain,24,24GiB,24,\n"
	if _, isLabelled := spec.NodePools["fast"]; isLabelled {
		fleet += "labelled,8,8GiB,8,fast\n"
	}
	nodes, err := table.ReadFleet("fleet", strings.NewReader(fleet))
	if err != nil {
		t.Fatal(err)
	}
	var jobs []simulate.Job
	for index, demand := range demands {
		words := append(strings.Fields(demand), "")
		job := schema.NewJobSpec()
		job.Queue, job.User, job.Pool = schema.QueueName(words[0]), schema.UserName(words[1]), schema.PoolName(words[2])
		job.Replicas, job.Gang, job.Resources = 24, false, schema.Amount{schema.CPU: schema.Whole, schema.Memory: 1 << 30, schema.GPU: schema.Whole}
		arrival := simulate.Job{Name: schema.JobName(fmt.Sprint(index)), Spec: job}
		if spec.Cluster.Preemption.Enabled {
			arrival.Submit = schema.Duration(index) * 1e12
		}
		jobs = append(jobs, arrival)
	}
	counts := make([]int, len(demands))
	_, err = simulate.Run(t.Context(), simulate.Options{Spec: spec, Nodes: nodes, Jobs: jobs, Event: func(event simulate.Event) error {
		counts[event.Job[0]-'0'] += map[simulate.EventKind]int{simulate.Start: 1, simulate.Evict: -1}[event.Kind]
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return counts
}

func TestTheSchedulerGivesYARNsShares(t *testing.T) {
	const tree = `
		root.queues=a,b,c
		root.a.capacity=50
		root.a.maximum-capacity=75
		root.a.queues=x,y
		root.a.x.capacity=50
		root.a.y.capacity=50
		root.a.y.maximum-capacity=50
		root.b.capacity=37.5
		root.c.capacity=12.5
		`
	const preemption = `
		yarn.resourcemanager.scheduler.monitor.enable=true
		yarn.nodemanager.resource.memory-mb=24576
		yarn.nodemanager.resource.cpu-vcores=24`
	labels := properties(`
		root.queues=p
		root.p.capacity=100
		root.p.accessible-node-labels.fast.capacity=100
		root.p.queues=a,b,c
		root.p.a.capacity=25
		root.p.a.accessible-node-labels.fast.capacity=75
		root.p.a.default-node-label-expression=fast
		root.p.b.capacity=25
		root.p.b.accessible-node-labels.fast.capacity=25
		root.p.b.accessible-node-labels.fast.maximum-capacity=50
		root.p.c.capacity=50
		root.p.c.accessible-node-labels=␣` + plain)
	fair := allocations(`
		<queue name="a"><weight>3</weight></queue>
		<queue name="b"/>
		<queue name="needy"><minResources>20480 mb, 0 vcores</minResources></queue>
		<queue name="p"><maxResources>75%</maxResources><queue name="x"><maxResources>25%</maxResources></queue><queue name="y"/></queue>`)
	for name, test := range map[string]struct {
		file    string
		demands []string
		want    []int
	}{
		"busy queues get their capacities":    {properties(tree + plain), []string{"x u", "y u", "b u", "c u"}, []int{6, 6, 9, 3}},
		"idle room goes by capacity":          {properties(tree + plain), []string{"b u", "c u"}, []int{18, 6}},
		"a maximum binds those below":         {properties(tree + plain), []string{"x u"}, []int{18}},
		"a maximum is of the parent's":        {properties(tree + plain), []string{"y u"}, []int{9}},
		"a user gets the capacity by default": {properties(tree), []string{"x u", "x v"}, []int{6, 6}},
		"or a multiple of it":                 {properties(tree + "root.a.x.user-limit-factor=2.5"), []string{"x u"}, []int{15}},
		"also of an amount":                   {properties("root.queues=a\nroot.a.capacity=[memory=8Gi,gpu=4]\nroot.a.user-limit-factor=1.5"), []string{"a u"}, []int{6}},
		"or of a third":                       {properties("root.queues=a,b\nroot.a.capacity=1w\nroot.b.capacity=2w"), []string{"a u"}, []int{8}},
		"the first job goes first":            {properties(tree + plain), []string{"b u", "b v"}, []int{24, 0}},
		"a capacity is taken back":            {properties(tree + plain + preemption), []string{"c u", "b u"}, []int{15, 9}},
		"unless preemption is disabled":       {properties(tree + "root.c.disable_preemption=true" + plain + preemption), []string{"c u", "b u"}, []int{24, 0}},
		"a label is divided on its own":       {labels, []string{"a u", "b u fast", "c u"}, []int{6, 2, 24}},
		"a label has its own maximum":         {labels, []string{"b u fast"}, []int{4}},
		"a label needs access":                {labels, []string{"c u fast"}, []int{0}},
		"fair weights":                        {fair, []string{"a u", "b u"}, []int{18, 6}},
		"fair minimums go first":              {fair, []string{"a u", "needy u"}, []int{4, 20}},
		"fair percentages are of the cluster": {fair, []string{"x u", "y u"}, []int{6, 12}},
	} {
		t.Run(name, func(t *testing.T) {
			imported := mustImport(t, test.file)
			if difference := cmp.Diff(test.want, held(t, imported.spec, test.demands...)); difference != "" {
				t.Errorf("(-want +got)\n%s\n%s", difference, imported.source)
			}
		})
	}
}
