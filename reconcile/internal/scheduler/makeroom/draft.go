package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// draft is a plan in the making. Its trial counts the tasks that are placed, and not the victims that are gone.
type draft struct {
	cluster *cluster.Cluster
	job     *cluster.Job
	terms   Terms
	binding map[*cluster.Reservation]bool
	trial   *cluster.Trial
	// onNode caches the possible victims on each node, in the order in which they go.
	onNode  map[*cluster.Node][]*Victim
	victims map[victimKey]*Victim
	// chosen and placed are the plan so far.
	chosen []*Victim
	placed []*cluster.Occupant
}

type victimKey struct {
	job  *cluster.Job
	task int
}

func (d *draft) planIn(known *bounds, domain policy.Domain) *Plan {
	defer d.reset()
	if !d.placeAll(known, domain) || !d.meetLimits() {
		return nil
	}
	d.spare()
	if !d.addMasterPort() {
		return nil
	}
	found := &Plan{Victims: slices.Clone(d.chosen), cost: d.costOf(d.chosen)}
	for _, task := range d.placed {
		found.Spots = append(found.Spots, task.Spot)
		found.cost.misses += d.job.Class.AnswerOf(task.Node).Misses
		d.trial.Remove(task)
	}
	// Rules about neighbours must also hold in the order in which the tasks have ended up.
	if !place.FitsLater(d.cluster, d.job, found.Spots) {
		return nil
	}
	return found
}

func (d *draft) reset() {
	d.trial.Rollback()
	for _, v := range d.chosen {
		v.IsGone = false
	}
	d.chosen, d.placed = nil, nil
}

func (d *draft) remove(v *Victim) {
	v.IsGone = true
	for _, a := range v.Attempts {
		d.trial.Remove(&a.Occupant)
	}
}

func (d *draft) putBack(victims ...*Victim) {
	for _, v := range victims {
		v.IsGone = false
		for _, a := range v.Attempts {
			d.trial.Add(&a.Occupant)
		}
	}
}

func (d *draft) choose(v *Victim) {
	d.remove(v)
	d.chosen = append(d.chosen, v)
}

func (d *draft) allows(v *Victim) bool { return d.terms.Allows(v.Job, v.Need) }

// placeAll gives each task in turn the node where the least must go. A node waits under a
// cost that may be too low, and its true cost is worked out before it is taken.
func (d *draft) placeAll(known *bounds, domain policy.Domain) bool {
	class, unseen := d.job.Class, known.domains[domain]
	options, evaluated := map[*cluster.Node]*option{}, heap.Heap[*option]{}
	evaluate := func(n *cluster.Node) *option {
		if options[n] == nil {
			options[n] = &option{node: n}
		}
		if d.evaluate(options[n]) {
			evaluated.Put(options[n])
		} else {
			evaluated.Remove(options[n])
		}
		return options[n]
	}
	for {
		if next := lowestBound(unseen); next != nil && (evaluated.Len() == 0 || next.Before(evaluated.Top())) {
			unseen.Remove(next)
			defer unseen.Put(next)
			evaluate(next.node)
			continue
		}
		if evaluated.Len() == 0 {
			return false
		}
		next := evaluate(evaluated.Top().node)
		if rival := lowestBound(unseen); !next.Queued() || evaluated.Top() != next || rival != nil && rival.Before(next) {
			continue
		}
		victims := next.victims
		for _, v := range victims {
			d.choose(v)
		}
		d.place(next.node)
		if len(d.placed) == class.Tasks {
			return true
		}
		// A gang that goes makes its other nodes cheaper.
		for _, v := range victims {
			for _, a := range v.Attempts {
				if policy.CouldUse(class, a.Node) && policy.DomainOf(class, a.Node, known.scopes) == domain {
					evaluate(a.Node)
				}
			}
		}
	}
}

// place adds a task to the plan, on a node that takes it.
func (d *draft) place(n *cluster.Node) {
	load, room := d.view(n)
	task := d.job.At(cluster.Spot{Node: n, Grant: n.Choose(&d.job.Class.Request, load, &room, n.ForeignPorts())})
	d.trial.Add(task)
	d.placed = append(d.placed, task)
}

// view returns what stays on a node under the plan so far, with the holds that bind the job.
func (d *draft) view(n *cluster.Node) (*machine.Load, machine.Room) {
	load := &n.Loads[vector.Later]
	for _, hold := range n.Holds {
		if d.binding[hold] {
			load = load.Clone()
			hold.AddTo(load, n)
		}
	}
	return load, n.Room(load)
}

// fitsOn reports whether one more task fits on a node under the plan so far.
func (d *draft) fitsOn(n *cluster.Node) bool {
	request := &d.job.Class.Request
	load, room := d.view(n)
	return room.Fits(request.Need) && (request.IsPlain() || n.Choose(request, load, &room, n.ForeignPorts()) != nil) &&
		policy.NeighboursAllow(d.cluster, d.job, n, vector.Later)
}

// victimsOn returns what may go from a node, in order.
func (d *draft) victimsOn(n *cluster.Node) []*Victim {
	if list, isCached := d.onNode[n]; isCached {
		return list
	}
	var list []*Victim
	for _, a := range n.Attempts {
		if a.Job == d.job || a.IsStopping {
			continue
		}
		if rank, mayGo := d.terms.Rank(a); mayGo {
			list = append(list, d.victimOf(a, rank))
		}
	}
	slices.SortFunc(list, compareVictims)
	d.onNode[n] = slices.Compact(list)
	return d.onNode[n]
}

func (d *draft) victimOf(a *cluster.Attempt, rank Rank) *Victim {
	key := victimKey{a.Job, a.Index}
	if a.IsInGang() {
		key.task = 0
	}
	if d.victims[key] == nil {
		v := &Victim{Job: a.Job, Attempts: a.Together(), Need: a.Need, Rank: rank, task: key.task}
		if a.IsInGang() {
			v.Need = a.Need.Scaled(len(v.Attempts))
		}
		d.victims[key] = v
	}
	return d.victims[key]
}

// meetLimits removes tasks anywhere in the partition, until the plan is within its limits.
func (d *draft) meetLimits() bool {
	var all []*Victim
	for helps := d.terms.Excess(d.chosen); helps != nil; helps = d.terms.Excess(d.chosen) {
		if all == nil {
			for _, n := range d.job.Partition.Nodes {
				all = append(all, d.victimsOn(n)...)
			}
			slices.SortFunc(all, compareVictims)
		}
		index := slices.IndexFunc(all, func(v *Victim) bool { return !v.IsGone && helps(v) && d.allows(v) })
		if index < 0 {
			return false
		}
		d.choose(all[index])
	}
	return true
}

// addMasterPort makes the first task whose node has one more port the gang's task 0.
func (d *draft) addMasterPort() bool {
	if d.job.Class.Tasks == 1 {
		return true
	}
	for index, task := range d.placed {
		n := task.Node
		load, _ := d.view(n)
		grant := n.WithMasterPort(task.Grant, load, n.ForeignPorts())
		if grant == nil {
			continue
		}
		master := d.job.At(cluster.Spot{Node: n, Grant: grant})
		d.trial.Remove(task)
		d.trial.Add(master)
		d.placed[index] = d.placed[0]
		d.placed[0] = master
		return true
	}
	return false
}
