package cluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Settings is what the configuration makes of a job. Jobs may share it, and it never changes.
type Settings struct {
	// Queue is nil if the configuration no longer has it, and Account if it may not use the partition.
	Queue     *Queue
	Partition *Partition
	Account   *Account
	Class     *Class
	TimeLimit schema.Duration
	IsService bool
	// Refusal says why the configuration lets no task of the job start, or is empty.
	Refusal string
}

func (c *Cluster) settingsOf(spec *schema.JobSpec) *Settings {
	cache := c.classes.settings
	if len(cache) >= c.CacheItems() {
		clear(cache)
	}
	key, isKeyed := appendRequestKey(make([]byte, 0, 128), spec)
	if known := cache[string(key)]; isKeyed && known != nil && known.Class.liveJobs > 0 {
		return known
	}
	settings := c.newSettings(spec)
	if isKeyed {
		cache[string(key)] = settings
	}
	return settings
}

func (c *Cluster) newSettings(spec *schema.JobSpec) *Settings {
	queue := c.Queues[spec.Queue]
	class := c.classes.intern(c.newClass(spec, queue))
	settings := &Settings{
		Queue: queue, Partition: class.Partition, Account: class.Partition.Accounts[spec.Queue], Class: class,
		TimeLimit: c.Spec.TimeLimitOf(spec), IsService: spec.Restart == schema.RestartAlways,
	}
	settings.Refusal = c.refusal(spec, settings)
	return settings
}

func (c *Cluster) newClass(spec *schema.JobSpec, queue *Queue) *Class {
	if len(spec.Roles) < 2 {
		alike := spec.GroupOf(0).Spec
		class := c.newRequest(alike)
		if spec.IsGang() {
			class.Tasks = spec.Replicas
		}
		c.constrain(class, spec, c.placementsOf(alike, queue))
		return class
	}
	whole := &Class{Partition: c.PartitionOf(c.Spec.PoolOf(spec)), Tasks: spec.Replicas, Tags: spec.Tags}
	shared := c.placementsOf(spec, queue)
	c.constrain(whole, spec, shared)
	for index, group := range spec.TaskGroups() {
		class, own := c.newRequest(group.Spec), spec.Roles[group.Role].Constraints
		class.Tasks, class.IsRole = group.Count, true
		c.constrain(class, spec, slices.Concat(shared, own))
		for rule := len(whole.Rules); rule < len(class.Rules); rule++ {
			class.Rules[rule].Role = index + 1
		}
		whole.Roles = append(whole.Roles, RoleClass{Name: group.Role, First: group.First, Class: c.classes.intern(class)})
	}
	return whole
}

// newRequest returns the class of one task of a job without roles, which has yet to be constrained.
func (c *Cluster) newRequest(spec *schema.JobSpec) *Class {
	charge := c.Spec.Cluster.Charge(spec.Resources)
	if maps.Equal(charge, spec.Resources) {
		charge = spec.Resources // A map is half of a class's memory.
	}
	request := machine.Request{
		Need: c.Axes.Vector(charge), GPUIndexes: spec.GPUIndexes, GPULink: spec.GPULink,
		Ports: machine.PortOrder(spec.Ports), Packing: c.Spec.Cluster.Packing,
	}
	return &Class{Partition: c.PartitionOf(c.Spec.PoolOf(spec)), Request: request, Charge: charge, Tasks: 1, Tags: spec.Tags}
}

// constrain gives a new class its rules, in the order of some placements, and its filter.
func (c *Cluster) constrain(class *Class, spec *schema.JobSpec, placements []schema.Placement) {
	for index := range placements {
		class.Rules = append(class.Rules, neighbours.Rules(&placements[index])...)
	}
	class.Filter = filter.New(c.Spec.PoolOf(spec), placements, class.Rules, spec.Needs())
}

// placementsOf returns a job's own rules, and those of its queue and of the queues above.
func (c *Cluster) placementsOf(spec *schema.JobSpec, queue *Queue) []schema.Placement {
	placements, names := slices.Clip(spec.Constraints), slices.Clip(spec.Placements)
	for q := queue; q != nil; q = q.Parent {
		names = append(names, q.Placements...)
	}
	for _, name := range names {
		placements = append(placements, c.Spec.Placements[name])
	}
	return placements
}

// refusal finds what a change of the configuration has left a job without.
func (c *Cluster) refusal(spec *schema.JobSpec, settings *Settings) string {
	switch {
	case settings.Queue == nil || len(settings.Queue.Children) > 0:
		return fmt.Sprintf("there is no leaf queue %s", spec.Queue)
	case settings.Account == nil:
		return fmt.Sprintf("queue %s has no partition block for pool %s", spec.Queue, settings.Partition.Name)
	}
	for _, name := range spec.Placements {
		if _, isDeclared := c.Spec.Placements[name]; !isDeclared {
			return fmt.Sprintf("there is no placement %s", name)
		}
	}
	for _, role := range settings.Class.Roles {
		if why := c.refusalOfTask(role.Class.Charge, settings.Queue); why != "" {
			return words.OfRole(role.Name, why)
		}
	}
	return c.refusalOfTask(settings.Class.Charge, settings.Queue)
}

func (c *Cluster) refusalOfTask(charge schema.Amount, queue *Queue) string {
	for _, resource := range charge.Resources() {
		if !slices.Contains(c.Axes, resource) {
			return fmt.Sprintf("there is no device_type %s", resource)
		}
		need := charge[resource]
		exceeds := func(limits schema.Amount) bool {
			limit, isLimited := limits[resource]
			return isLimited && need > limit
		}
		if most := c.Spec.Cluster.MaxRequest; exceeds(most) {
			return fmt.Sprintf("a task needs %s, above the cluster's max_request of %s", words.Quantity(resource, need), resource.Format(most[resource]))
		}
		if q := queue.Nearest(func(q *Queue) bool { return exceeds(q.MaxRequest) }); q != nil {
			return fmt.Sprintf("queue %s: a task needs %s, above its max_request of %s", q.Name, words.Quantity(resource, need), resource.Format(q.MaxRequest[resource]))
		}
	}
	return ""
}
