package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/place"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// proposal is a plan in the making. Its trial counts the tasks that are placed, and not the victims that are gone.
type proposal struct {
	cluster *cluster.Cluster
	job     *cluster.Job
	terms   Terms
	binding holdSet
	// parts has one for each role. scopes keep several roles together.
	parts      []*part
	scopes     []schema.AttributeName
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

// planIn places the roles in some order, and the first in a given domain.
func (d *proposal) planIn(where *domain, order []int) *Plan {
	defer d.reset()
	if !d.parts[order[0]].placeIn(where) {
		return nil
	}
	for _, index := range order[1:] {
		if !d.parts[index].placeInCheapest() {
			return nil
		}
	}
	if !d.meetLimits() {
		return nil
	}
	d.spare()
	slices.SortStableFunc(d.placed, func(a, b *cluster.Occupant) int { return cluster.CompareRoles(a.Spot, b.Spot) })
	for role := range d.job.Roles() {
		if role.Class.IsInGang() && !d.addMasterPort(d.placed[role.First():][:role.Class.Tasks]) {
			return nil
		}
	}
	found := &Plan{Victims: slices.Clone(d.chosen), ByShare: d.terms.Key().ByShare, domainCost: domainCost{where, d.costOf(d.chosen)}}
	for _, task := range d.placed {
		found.Spots = append(found.Spots, task.Spot)
		found.cost.misses += task.TaskRole().Class.AnswerOf(task.Node).Misses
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

// view returns what stays on a node under the plan so far, with the holds that bind the job.
func (d *proposal) view(n *cluster.Node) (*machine.Load, machine.Room) {
	load := &n.Loads[vector.Later]
	for _, hold := range n.Holds {
		if d.binding[hold] {
			load = load.Clone()
			hold.AddTo(load, n)
		}
	}
	return load, n.Room(load)
}

// victimsOn returns what may go from a node, in order.
func (d *proposal) victimsOn(n *cluster.Node) []*Victim {
	if list, isCached := d.onNode[n]; isCached {
		return list
	}
	var list []*Victim
	for _, a := range n.Attempts {
		if a.Job.Is(d.job) || a.IsStopping {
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
			v.Need = d.cluster.Axes.Zero()
			for _, member := range v.Attempts {
				v.Need.Add(member.Need, 1)
			}
		}
		d.victims[key] = v
	}
	return d.victims[key]
}

// addMasterPort makes the first task whose node has one more port the first of a role's.
func (d *proposal) addMasterPort(tasks []*cluster.Occupant) bool {
	for index, task := range tasks {
		n := task.Node
		load, _ := d.view(n)
		grant := n.WithMasterPort(task.Grant, load, n.ForeignPorts())
		if grant == nil {
			continue
		}
		master := d.job.At(cluster.Spot{Node: n, Grant: grant, Role: task.Role})
		d.trial.Remove(task)
		d.trial.Add(master)
		tasks[index] = tasks[0]
		tasks[0] = master
		return true
	}
	return false
}
