package invariant

import (
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// bound is a rule about other tasks. If it is a role's, it counts no task of the job's other roles.
type bound struct {
	schema.Cardinality
	role schema.RoleName
}

// bounds returns the rules about other tasks that bind some of a job's.
func (c *cluster) bounds(job *schema.Job, group schema.TaskGroup) (bounds []bound) {
	rules := c.rules(job, group)
	for index, rule := range rules {
		var role schema.RoleName
		if index >= len(rules)-len(job.Spec.Roles[group.Role].Constraints) {
			role = group.Role
		}
		for _, cardinality := range cardinalitiesOf(rule) {
			bounds = append(bounds, bound{cardinality, role})
		}
	}
	return bounds
}

func cardinalitiesOf(rule schema.Placement) []schema.Cardinality {
	all := slices.Clone(rule.Cardinality)
	if rule.Same != "" {
		all = append(all, schema.Cardinality{Neighbours: schema.Neighbours{Scope: rule.Same, Among: schema.AmongJob}, Min: 1})
	}
	for _, counted := range rule.Affinity {
		all = append(all, schema.Cardinality{Neighbours: counted, Min: 1})
	}
	for _, counted := range rule.AntiAffinity {
		all = append(all, schema.Cardinality{Neighbours: counted, Max: new(0)})
	}
	return all
}

func (h *host) scope(bound bound) (value string, inScope bool) {
	if bound.Scope == schema.NodeScope {
		return string(h.Name), true
	}
	value, inScope = h.attributes[bound.Scope]
	return value, inScope
}

func sameScope(bound bound, a, b *host) bool {
	first, aIsIn := a.scope(bound)
	second, bIsIn := b.scope(bound)
	return aIsIn && bIsIn && first == second
}

// counts reports whether a rule of owner counts a task.
func counts(bound bound, owner *schema.Job, other task) bool {
	switch isOwn := owner.ID == other.job.ID; {
	case isOwn && bound.role != "" && bound.role != other.group().Role:
		return false
	case bound.Tag == "":
		return isOwn
	case bound.Among == schema.AmongJob && !isOwn, bound.Among == schema.AmongOthers && isOwn:
		return false
	default:
		return slices.Contains(other.job.Spec.Tags, bound.Tag)
	}
}

// neighbours counts the tasks that a rule of t counts, beside t: in its scope, and anywhere.
func neighbours(bound bound, t task, among []task) (near, anywhere int) {
	for _, other := range among {
		if other.Task != t.Task && counts(bound, t.job, other) {
			if anywhere++; sameScope(bound, t.host, other.host) {
				near++
			}
		}
	}
	return near, anywhere
}

func most(bound bound) int {
	if bound.Max == nil {
		return math.MaxInt
	}
	return *bound.Max
}

// crowds reports whether t is one too many among some tasks, which include it, for a rule of
// its own or of one of them.
func (c *cluster) crowds(t task, among []task) bool {
	for _, owner := range among {
		if owner.Task != t.Task && len(t.job.Spec.Tags) == 0 {
			continue
		}
		for _, bound := range c.bounds(owner.job, owner.group()) {
			if owner.Task != t.Task && (!counts(bound, owner.job, t) || !sameScope(bound, owner.host, t.host)) {
				continue
			}
			if near, _ := neighbours(bound, owner, among); near > most(bound) {
				return true
			}
		}
	}
	return false
}

// checkNeighbours finds the rules about other tasks that a placement breaks.
func (c *cluster) checkNeighbours(t task) {
	bounds := c.bounds(t.job, t.group())
	if len(bounds)+len(t.job.Spec.Tags) > 0 && c.crowds(t, c.tasks) {
		c.violated("%s on node %s has too many neighbours, or is one too many", t.id(), t.host.Name)
	}
	for _, bound := range bounds {
		near, anywhere := neighbours(bound, t, c.tasks)
		switch {
		case near >= bound.Min:
		case !counts(bound, t.job, t):
			c.violated("%s on node %s has too few neighbours", t.id(), t.host.Name)
		// With a tag of its own, it may have been the first to carry it.
		case near < anywhere && (bound.Tag == "" || bound.Among == schema.AmongJob):
			c.violated("%s on node %s is apart from the other tasks of its job", t.id(), t.host.Name)
		}
	}
}

// surelyWelcome reports whether one more task of a job breaks no rule on a host, whether or
// not the stopping tasks are gone and the claims met.
func (c *cluster) surelyWelcome(job *schema.Job, group schema.TaskGroup, h *host) bool {
	bounds, t := c.bounds(job, group), task{&schema.Task{Index: group.First}, job, h}
	if len(bounds)+len(job.Spec.Tags) == 0 {
		return true
	}
	all := slices.Concat(c.tasks, c.claimed, []task{t})
	staying := slices.DeleteFunc(slices.Clone(c.tasks), func(other task) bool { return other.State == schema.TaskStopping })
	for _, bound := range bounds {
		near, _ := neighbours(bound, t, staying)
		_, anywhere := neighbours(bound, t, all)
		if near < bound.Min && (anywhere > 0 || !counts(bound, job, t)) {
			return false
		}
	}
	// Where a gang's first task goes decides whether the rest fit.
	return !job.Spec.IsGang() && !c.crowds(t, all)
}
