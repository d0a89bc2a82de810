package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// survey is some nodes, as they are or as if they were empty, to ask what a shape lacks there.
type survey struct {
	axes  vector.Axes
	shape *shape
	sites []site
}

type site struct {
	*node
	load *machine.Load
	room machine.Room
	busy schema.PortSet
}

// survey takes the nodes of a shape's pool that take work now, or, if idle, all that are present.
func (s *Scheduler) survey(p *partition, sh *shape, idle bool) survey {
	taken := survey{axes: s.axes, shape: sh}
	for n := range p.nodes {
		switch {
		case !sh.filter.inPool(n):
		case idle && n.isPresent():
			taken.sites = append(taken.sites, site{n, new(machine.Load), n.Room(new(machine.Load)), nil})
		case n.takesWork():
			taken.sites = append(taken.sites, site{n, &n.load, n.room, n.Node.BusyPorts})
		}
	}
	return taken
}

// admitted leaves out the nodes that the shape's rules exclude.
func (v survey) admitted() survey {
	v.sites = slices.DeleteFunc(slices.Clone(v.sites), func(s site) bool { return !v.shape.filter.admits(s.node) })
	return v
}

// fitting returns how many of the shape's tasks fit in the best domain, with or without their ports.
func (v survey) fitting(withPorts bool) int {
	sh, request := v.shape, v.shape.request
	if !withPorts {
		request.Ports = nil
	}
	counts, most := make(map[domain]int), 0
	for _, s := range v.sites {
		domain := sh.domainOf(s.node)
		counts[domain] += s.Count(&request, s.load, &s.room, s.busy, sh.tasks)
		if most = max(most, counts[domain]); most >= sh.tasks {
			return sh.tasks
		}
	}
	return most
}

// lacking returns the first resource of which the sites together have too little free.
// GPUs come first, since they are what users wait for most.
func (v survey) lacking() (resource schema.Resource, need, free schema.Quantity) {
	for axis := len(v.axes) - 1; axis >= 0; axis-- {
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

// scattered says why tasks do not fit although the sites together have enough.
func (v survey) scattered(state string) string {
	sh, need := v.shape, v.shape.request.Need
	if fitting := v.fitting(false); fitting > 0 {
		if len(sh.same) > 0 {
			return fmt.Sprintf("only %d of its %d tasks fit on nodes with one %s", fitting, sh.tasks, sh.same[0])
		}
		return fmt.Sprintf("only %d of its %d tasks fit", fitting, sh.tasks)
	}
	if slices.ContainsFunc(v.sites, func(s site) bool { return s.room.Holds(need) }) {
		if len(sh.request.GPUIndexes) > 0 {
			return fmt.Sprintf("no node with room has the GPUs %v%s", sh.request.GPUIndexes, state)
		}
		return fmt.Sprintf("no node has %s%s and joined by %s", quantity(schema.GPU, need[vector.GPU]), state, sh.request.GPULink)
	}
	for axis := len(v.axes) - 1; axis >= 0; axis-- {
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

// misfit says why a shape would not fit even if every node were empty, or returns "".
func (s *Scheduler) misfit(p *partition, sh *shape) string {
	if sh.misfitAt != s.inventory {
		sh.misfit, sh.misfitAt = s.survey(p, sh, true).misfit(), s.inventory
	}
	return sh.misfit
}

func (v survey) misfit() string {
	sh, admitted := v.shape, v.admitted()
	switch {
	case admitted.fitting(true) == sh.tasks:
		return ""
	case len(v.sites) == 0:
		return "no node is in service" + sh.filter.place()
	case len(admitted.sites) == 0:
		return fmt.Sprintf("no node%s meets %s", sh.filter.place(), sh.filter.conditions())
	}
	cause := "no node's port range has " + sh.ports()
	if admitted.fitting(false) < sh.tasks {
		cause = admitted.scattered("")
	}
	if len(admitted.sites) < len(v.sites) {
		return fmt.Sprintf("on the %s%s where %s, even when idle, %s", count(len(admitted.sites), "node"), sh.filter.place(), sh.filter.conditions(), cause)
	}
	return fmt.Sprintf("even on idle nodes%s, %s", sh.filter.place(), cause)
}

// shortage says what the nodes lack for a shape right now.
func (s *Scheduler) shortage(p *partition, sh *shape) schema.Reason {
	if !s.settled && p.search(sh) != nil {
		return because(schema.ReasonNoServer, "could start now, but no server is scheduling")
	}
	all := s.survey(p, sh, false)
	if resource, need, free := all.lacking(); resource != "" {
		return because(schema.ReasonResources, "needs %s, %s free%s%s", quantity(resource, need), resource.Format(free), sh.filter.place(), p.unavailable(sh))
	}
	admitted := all.admitted()
	if admitted.fitting(false) == sh.tasks {
		return because(schema.ReasonPorts, "the nodes with room do not have %s free", sh.ports())
	}
	where := fmt.Sprintf("on the %s%s where %s", count(len(admitted.sites), "node"), sh.filter.place(), sh.filter.conditions())
	if resource, need, free := admitted.lacking(); resource != "" {
		return because(schema.ReasonPlacement, "needs %s, %s free %s%s", quantity(resource, need), resource.Format(free), where, p.unavailable(sh))
	}
	if all.fitting(false) == sh.tasks {
		return because(schema.ReasonPlacement, "%s, %s", where, admitted.scattered(" free"))
	}
	return because(schema.ReasonFragmented, "enough is free%s, but %s", sh.filter.place(), admitted.scattered(" free"))
}

// unavailable mentions the nodes that a shape could use if they took work.
func (p *partition) unavailable(sh *shape) string {
	var resting []*node
	for n := range p.nodes {
		if n.isPresent() && !n.takesWork() && sh.filter.admits(n) {
			resting = append(resting, n)
		}
	}
	if len(resting) == 0 {
		return ""
	}
	first := slices.MinFunc(resting, compareNodes).Node
	return fmt.Sprintf("; not counting %s out of use for now (%s: %s)", count(len(resting), "node"), first.Name, first.Unavailable)
}

func (f *filter) place() string {
	if f.pool == "" {
		return ""
	}
	return " in pool " + string(f.pool)
}

func (f *filter) conditions() string {
	if len(f.require) == 1 {
		return f.require[0].String()
	}
	return schema.Condition{Operator: schema.And, Terms: f.require}.String()
}

// ports names the ports of a shape's first task.
func (sh *shape) ports() string {
	var names []string
	for _, port := range sh.requestOf(0).Ports {
		switch {
		case port.Number != 0:
			names = append(names, "port "+schema.PortSpan{First: port.Number, Last: port.Number + schema.Port(port.Count-1)}.String())
		case port.Name == "":
			names = append(names, "a port for MASTER_PORT")
		case port.Count == 1:
			names = append(names, "a port for "+string(port.Name))
		default:
			names = append(names, fmt.Sprintf("%d adjacent ports for %s", port.Count, port.Name))
		}
	}
	return strings.Join(names, " and ")
}
