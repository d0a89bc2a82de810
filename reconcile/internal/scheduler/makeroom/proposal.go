package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// proposal is a plan in the making. Its trial counts the tasks that are placed, and not the victims that are gone.
type proposal struct {
	cluster *cluster.Cluster
	job     *cluster.Job
	terms   Terms
	search  *search
	// domain is the one that is being tried.
	domain     *domain
	allVictims func() *victimIndex
	trial      *cluster.Trial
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

func keyOf(a *cluster.Attempt) victimKey {
	if a.IsInGang() {
		return victimKey{job: a.Job}
	}
	return victimKey{a.Job, a.Index}
}

func (d *proposal) planIn(where *domain) *Plan {
	d.domain = where
	defer d.reset()
	if !d.placeAll() || !d.meetLimits() {
		return nil
	}
	d.spare()
	if !d.addMasterPort() {
		return nil
	}
	found := &Plan{Victims: slices.Clone(d.chosen), domainCost: domainCost{where, d.costOf(d.chosen)}}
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

func (d *proposal) reset() {
	d.trial.Rollback()
	for _, v := range d.chosen {
		v.IsGone = false
	}
	d.chosen, d.placed = nil, nil
}

func (d *proposal) remove(v *Victim) {
	v.IsGone = true
	for _, a := range v.Attempts {
		d.trial.Remove(&a.Occupant)
	}
}

func (d *proposal) putBack(victims ...*Victim) {
	for _, v := range victims {
		v.IsGone = false
		for _, a := range v.Attempts {
			d.trial.Add(&a.Occupant)
		}
	}
}

func (d *proposal) choose(v *Victim) {
	d.remove(v)
	d.chosen = append(d.chosen, v)
}

func (d *proposal) allows(v *Victim) bool { return d.terms.Allows(v.Job, v.Need) }

// placeAll gives each task in turn the node where the least must go.
func (d *proposal) placeAll() bool {
	nodes := candidates{proposal: d, unread: d.domain.bounds, options: map[*cluster.Node]*option{}}
	for {
		next := nodes.cheapest()
		if next == nil {
			return false
		}
		victims := next.victims
		for _, v := range victims {
			d.choose(v)
		}
		d.placed = append(d.placed, d.place(next.node))
		if len(d.placed) == d.job.Class.Tasks {
			return true
		}
		// A gang that goes makes its other nodes cheaper.
		for _, v := range victims {
			for _, a := range v.Attempts {
				if d.mayUse(a.Node) {
					nodes.update(a.Node)
				}
			}
		}
	}
}

// mayUse reports whether a node is in the domain, and could take a task.
func (d *proposal) mayUse(n *cluster.Node) bool {
	known := d.search.known.byNode[n]
	return known != nil && known.domain == d.domain && policy.CouldUse(d.job.Class, n)
}

// place adds a task to the trial, on a node that takes it.
func (d *proposal) place(n *cluster.Node) *cluster.Occupant {
	load, room := d.view(n)
	task := d.job.At(cluster.Spot{Node: n, Grant: n.Choose(&d.job.Class.Request, load, &room, n.ForeignPorts())})
	d.trial.Add(task)
	return task
}

// view returns what stays on a node under the plan so far, with the holds that bind the job.
func (d *proposal) view(n *cluster.Node) (*machine.Load, machine.Room) {
	load := &n.Loads[vector.Later]
	for _, hold := range n.Holds {
		if d.search.binding[hold] {
			load = load.Clone()
			hold.AddTo(load, n)
		}
	}
	return load, n.Room(load)
}

// fitsOn reports whether one more task fits on a node under the plan so far.
func (d *proposal) fitsOn(n *cluster.Node) bool {
	request := &d.job.Class.Request
	load, room := d.view(n)
	return room.Fits(request.Need) && (request.IsPlain() || n.Choose(request, load, &room, n.ForeignPorts()) != nil) &&
		policy.Admits(d.cluster, d.job, n, vector.Later)
}

// victimsOn returns what may go from a node, in order.
func (d *proposal) victimsOn(n *cluster.Node) []*Victim {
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

func (d *proposal) victimOf(a *cluster.Attempt, rank Rank) *Victim {
	key := keyOf(a)
	if d.victims[key] == nil {
		v := &Victim{Job: a.Job, Attempts: a.Together(), Need: a.Need, Rank: rank, task: key.task}
		if a.IsInGang() {
			v.Need = a.Need.Scaled(len(v.Attempts))
		}
		d.victims[key] = v
	}
	return d.victims[key]
}

// addMasterPort makes the first task whose node has one more port the gang's task 0.
func (d *proposal) addMasterPort() bool {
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
