package makeroom

import (
	"cmp"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/packing"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// option is what one more task on a node would cost, or a lower bound on that.
type option struct {
	heap.Slot
	node    *cluster.Node
	victims []*Victim
	cost    cost
	// packing tells apart the nodes on which nothing must go.
	packing packing.Cost
}

// cost is first the rank of the last victim to go, then the size of them all, and then the
// preferences that are not met.
type cost struct {
	last   Rank
	size   float64
	misses int
}

// noVictim is below every rank.
var noVictim = Rank{math.MinInt64}

func (c *cost) compare(other *cost) int {
	return cmp.Or(slices.Compare(c.last[:], other.last[:]), cmp.Compare(c.size, other.size), cmp.Compare(c.misses, other.misses))
}

// Before implements heap.Item.
func (o *option) Before(other *option) bool {
	return cmp.Or(o.cost.compare(&other.cost), o.packing.Compare(&other.packing), cluster.CompareNodes(o.node, other.node)) < 0
}

// TotalNeed adds up what some victims hold.
func TotalNeed(axes vector.Axes, victims []*Victim) vector.Vector {
	need := axes.Zero()
	for _, v := range victims {
		need.Add(v.Need, 1)
	}
	return need
}

func (d *proposal) costOf(victims []*Victim) cost {
	if len(victims) == 0 {
		return cost{last: noVictim}
	}
	return cost{last: slices.MaxFunc(victims, compareVictims).Rank, size: d.job.Partition.Tree.Share(TotalNeed(d.cluster.Axes, victims))}
}

// evaluate works out an option's victims and cost, and reports whether a task fits on its node at all.
func (d *part) evaluate(result *option) bool {
	n, class := result.node, d.role.Class
	victims, fits := d.vacate(n)
	if fits {
		result.victims = victims
		result.cost = d.costOf(victims)
		result.cost.misses = class.AnswerOf(n).Misses
		result.packing = packing.Cost{}
	}
	if fits && len(victims) == 0 {
		_, room := d.view(n)
		result.packing = d.cluster.Mix.Cost(&class.Request, new(d.cluster.Mix.Site(n.Machine, n.MixFilters, room)))
	}
	d.putBack(victims...)
	return fits
}

// vacate removes a node's victims until a task fits, and then puts back each one that need not go.
// It returns those that are gone, also if the task does not fit.
func (d *part) vacate(n *cluster.Node) (gone []*Victim, fits bool) {
	if d.fitsOn(n) {
		return nil, true
	}
	gone, fits = d.removeInOrder(n, d.victimsOn(n), nil)
	if !fits && len(gone) > 0 && slices.ContainsFunc(d.victimsOn(n), func(v *Victim) bool { return !v.IsGone && !d.allows(v) }) {
		d.putBack(gone...)
		gone, fits = d.removeMost(n)
	}
	for index := len(gone) - 2; fits && index >= 0; index-- {
		d.putBack(gone[index])
		if d.fitsOn(n) {
			gone = slices.Delete(gone, index, index+1)
		} else {
			d.remove(gone[index])
		}
	}
	return gone, fits
}

// removeInOrder removes victims until a task fits. It passes over one whose going would
// keep the last of its queue, if that has one, from going.
func (d *part) removeInOrder(n *cluster.Node, victims []*Victim, last map[*cluster.Queue]*Victim) (gone []*Victim, fits bool) {
	for _, v := range victims {
		if v.IsGone || !d.allows(v) || !d.relieves(v, n) {
			continue
		}
		d.remove(v)
		if final := last[v.Job.Queue]; final != nil && final != v && !d.allows(final) {
			d.putBack(v)
			continue
		}
		gone = append(gone, v)
		if d.fitsOn(n) {
			return gone, true
		}
	}
	return gone, false
}

// removeMost takes as much as each queue can be asked for, whatever the ranks. A queue gives
// only while it is above its guarantee, so its largest victim must be its last.
func (d *part) removeMost(n *cluster.Node) (gone []*Victim, fits bool) {
	tree, bySize := d.job.Partition.Tree, slices.Clone(d.victimsOn(n))
	slices.SortStableFunc(bySize, func(a, b *Victim) int { return cmp.Compare(tree.Share(b.Need), tree.Share(a.Need)) })
	var others, largest []*Victim
	last := map[*cluster.Queue]*Victim{}
	for _, v := range bySize {
		if !v.IsGone && last[v.Job.Queue] == nil && d.allows(v) {
			largest = append(largest, v)
			last[v.Job.Queue] = v
		} else {
			others = append(others, v)
		}
	}
	return d.removeInOrder(n, append(others, largest...), last)
}

// relieves reports whether a victim has something that a task lacks on a node. Removing one
// that does not would use up what its queue can be asked to give back.
func (d *part) relieves(v *Victim, n *cluster.Node) bool {
	if v.Job.Neighbour != nil && d.terms.RemovesNeighbours() {
		objection, objects := policy.Objection(d.cluster, d.role, n, vector.Later)
		if objects && objection.Crowded && (objection.Of == v.Job.ID || slices.Contains(v.Job.Spec.Tags, objection.Rule.Tag)) {
			return true
		}
	}
	load, room := d.view(n)
	return slices.ContainsFunc(v.Attempts, func(a *cluster.Attempt) bool {
		return a.Node == n && n.Relieves(a.Grant, &d.role.Class.Request, load, &room)
	})
}
