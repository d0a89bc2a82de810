package cluster

import (
	"slices"
	"unique"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Shape is the part of a request class that varies little from job to job. Classes of one shape
// differ in CPU and memory, and in what they ask of a node beyond amounts.
type Shape = unique.Handle[shape]

type shape struct {
	pool  schema.PoolName
	tasks int
	gpu   schema.Quantity
	// devices spells out the amounts of typed GPUs and of devices.
	devices string
	// A guarantee is only about the jobs that ask for its resource, so these set classes apart too.
	usesCPU, usesMemory bool
	// withRoles is set for a class with roles, which shares its shape with no other.
	withRoles *Class
}

// Shape returns the class's shape.
func (class *Class) Shape() Shape {
	if class.shape == (Shape{}) {
		class.shape = class.shapeWith(vector.GPU)
	}
	return class.shape
}

// shapeWith returns the shape of class.withType(axis).
func (class *Class) shapeWith(axis vector.Axis) Shape {
	if class.HasRoles() {
		return unique.Make(shape{withRoles: class})
	}
	var buffer [8]schema.Quantity
	need := append(vector.Vector(buffer[:0]), class.Need()...)
	need[axis] = need[vector.GPU]
	return unique.Make(shape{
		pool: class.Filter.Key.Pool, tasks: class.Tasks, gpu: need[vector.GPU], devices: need[vector.GPU+1:].Key(),
		usesCPU: need[vector.CPU] > 0, usesMemory: need[vector.Memory] > 0,
	})
}

// Kind is equal for classes of one shape that differ at most in CPU and memory.
type Kind struct {
	filter *filter.Filter
	extras unique.Handle[extras]
	tags   unique.Handle[string]
}

// Require returns the conditions that a node must meet for the kind.
func (k Kind) Require() []schema.Condition { return k.filter.Require }

// Kind returns the class's kind.
func (class *Class) Kind() Kind {
	return Kind{filter: class.Filter, extras: class.key.extras, tags: class.key.tags}
}

// Least is the least that any of some jobs asks for.
type Least struct {
	CPU, Memory schema.Quantity
	TimeLimit   schema.Duration
	// Require lists the conditions that all of them have.
	Require []schema.Condition
}

// NewFloor returns a stand-in for some jobs of one user, queue and shape, of which first has the highest
// priority. It is no part of the cluster, and no rule about neighbours binds it.
// Where it has no chance, none of the jobs has.
func NewFloor(first *Job, least Least) *Job {
	class := first.Class.lowered(least)
	spec := schema.JobSpec{Queue: first.Spec.Queue, User: first.Spec.User, Priority: first.Spec.Priority, Replicas: class.Tasks, TimeLimit: least.TimeLimit}
	return newJob(&schema.Job{Spec: &spec}, &Settings{
		Queue: first.Queue, Partition: first.Partition, Account: first.Account, Class: class,
		TimeLimit: least.TimeLimit, HasOwnLimit: least.TimeLimit != 0, Reach: min(least.TimeLimit, AssumedRunTime),
	})
}

// lowered returns the class of a floor. Jobs with roles that share a shape share their class too.
func (class *Class) lowered(least Least) *Class {
	if class.HasRoles() {
		return class
	}
	need := slices.Clone(class.Need())
	need[vector.CPU], need[vector.Memory] = least.CPU, least.Memory
	return &Class{
		Partition: class.Partition, Filter: filter.Requiring(class.Filter.Key.Pool, least.Require),
		Request: machine.Request{Need: need, Packing: class.Request.Packing},
		Tasks:   class.Tasks, Total: need.Scaled(class.Tasks),
		shape: class.Shape(),
	}
}
