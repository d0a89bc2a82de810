package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// shape is what one placement asks of the nodes: one task, or a whole gang.
// Jobs that ask the same share a shape, which is judged once.
type shape struct {
	key shapeKey
	// users counts the live jobs that have the shape.
	users   int
	request machine.Request
	charge  schema.Amount
	tasks   int
	// total is the need of all its tasks.
	total  vector.Vector
	filter *filter
	// same lists the attributes on which its tasks' nodes must agree.
	same []schema.AttributeName
	// stuck says that no place was found, and that no node has had room for a task since.
	stuck bool
	// misfit is why the shape fits nowhere even on empty nodes, as of the inventory misfitAt.
	misfit   string
	misfitAt int
}

type shapeKey struct {
	request string
	tasks   int
	filter  *filter
}

// filter is the conditions on a task's node, with each node's answer.
type filter struct {
	key     filterKey
	users   int
	pool    schema.PoolName
	require []schema.Condition
	answers []answer
}

type filterKey struct {
	pool       schema.PoolName
	conditions string
}

// answer holds for the node whose inventory count it has.
type answer struct {
	inventory int
	admitted  bool
}

func (f *filter) inPool(n *node) bool { return f.pool == "" || f.pool == n.Pool }

func (f *filter) admits(n *node) bool {
	if len(f.require) == 0 {
		return f.inPool(n)
	}
	if missing := n.slot + 1 - len(f.answers); missing > 0 {
		f.answers = append(f.answers, make([]answer, missing)...)
	}
	known := &f.answers[n.slot]
	if known.inventory != n.inventory {
		*known = answer{n.inventory, f.inPool(n) && f.failedClause(n) < 0}
	}
	return known.admitted
}

// failedClause returns the first required clause that a node does not meet, or -1.
func (f *filter) failedClause(n *node) int {
	return slices.IndexFunc(f.require, func(clause schema.Condition) bool { return !clause.Holds(n.Attributes) })
}

// rulesOf returns a job's own rules, and those of its queue and of the queues above.
func (s *Scheduler) rulesOf(j *job) []schema.Placement {
	rules := slices.Clip(j.Spec.Constraints)
	names := slices.Clip(j.Spec.Placements)
	for q := j.queue; q != nil; q = q.parent {
		names = append(names, q.Placements...)
	}
	for _, name := range names {
		rules = append(rules, s.spec.Placements[name])
	}
	return rules
}

func (s *Scheduler) acquireFilter(pool schema.PoolName, rules []schema.Placement) *filter {
	wanted := filter{pool: pool}
	var conditions strings.Builder
	for _, rule := range rules {
		if rule.Require != nil {
			wanted.require = append(wanted.require, rule.Require.Clauses()...)
			conditions.WriteString(rule.Require.String() + "\n")
		}
	}
	wanted.key = filterKey{pool, conditions.String()}
	if s.filters[wanted.key] == nil {
		s.filters[wanted.key] = &wanted
	}
	f := s.filters[wanted.key]
	f.users++
	return f
}

func (s *Scheduler) acquireShape(j *job, pool schema.PoolName) *shape {
	charge := s.spec.Cluster.Charge(j.Spec.Resources)
	request := machine.Request{
		Need: s.axes.Vector(charge), GPUIndexes: j.Spec.GPUIndexes, GPULink: j.Spec.GPULink,
		Ports: machine.PortOrder(j.Spec.Ports), Packing: s.spec.Cluster.Packing,
	}
	key := shapeKey{request: fmt.Sprint(request), tasks: 1, filter: s.acquireFilter(pool, s.rulesOf(j))}
	if j.Spec.IsGang() {
		key.tasks = j.Spec.Replicas
	}
	sh := s.shapes[key]
	if sh == nil {
		sh = &shape{key: key, request: request, charge: charge, tasks: key.tasks, total: request.Need.Times(key.tasks), filter: key.filter, misfitAt: -1}
		if sh.tasks > 1 && charge[schema.GPU] > 0 {
			sh.same = []schema.AttributeName{schema.GPUModelAttribute}
		}
		s.shapes[key] = sh
	}
	sh.users++
	return sh
}

func (s *Scheduler) releaseShape(sh *shape) {
	if sh.users--; sh.users == 0 {
		delete(s.shapes, sh.key)
	}
	if sh.filter.users--; sh.filter.users == 0 {
		delete(s.filters, sh.filter.key)
	}
}

// requestOf returns the request of the shape's task at a position.
func (sh *shape) requestOf(position int) *machine.Request {
	if position == 0 && sh.tasks > 1 {
		return sh.request.WithMasterPort()
	}
	return &sh.request
}

// domain is the values that a node has for a shape's same attributes. All its tasks go to one domain.
type domain string

func (sh *shape) domainOf(n *node) domain {
	var values string
	for index, attribute := range sh.same {
		if index > 0 {
			values += "\x00"
		}
		values += n.Attributes[attribute]
	}
	return domain(values)
}
