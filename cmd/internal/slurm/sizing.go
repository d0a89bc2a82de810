package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// nodeClass is the nodes that have one capacity.
type nodeClass struct {
	capacity schema.Amount
	names    []schema.NodeName
}

// suitableClasses returns the nodes that the job could run on, with the most numerous first.
func (r *request) suitableClasses() (classes []nodeClass, count int, _ error) {
	nodes, err := r.nodes()
	for _, node := range nodes {
		isOfType := len(r.spec.GPUTypes) == 0 || node.GPUType == r.spec.GPUTypes[0]
		if !isOfType || !joined(schema.And, r.suitable).Holds(node.Attributes) {
			continue
		}
		capacity := schema.Amount{schema.CPU: node.Capacity[schema.CPU], schema.Memory: node.Capacity[schema.Memory], schema.GPU: node.Capacity[schema.GPU]}
		// Like machines differ by a few MiB, of which a job can do without all.
		at := slices.IndexFunc(classes, func(class nodeClass) bool {
			return class.capacity[schema.CPU] == capacity[schema.CPU] && class.capacity[schema.GPU] == capacity[schema.GPU] &&
				math.Abs(float64(class.capacity[schema.Memory]-capacity[schema.Memory])) <= float64(capacity[schema.Memory])/50
		})
		if at < 0 {
			at, classes = len(classes), append(classes, nodeClass{capacity: capacity})
		}
		classes[at].capacity[schema.Memory] = min(classes[at].capacity[schema.Memory], capacity[schema.Memory])
		classes[at].names = append(classes[at].names, node.Name)
		count++
	}
	// A job with no GPU goes where it keeps the fewest from others.
	hasGPUs := r.layout.perNode(1)[schema.GPU] > 0
	slices.SortStableFunc(classes, func(a, b nodeClass) int {
		if !hasGPUs && a.capacity[schema.GPU] != b.capacity[schema.GPU] {
			return cmp.Compare(a.capacity[schema.GPU], b.capacity[schema.GPU])
		}
		return cmp.Compare(len(b.names), len(a.names))
	})
	return classes, count, err
}

// sized returns the job with some room, and with more that it requires of its nodes.
func (r *request) sized(size sizing, more ...schema.Condition) schema.JobSpec {
	spec := r.spec
	spec.Resources = maps.Clone(size.resources)
	maps.DeleteFunc(spec.Resources, func(_ schema.Resource, quantity schema.Quantity) bool { return quantity == 0 })
	if size.nodes > 1 {
		spec.Nodes, spec.Launcher = size.nodes, true
	}
	for _, condition := range slices.Concat(r.suitable, more) {
		spec.Constraints = append(slices.Clip(spec.Constraints), schema.Placement{Require: &condition})
	}
	return spec
}

// size gives the job its nodes and resources. Where those depend on the nodes' size, it takes the
// first kind of node that the job's queue can use.
func (r *request) size(ctx context.Context, cluster *client.Client) error {
	if l := r.layout; l.tasksPerNode > 0 && l.nodes > 0 && l.tasks > l.tasksPerNode*l.nodes {
		return fmt.Errorf("%d tasks do not fit on %d nodes with --ntasks-per-node=%d", l.tasks, l.nodes, l.tasksPerNode)
	}
	if nodes := r.layout.fixedNodes(); !r.layout.dependsOnNodes() {
		r.spec = r.sized(sizing{nodes, r.layout.perNode(nodes)})
		return nil
	}
	classes, count, err := r.suitableClasses()
	if err != nil {
		return err
	}
	var choices []schema.JobSpec
	for _, class := range classes {
		size, doesFit := r.layout.sizeFor(class.capacity, count)
		switch {
		case !doesFit:
		case len(classes) > 1 && (r.layout.isExclusive || r.layout.wantsAllMemory): // On a larger node, that would not be all.
			choices = append(choices, r.sized(size, oneOf(schema.NameAttribute, class.names...)))
		default:
			choices = append(choices, r.sized(size))
		}
	}
	if len(choices) == 0 {
		return errNoSuchNodes
	}
	slices.SortStableFunc(choices, func(a, b schema.JobSpec) int { return cmp.Compare(a.Nodes, b.Nodes) })
	r.spec = choices[0]
	if len(choices) == 1 {
		return nil
	}
	for _, choice := range choices {
		if preview, err := tryAtOnce(ctx, cluster, choice); err == nil && preview.Reason != schema.ReasonNeverFits {
			r.spec = choice
			break
		}
	}
	return nil
}

// tryAtOnce previews a job as if nothing held it back but room.
func tryAtOnce(ctx context.Context, cluster *client.Client, spec schema.JobSpec) (api.Preview, error) {
	spec = withNoDependency(spec)
	spec.Paused, spec.Begin = false, 0
	previews, err := cluster.DryRun(ctx, api.DryRunRequest{Jobs: []api.Submission{{Spec: spec}}})
	if err != nil {
		return api.Preview{}, err
	}
	return previews[0], nil
}

// couldEverRun reports whether the cluster has enough nodes of the job's size, if those that are down are counted.
func (r *request) couldEverRun() bool {
	classes, _, err := r.suitableClasses()
	count := 0
	for _, class := range classes {
		if fits(r.spec.Resources, class.capacity) {
			count += len(class.names)
		}
	}
	return err != nil || count >= max(r.spec.Nodes, 1)
}

// slots returns the number of tasks that the job names, or else has the CPUs for. mpirun starts that many ranks.
func (r *request) slots() int {
	nodes := max(r.spec.Nodes, 1)
	tasks, isGiven := r.layout.tasksOn(nodes)
	if isGiven || !r.layout.isExclusive {
		return tasks
	}
	return nodes * int(r.spec.Resources[schema.CPU]/schema.Whole) / cmp.Or(r.layout.cpusPerTask, 1)
}
