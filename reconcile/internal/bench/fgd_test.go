//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// This is the baseline, a short version of FGD (Weng et al., USENIX ATC 2023): a task goes where
// the idle GPU that the common shapes could not use grows least. It knows the workload in advance.

// typicalPercent is the part of the jobs whose shapes it weighs.
const typicalPercent = 95

type fgdShape struct {
	cpu, memory, gpu schema.Quantity
	jobs             int64
	// admits and best are by node. A best is worked out anew after its node has changed.
	admits []bool
	best   []*fgdMove
}

type fgdNode struct {
	cpu, memory schema.Quantity
	// gpus is what is idle of each, in ascending order.
	gpus []schema.Quantity
}

// fgdMove is a task on a node, and how much that makes its waste grow.
type fgdMove struct {
	fits   bool
	after  fgdNode
	growth int64
}

// isBetter settles a tie for the fuller node.
func (m *fgdMove) isBetter(other *fgdMove) bool {
	return cmp.Or(cmp.Compare(m.growth, other.growth), cmp.Compare(sum(m.after.gpus), sum(other.after.gpus)), cmp.Compare(m.after.cpu, other.after.cpu)) < 0
}

func sum(gpus []schema.Quantity) (total schema.Quantity) {
	for _, idle := range gpus {
		total += idle
	}
	return total
}

// packByFGD returns the fraction of GPU capacity that is allocated in the end.
func packByFGD(w workload) float64 {
	var capacity, allocated schema.Quantity
	nodes := make([]fgdNode, len(w.nodes))
	for index, node := range w.nodes {
		nodes[index] = fgdNode{node.Resources[schema.CPU], node.Resources[schema.Memory], slices.Repeat([]schema.Quantity{schema.Whole}, len(node.Devices))}
		capacity += schema.Whole * schema.Quantity(len(node.Devices))
	}
	jobs, shapes := fgdShapes(w)
	typical := commonest(shapes, int64(len(jobs))*typicalPercent/100)
	for _, shape := range jobs {
		chosen := -1
		for index, node := range nodes {
			if shape.best[index] == nil {
				shape.best[index] = node.bestMove(index, shape, typical)
			}
			if move := shape.best[index]; move.fits && (chosen < 0 || move.isBetter(shape.best[chosen])) {
				chosen = index
			}
		}
		if chosen >= 0 {
			nodes[chosen], allocated = shape.best[chosen].after, allocated+shape.gpu
			for _, other := range shapes {
				other.best[chosen] = nil
			}
		}
	}
	return float64(allocated) / float64(capacity)
}

func fgdShapes(w workload) (jobs, distinct []*fgdShape) {
	known := map[string]*fgdShape{}
	for _, job := range w.arriving {
		need, require := w.spec.Cluster.Charge(job.Spec.Resources), schema.Condition{Operator: schema.And}
		for _, rule := range job.Spec.Constraints {
			require.Terms = append(require.Terms, *rule.Require)
		}
		key := fmt.Sprint(need, require)
		if known[key] == nil {
			shape := &fgdShape{cpu: need[schema.CPU], memory: need[schema.Memory], gpu: need[schema.GPU], best: make([]*fgdMove, len(w.nodes))}
			for _, node := range w.nodes {
				shape.admits = append(shape.admits, require.Holds(node.Attributes))
			}
			known[key], distinct = shape, append(distinct, shape)
		}
		known[key].jobs++
		jobs = append(jobs, known[key])
	}
	return jobs, distinct
}

func commonest(shapes []*fgdShape, jobs int64) (chosen []*fgdShape) {
	for _, shape := range slices.SortedStableFunc(slices.Values(shapes), func(a, b *fgdShape) int { return cmp.Compare(b.jobs, a.jobs) }) {
		if jobs > 0 {
			chosen, jobs = append(chosen, shape), jobs-shape.jobs
		}
	}
	return chosen
}

// usable returns the GPUs that are idle enough for a shape, or false if it does not fit.
func (n fgdNode) usable(index int, shape *fgdShape) ([]schema.Quantity, bool) {
	first, _ := slices.BinarySearch(n.gpus, min(shape.gpu, schema.Whole))
	count := (shape.gpu + schema.Whole - 1) / schema.Whole
	return n.gpus[first:], shape.admits[index] && shape.cpu <= n.cpu && shape.memory <= n.memory && int(count) <= len(n.gpus)-first
}

func (n fgdNode) bestMove(index int, shape *fgdShape, typical []*fgdShape) *fgdMove {
	best := new(fgdMove)
	usable, fits := n.usable(index, shape)
	if !fits {
		return best
	}
	before := n.waste(index, typical)
	for first := len(n.gpus) - len(usable); !best.fits || first < len(n.gpus) && shape.gpu%schema.Whole != 0 && n.gpus[first-1] < schema.Whole; first++ {
		after := fgdNode{n.cpu - shape.cpu, n.memory - shape.memory, slices.Clone(n.gpus)}
		for at, left := first, shape.gpu; left > 0; at, left = at+1, left-schema.Whole {
			after.gpus[at] -= min(left, schema.Whole)
		}
		slices.Sort(after.gpus)
		if growth := after.waste(index, typical) - before; !best.fits || growth < best.growth {
			*best = fgdMove{true, after, growth}
		}
	}
	return best
}

// waste weighs the idle GPU capacity that each typical shape could not use.
func (n fgdNode) waste(index int, typical []*fgdShape) (waste int64) {
	for _, shape := range typical {
		wasted := n.gpus
		if usable, fits := n.usable(index, shape); fits && shape.gpu > 0 {
			wasted = n.gpus[:len(n.gpus)-len(usable)]
		}
		waste += shape.jobs * int64(sum(wasted))
	}
	return waste
}
