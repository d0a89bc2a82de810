package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// survey is some nodes, as they are or as if they were empty, to ask what a shape lacks there.
type survey struct {
	axes  vector.Axes
	shape *shape
	sites []site
	// rules are those of the shape's rules about its own tasks that the survey heeds.
	rules []neighbours.Rule
}

type site struct {
	*node
	load *machine.Load
	room *machine.Room
	busy schema.PortSet
}

// survey takes the nodes of a shape's pool that take work now, or, if idle, all that are
// present. It heeds neither rules nor reservations.
func (s *Scheduler) survey(p *partition, sh *shape, idle bool) survey {
	taken, noLoad := survey{axes: s.axes, shape: sh, sites: make([]site, 0, len(p.nodes))}, new(machine.Load)
	for _, n := range p.nodes {
		switch load := &n.loads[vector.Now]; {
		case !sh.filter.inPool(n):
		case idle && n.isPresent():
			taken.sites = append(taken.sites, site{n, noLoad, &n.idleRoom, nil})
		case n.takesWork() && n.taken == load:
			taken.sites = append(taken.sites, site{n, load, &n.room, n.Node.BusyPorts})
		case n.takesWork():
			taken.sites = append(taken.sites, site{n, load, new(n.Room(load)), n.Node.BusyPorts})
		}
	}
	return taken
}

func (v survey) where(test func(*node) bool) survey {
	fails := func(s site) bool { return !test(s.node) }
	if slices.ContainsFunc(v.sites, fails) {
		v.sites = slices.DeleteFunc(slices.Clone(v.sites), fails)
	}
	return v
}

// ruled heeds the rules that a gang has about its own tasks.
func (v survey) ruled() survey {
	for _, rule := range v.shape.rules {
		if v.shape.tasks > 1 && rule.CountsOwn(v.shape.tags) {
			v.rules = append(v.rules, rule)
		}
	}
	return v
}

// fitting returns how many of the shape's tasks fit at most in one domain, with or without their ports.
func (v survey) fitting(withPorts bool) (most int) {
	type scope struct {
		domain domain
		rule   int
		value  string
	}
	sh, request := v.shape, v.shape.request
	if !withPorts {
		request.Ports = nil
	}
	// Under each rule, a domain holds the sum of what its scopes hold. The last count is without any.
	inScope, inDomain := make(map[scope]int), make(map[domain][]int)
	for _, s := range v.sites {
		if !s.room.Holds(request.Need) {
			continue
		}
		count := s.Count(&request, s.load, s.room, s.busy, sh.tasks)
		if count == 0 {
			continue
		}
		key := v.domainOf(s.node)
		if inDomain[key] == nil {
			inDomain[key] = make([]int, len(v.rules)+1)
		}
		inDomain[key][len(v.rules)] += count
		for index, rule := range v.rules {
			at := scope{key, index, s.Attributes[rule.Scope]}
			added := min(count, min(rule.Max, sh.tasks)+1-inScope[at])
			inScope[at] += added
			inDomain[key][index] += added
		}
		if most = max(most, slices.Min(inDomain[key])); most >= sh.tasks {
			return sh.tasks
		}
	}
	return most
}

func (v survey) domainOf(n *node) domain {
	values := v.shape.gpuModelOf(n)
	for _, rule := range v.rules {
		if rule.Min > 0 && (rule.Tag == "" || rule.Among == schema.AmongJob) {
			values += "\x00" + n.Attributes[rule.Scope]
		}
	}
	return domain(values)
}

// lacking returns the first resource of which the sites together have too little free.
func (v survey) lacking() (resource schema.Resource, need, free schema.Quantity) {
	for _, axis := range scarcestFirst(v.axes) {
		free = 0
		for _, s := range v.sites {
			free += s.room.Total(axis)
		}
		if need = v.shape.total[axis]; need > free {
			return v.axes[axis], need, free
		}
	}
	return "", 0, 0
}

// scarcestFirst puts GPUs and devices first, since they are what users wait for most.
func scarcestFirst(all vector.Axes) []vector.Axis {
	var axes []vector.Axis
	for axis := vector.GPU; axis < len(all); axis++ {
		axes = append(axes, axis)
	}
	return append(axes, vector.CPU, vector.Memory)
}

// scattered says why the tasks do not fit. State is " free", or empty for idle nodes.
func (v survey) scattered(state string) string {
	sh, need := v.shape, v.shape.request.Need
	if fitting := v.fitting(false); fitting > 0 {
		return fmt.Sprintf("only %d of its %d tasks fit%s", fitting, sh.tasks, v.together())
	}
	if slices.ContainsFunc(v.sites, func(s site) bool { return s.room.Holds(need) }) {
		if len(sh.request.GPUIndexes) > 0 {
			return fmt.Sprintf("no node with room has the GPUs %v%s", sh.request.GPUIndexes, state)
		}
		return fmt.Sprintf("no node has %s%s and joined by %s", quantity(schema.GPU, need[vector.GPU]), state, sh.request.GPULink)
	}
	for _, axis := range scarcestFirst(v.axes) {
		alone, most := v.axes.Zero(), schema.Quantity(0)
		alone[axis] = need[axis]
		if slices.ContainsFunc(v.sites, func(s site) bool { return s.room.Holds(alone) }) {
			continue
		}
		for _, s := range v.sites {
			most = max(most, s.room.Free[axis])
		}
		if resource := v.axes[axis]; !machine.IsFraction(alone) {
			return fmt.Sprintf("a task needs %s, and no node has more than %s%s", quantity(resource, need[axis]), resource.Format(most), state)
		}
		return fmt.Sprintf("a task needs %s, and no GPU that may be shared has that much%s", quantity(schema.GPU, need[axis]), state)
	}
	return fmt.Sprintf("no node has %s%s together", sh.charge, state)
}

// together names what binds a gang's tasks to each other, where that matters on these sites.
func (v survey) together() string {
	var text string
	if slices.ContainsFunc(v.sites, func(s site) bool { return v.shape.gpuModelOf(s.node) != v.shape.gpuModelOf(v.sites[0].node) }) {
		text = " on nodes with one gpu_model"
	}
	var rules []string
	for _, rule := range v.rules {
		rules = append(rules, rule.Text)
	}
	if rules != nil {
		text += " under " + strings.Join(rules, " and ")
	}
	return text
}
