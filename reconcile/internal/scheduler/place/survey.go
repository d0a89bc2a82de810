package place

import (
	"iter"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/nodeset"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Survey is some nodes, as they are or as if they were empty, to count how many tasks of a class fit there.
// It heeds no reservation, and no rule about other jobs' tasks.
type Survey struct {
	Class *cluster.Class
	// Rules are those of the class's rules about its own tasks that the survey heeds.
	Rules []neighbours.Rule

	index *surveyIndex
	nodes nodeset.Set
	rooms *nodeset.Rooms
}

func (x *surveyIndex) survey(class *cluster.Class) Survey {
	return Survey{Class: class, index: x, nodes: x.all, rooms: x.idle}
}

// SurveyAll takes every node of a class's partition, as if it were empty.
func (f *Finder) SurveyAll(class *cluster.Class) Survey {
	return f.indexOf(class.Partition).survey(class)
}

// SurveyIdle takes the nodes of a class's pool that are present, as if they were empty.
func (f *Finder) SurveyIdle(class *cluster.Class) Survey {
	return f.SurveyAll(class).Without(policy.OtherPool | policy.Absent)
}

// SurveyIdle is for a caller that has no Finder. It looks at each node.
func SurveyIdle(class *cluster.Class) Survey {
	return newPlainIndex(class.Partition).survey(class).Without(policy.OtherPool | policy.Absent)
}

// Len counts the nodes.
func (v Survey) Len() int { return v.nodes.Len() }

// Nodes yields the nodes by name.
func (v Survey) Nodes() iter.Seq[*cluster.Node] {
	return func(yield func(*cluster.Node) bool) {
		for position := range v.nodes.All() {
			if !yield(v.index.nodes[position]) {
				return
			}
		}
	}
}

// Total adds up what the nodes have free of a resource, and stops once that is enough.
func (v Survey) Total(axis vector.Axis, enough schema.Quantity) schema.Quantity {
	return v.rooms.Total(v.nodes, axis, enough)
}

// Most returns the most that one node has free of a resource.
func (v Survey) Most(axis vector.Axis) schema.Quantity { return v.rooms.Most(v.nodes, axis) }

// Where keeps the nodes that meet a test. It looks at each, so narrow the survey first.
func (v Survey) Where(test func(*cluster.Node) bool) Survey {
	v.nodes = v.index.where(v.nodes, test)
	return v
}

// Without leaves out the nodes that have one of some bars.
func (v Survey) Without(bars policy.Bars) Survey {
	v.nodes = v.index.without(v.nodes, v.Class, bars)
	return v
}

// With keeps the nodes that have one of some bars.
func (v Survey) With(bars policy.Bars) Survey {
	v.nodes = v.nodes.AndNot(v.Without(bars).nodes)
	return v
}

// WithRoomFor keeps the nodes that have the amounts of a need free.
func (v Survey) WithRoomFor(need vector.Vector) Survey {
	v.nodes = v.rooms.Fitting(v.nodes, need)
	return v
}

// WithExclusiveGPU keeps the nodes with a GPU that takes only one task.
func (v Survey) WithExclusiveGPU() Survey {
	v.nodes = v.nodes.And(v.index.exclusive)
	return v
}

// WithOwnRules heeds the rules that a gang has about its own tasks.
func (v Survey) WithOwnRules() Survey {
	for _, rule := range v.Class.Rules {
		if v.Class.Tasks > 1 && rule.CountsOwn(v.Class.Tags) {
			v.Rules = append(v.Rules, rule)
		}
	}
	return v
}

// Fits reports whether all of the class's tasks fit in one domain. With roles, it errs towards yes.
func (v Survey) Fits() bool {
	return v.count(v.Class.Request) == v.Class.Tasks && v.rolesFit(Survey.Fits)
}

// FitsButForPorts is Fits for tasks that need no port.
func (v Survey) FitsButForPorts() bool {
	return v.CountButForPorts() == v.Class.Tasks && v.rolesFit(Survey.FitsButForPorts)
}

// CountButForPorts returns how many of the class's tasks fit at most in one domain, if they need no port.
func (v Survey) CountButForPorts() int {
	request := v.Class.Request
	request.Ports = nil
	return v.count(request)
}

func (v Survey) count(request machine.Request) (most int) {
	type scope struct {
		domain policy.Domain
		rule   int
		value  string
	}
	tasks, together := v.Class.Tasks, v.gangScopes()
	// Under each rule, a domain holds the sum of what its scopes hold. The last count is without any.
	inScope, inDomain := map[scope]int{}, map[policy.Domain][]int{}
	for n := range v.WithRoomFor(request.Need).Nodes() {
		count := v.countOn(n, &request)
		if count == 0 {
			continue
		}
		if tasks == 1 {
			return 1
		}
		domain := policy.DomainOf(v.Class, n, together)
		if inDomain[domain] == nil {
			inDomain[domain] = make([]int, len(v.Rules)+1)
		}
		inDomain[domain][len(v.Rules)] += count
		for index, rule := range v.Rules {
			at := scope{domain, index, n.Attributes[rule.Scope]}
			added := min(count, min(rule.Max, tasks)+1-inScope[at])
			inScope[at] += added
			inDomain[domain][index] += added
		}
		most = max(most, slices.Min(inDomain[domain]))
		if most >= tasks {
			return tasks
		}
	}
	return most
}

func (v Survey) countOn(n *cluster.Node, request *machine.Request) int {
	if v.rooms == v.index.idle {
		return n.Count(request, new(machine.Load), &n.FreeIdle, nil, v.Class.Tasks)
	}
	room := roomNow(n)
	if !room.Fits(request.Need) { // The surveyor's notes may be old.
		return 0
	}
	return n.Count(request, &n.Loads[vector.Now], &room, n.Node.BusyPorts, v.Class.Tasks)
}

// gangScopes returns the attributes that keep a gang's tasks together whatever other jobs run.
func (v Survey) gangScopes() (scopes []schema.AttributeName) {
	for _, rule := range v.Rules {
		if rule.Min > 0 && (rule.Tag == "" || rule.Among == schema.AmongJob) {
			scopes = append(scopes, rule.Scope)
		}
	}
	return scopes
}
