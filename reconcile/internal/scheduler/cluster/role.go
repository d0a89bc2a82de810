package cluster

import (
	"iter"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// RoleClass is what one role adds to a placement. Its class is that of a gang of its tasks alone.
type RoleClass struct {
	Name schema.RoleName
	// First is the index, in the job, of the role's first task.
	First int
	Class *Class
}

// Role is those of a job's tasks that are alike. Whatever is asked about one task is asked of its role.
// A job without roles is its own only role.
type Role struct {
	Job *Job
	// Index is its place among the job's roles, which are in the order of their tasks.
	Index int
	Class *Class
	// Neighbour is nil if the job's is.
	Neighbour *neighbours.Job
}

// HasRoles reports whether a placement of the class has unlike tasks.
func (class *Class) HasRoles() bool { return class.Roles != nil }

// Parts yields the class of each role, which for a class without roles is itself.
func (class *Class) Parts() iter.Seq[*Class] {
	return func(yield func(*Class) bool) {
		if !class.HasRoles() {
			yield(class)
			return
		}
		for _, role := range class.Roles {
			if !yield(role.Class) {
				return
			}
		}
	}
}

// sumUpRoles works out what a class with roles asks for in all, at most and at least.
func (class *Class) sumUpRoles() {
	least := slices.Clone(class.Roles[0].Class.Need())
	class.Total, class.largest = make(vector.Vector, len(least)), make(vector.Vector, len(least))
	for part := range class.Parts() {
		class.Total.Add(part.Total, 1)
		for axis, quantity := range part.Need() {
			least[axis] = min(least[axis], quantity)
			class.largest[axis] = max(class.largest[axis], quantity)
		}
	}
	if machine.IsFraction(least) { // A node that shares no GPU takes a whole one, and no fraction.
		least[vector.GPU] = 0
	}
	class.Request.Need = least
}

// Role returns the job's role with an index.
func (j *Job) Role(index int) Role {
	if !j.Class.HasRoles() {
		return Role{Job: j, Class: j.Class, Neighbour: j.Neighbour}
	}
	role := Role{Job: j, Index: index, Class: j.Class.Roles[index].Class}
	if j.Neighbour != nil {
		role.Neighbour = j.Neighbour.Roles[index]
	}
	return role
}

// Roles yields the job's roles.
func (j *Job) Roles() iter.Seq[Role] {
	return func(yield func(Role) bool) {
		for index := range max(len(j.Class.Roles), 1) {
			if !yield(j.Role(index)) {
				return
			}
		}
	}
}

// RoleOf returns the role of the task with an index.
func (j *Job) RoleOf(task int) Role {
	index := 0
	for index+1 < len(j.Class.Roles) && j.Class.Roles[index+1].First <= task {
		index++
	}
	return j.Role(index)
}

// Name is empty in a job whose tasks are all alike.
func (r Role) Name() schema.RoleName {
	if !r.Class.IsRole {
		return ""
	}
	return r.Job.Class.Roles[r.Index].Name
}

// First returns the position of the role's first task in a placement.
func (r Role) First() int {
	if !r.Class.IsRole {
		return 0
	}
	return r.Job.Class.Roles[r.Index].First
}

// RequestOf returns the request of the role's task at a position in the whole placement.
func (r Role) RequestOf(position int) *machine.Request {
	return r.Class.RequestOf(position - r.First())
}

// storedSpot returns the room that the record of one of the role's tasks names.
func (r Role) storedSpot(n *Node, allocation *schema.Allocation) Spot {
	return Spot{Node: n, Grant: n.Grant(allocation, r.Class.Request.Ports), Role: r.Index}
}

// neighbourOf returns a job as the census counts it, or nil if it has neither tags nor rules about neighbours.
func (c *Cluster) neighbourOf(j *Job) *neighbours.Job {
	isCounted := len(j.Spec.Tags) > 0
	for part := range j.Class.Parts() {
		isCounted = isCounted || len(part.Rules) > 0
	}
	if !isCounted {
		return nil
	}
	whole := &neighbours.Job{ID: j.ID, Tags: j.Spec.Tags, Rules: j.Class.Rules}
	for index, role := range j.Class.Roles {
		whole.Roles = append(whole.Roles, &neighbours.Job{ID: j.ID, Role: index + 1, Tags: j.Spec.Tags, Rules: role.Class.Rules})
	}
	c.Census.Watch(whole)
	return whole
}
