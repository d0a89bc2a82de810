package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/words"
	"github.com/clusterctl/clusterctl/schema"
)

// Settings is what the configuration makes of a job. Jobs may share it. Only its variants are
// filled in later, on the goroutine that owns the scheduler.
type Settings struct {
	// Queue is nil if the configuration no longer has it, and Account if it may not use the partition.
	Queue     *Queue
	Partition *Partition
	Account   *Account
	Class     *Class
	TimeLimit schema.Duration
	// HasOwnLimit says that the job has set a time limit itself.
	HasOwnLimit bool
	IsService   bool
	// Refusal says why the configuration lets no task of the job start, or is empty.
	Refusal string
	// MinRuntime shields its tasks from other jobs, and Grace is how long they have to stop.
	MinRuntime, Grace schema.Duration
	// Reach is how long a task counts as keeping its room, where windows are concerned.
	Reach schema.Duration
	// Choice is zero, unless these are the settings of a variant.
	Choice
	// choices is empty for a job whose request is the same on every node.
	choices []Choice
	// variants has the settings for each choice. Those that differ only in type are worked out when first asked for.
	variants          []*Settings
	differsOnlyInType bool
}

// AssumedRunTime is how long an open-ended task counts as lasting, where that must be known beforehand.
const AssumedRunTime = schema.Duration(24 * time.Hour)

// WaitingClass returns what a waiting job counts as asking for. Its GPUs have a type only if it has no other choice.
func (s *Settings) WaitingClass() *Class {
	if len(s.choices) == 1 {
		return s.allVariants()[0].Class
	}
	return s.Class
}

// allVariants is nil for a job with no choice to make.
func (s *Settings) allVariants() []*Settings {
	if s.variants == nil {
		for rank, choice := range s.choices {
			s.variants = append(s.variants, s.variant(rank, s.Class.withType(choice.axis)))
		}
	}
	return s.variants
}

func (s *Settings) variant(rank int, class *Class) *Settings {
	variant := *s
	variant.Class = class
	variant.Choice = s.choices[rank]
	variant.Rank = rank
	variant.choices, variant.variants = nil, nil
	return &variant
}

// indexedClasses yields those that the class index holds for the settings' jobs.
func (s *Settings) indexedClasses(yield func(*Class) bool) {
	if !yield(s.Class) || s.differsOnlyInType {
		return
	}
	for _, variant := range s.variants {
		if !yield(variant.Class) {
			return
		}
	}
}

// areLive reports whether live jobs still have the classes, which are forgotten otherwise.
func (s *Settings) areLive() bool {
	for class := range s.indexedClasses {
		if class.liveJobs == 0 {
			return false
		}
	}
	return true
}

func (c *Cluster) settingsOf(spec *schema.JobSpec) *Settings {
	cache := c.classes.settings
	if len(cache) >= c.CacheItems() {
		clear(cache)
	}
	key, isKeyed := appendRequestKey(make([]byte, 0, 128), spec)
	if known := cache[string(key)]; isKeyed && known != nil && known.areLive() {
		return known
	}
	settings := c.newSettings(spec)
	if isKeyed {
		cache[string(key)] = settings
	}
	return settings
}

func (c *Cluster) newSettings(spec *schema.JobSpec) *Settings {
	queue, choices := c.Queues[spec.Queue], c.choicesFor(spec)
	class := c.classes.intern(c.newClass(spec, queue, leastOf(choices)))
	settings := &Settings{
		Queue: queue, Partition: class.Partition, Account: class.Partition.Accounts[spec.Queue], Class: class,
		TimeLimit: c.Spec.TimeLimitOf(spec), HasOwnLimit: spec.TimeLimit != 0, IsService: spec.IsService(),
		Grace: c.Spec.GraceOf(spec), MinRuntime: c.Spec.MinRuntimeOf(spec.Queue),
	}
	settings.Reach = settings.Grace + settings.TimeLimit
	if settings.TimeLimit == 0 || settings.IsService {
		settings.Reach = settings.Grace + max(settings.TimeLimit, AssumedRunTime)
	}
	settings.Refusal = c.refusal(spec, settings)
	settings.choices = choices
	settings.differsOnlyInType = !class.HasRoles() && !spec.SizesItsGPU() && len(spec.GPUTypes) == 0
	if settings.differsOnlyInType {
		return settings
	}
	for rank, choice := range choices {
		variant := settings.variant(rank, c.classes.intern(c.newClass(spec, queue, choice)))
		variant.Refusal = c.refusal(spec, variant)
		settings.variants = append(settings.variants, variant)
	}
	return settings
}

func (c *Cluster) newClass(spec *schema.JobSpec, queue *Queue, choice Choice) *Class {
	if len(spec.Roles) < 2 {
		alike := spec.GroupOf(0).Spec
		class := c.newRequest(alike, choice, 0)
		if spec.IsGang() {
			class.Tasks = spec.Replicas
		}
		c.constrain(class, spec, append(c.placementsOf(alike, queue), choice.placements(spec, class)...))
		return class
	}
	whole := &Class{Partition: c.PartitionOf(c.Spec.PoolOf(spec)), Tasks: spec.Replicas, Tags: spec.Tags}
	shared := c.placementsOf(spec, queue)
	c.constrain(whole, spec, shared)
	for index, group := range spec.TaskGroups() {
		class, own := c.newRequest(group.Spec, choice, index), spec.Roles[group.Role].Constraints
		class.Tasks, class.IsRole = group.Count, true
		c.constrain(class, spec, slices.Concat(shared, own, choice.placements(spec, class)))
		for rule := len(whole.Rules); rule < len(class.Rules); rule++ {
			class.Rules[rule].Role = index + 1
		}
		whole.Roles = append(whole.Roles, RoleClass{Name: group.Role, First: group.First, Class: c.classes.intern(class)})
	}
	return whole
}

// newRequest returns the class of one task of a role, which has yet to be constrained.
func (c *Cluster) newRequest(spec *schema.JobSpec, choice Choice, role int) *Class {
	resources := spec.Resources
	if spec.SizesItsGPU() {
		resources = schema.Amount{schema.GPU: cmp.Or(choice.part, schema.Whole)}
		maps.Copy(resources, spec.Resources)
	}
	charge := c.Spec.Cluster.Charge(resources)
	if maps.Equal(charge, resources) {
		charge = resources // A map is half of a class's memory.
	}
	request := machine.Request{
		Need: c.Axes.Vector(charge), GPUIndexes: spec.GPUIndexes, GPULink: spec.GPULink,
		Ports: machine.PortOrder(spec.Ports), Packing: c.Spec.Cluster.Packing,
	}
	if choice.types != nil {
		request.Need[c.Axes.OfType(choice.types[role])] = request.Need[vector.GPU]
	}
	return &Class{Partition: c.PartitionOf(c.Spec.PoolOf(spec)), Request: request, Charge: charge, Tasks: 1, Tags: spec.Tags, Image: spec.Image.Key()}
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
	for _, name := range spec.GPUTypes {
		if _, isDeclared := c.Spec.GPUTypes[name]; !isDeclared {
			return fmt.Sprintf("there is no gpu_type %s", name)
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
