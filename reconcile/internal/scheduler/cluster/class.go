package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"unique"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/filter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/mix"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/neighbours"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Class is a request class: what one placement asks of the nodes, for one task or a whole gang.
// Jobs that ask the same share a class, so that what is learnt of one holds for all. It never changes.
//
// The tasks of a class with roles are placed by their roles' classes. Its own Filter, Request and Rules
// are only what all of them ask for, which is enough to rule room out. It has no Charge.
type Class struct {
	Partition *Partition
	Filter    *filter.Filter
	// Request and Charge are those of one task.
	Request machine.Request
	Charge  schema.Amount
	// Tasks is how many tasks are placed at once, and Total is the need of them all.
	Tasks int
	Total vector.Vector
	Tags  []schema.Tag
	Rules []neighbours.Rule
	// Image is preferred on nodes that are otherwise equal. It is 0 for tasks with none.
	Image schema.ImageKey
	// Roles is nil if all tasks are alike. IsRole says that this is the class of one role of several.
	Roles  []RoleClass
	IsRole bool

	// largest is set only with roles.
	largest  vector.Vector
	key      classKey
	untagged Untagged
	// shape is worked out when it is first asked for.
	shape Shape
	// typed holds what withType has returned.
	typed []*Class
	// liveJobs counts the jobs of the class, and liveTasks their replicas.
	liveJobs, liveTasks int
}

// Untagged identifies a class but for its tags.
type Untagged = unique.Handle[untaggedKey]

type untaggedKey struct {
	need   string
	tasks  int
	filter *filter.Filter
	extras unique.Handle[extras]
}

// extras spells out the rest of a class, which most classes have in common.
type extras struct {
	request, rules, roles string
	isRole                bool
	image                 schema.ImageKey
}

type classKey struct {
	untaggedKey
	// tags is zero for a class with none.
	tags unique.Handle[string]
}

func keyOf(class *Class) classKey {
	rest := extras{request: class.Request.Key(), isRole: class.IsRole, image: class.Image}
	for _, rule := range class.Rules {
		rest.rules += rule.Text + strconv.FormatBool(rule.CountsOwn(class.Tags)) + strconv.Itoa(rule.Role)
	}
	for _, role := range class.Roles {
		rest.roles += fmt.Sprintf("%s %p ", role.Name, role.Class)
	}
	key := classKey{untaggedKey: untaggedKey{need: class.Need().Key(), tasks: class.Tasks, filter: class.Filter, extras: unique.Make(rest)}}
	if len(class.Tags) > 0 {
		key.tags = unique.Make(fmt.Sprint(class.Tags))
	}
	return key
}

// complete works out what follows from the rest of a new class.
func (class *Class) complete(key classKey) {
	class.key = key
	switch {
	case class.HasRoles():
		class.sumUpRoles()
	case class.Tasks > 1:
		class.Total = class.Need().Scaled(class.Tasks)
	default:
		class.Total = class.Need()
	}
}

// Untagged is equal for classes that differ only in their tags. Most classes are never asked for it.
func (class *Class) Untagged() Untagged {
	if class.untagged == (Untagged{}) {
		class.untagged = unique.Make(class.key.untaggedKey)
	}
	return class.untagged
}

// Need returns what one task needs.
func (class *Class) Need() vector.Vector { return class.Request.Need }

// Largest returns the most that one task needs, on each axis.
func (class *Class) Largest() vector.Vector {
	if class.HasRoles() {
		return class.largest
	}
	return class.Need()
}

// NeedOf returns what some whole placements need, given how many tasks they have, as a need and its factor.
func (class *Class) NeedOf(tasks int) (need vector.Vector, times int) {
	if class.HasRoles() {
		return class.Total, tasks / class.Tasks
	}
	return class.Need(), tasks
}

// IsInGang reports whether the class's tasks are a gang, or a part of one.
func (class *Class) IsInGang() bool { return class.Tasks > 1 || class.IsRole }

// RequestOf returns the request of the task at a position. The first task of a gang, or of each of
// its roles, also needs a port to meet at.
func (class *Class) RequestOf(position int) *machine.Request {
	if position == 0 && class.IsInGang() {
		return class.Request.WithMasterPort()
	}
	return &class.Request
}

// withType returns the class that also needs its GPUs on the axis of a type. It lives as long as this one.
func (class *Class) withType(axis vector.Axis) *Class {
	for _, typed := range class.typed {
		if typed.Need()[axis] > 0 {
			return typed
		}
	}
	typed := &Class{Partition: class.Partition, Filter: class.Filter, Request: class.Request, Charge: class.Charge, Tasks: class.Tasks, Tags: class.Tags, Rules: class.Rules, Image: class.Image}
	typed.Request.Need = slices.Clone(class.Need())
	typed.Request.Need[axis] = class.Need()[vector.GPU]
	typed.complete(keyOf(typed))
	class.typed = append(class.typed, typed)
	return typed
}

// AnswerOf returns how a node meets the class's conditions.
func (class *Class) AnswerOf(n *Node) filter.Answer { return class.Filter.Ask(n.Machine, n.stamp) }

// MustPullOn reports whether a task of the class has an image that a node does not list.
func (class *Class) MustPullOn(n *Node) bool {
	return class.Image != 0 && !slices.Contains(n.Node.Images, class.Image)
}

// classIndex holds the classes and the filters of the live jobs.
type classIndex struct {
	byKey   map[classKey]*Class
	filters map[filter.Key]*sharedFilter
	answers *filter.Memory
	// settings is a cache, by appendRequestKey.
	settings map[string]*Settings
}

type sharedFilter struct {
	*filter.Filter
	classes int
}

func newClassIndex() classIndex {
	return classIndex{map[classKey]*Class{}, map[filter.Key]*sharedFilter{}, new(filter.Memory), map[string]*Settings{}}
}

// intern returns the known class that equals a new one, or else completes and keeps the new one.
func (x *classIndex) intern(class *Class) *Class {
	shared := x.filters[class.Filter.Key]
	if shared == nil {
		shared = &sharedFilter{Filter: class.Filter}
		shared.RememberIn(x.answers)
		x.filters[shared.Key] = shared
	}
	class.Filter = shared.Filter
	key := keyOf(class)
	if known := x.byKey[key]; known != nil {
		return known
	}
	class.complete(key)
	x.byKey[key] = class
	shared.classes++
	return class
}

// countJob adds 1 or -1 jobs. Its replicas count only in its own class, so that the mix has each once.
func (x *classIndex) countJob(j *Job, change int) {
	tasks := change * j.Spec.Replicas
	for class := range j.indexedClasses {
		x.count(class, change, tasks)
		tasks = 0
	}
}

// count adds to the jobs and tasks of a class and of its roles. It forgets a class once its last job has ended.
func (x *classIndex) count(class *Class, jobs, tasks int) {
	for _, role := range class.Roles {
		x.count(role.Class, jobs, tasks/class.Tasks*role.Class.Tasks)
	}
	class.liveJobs += jobs
	class.liveTasks += tasks
	if class.liveJobs > 0 {
		return
	}
	delete(x.byKey, class.key)
	shared := x.filters[class.Filter.Key]
	shared.classes--
	if shared.classes == 0 {
		delete(x.filters, class.Filter.Key)
	}
}

func (x *classIndex) requests() []mix.Request {
	requests := make([]mix.Request, 0, len(x.byKey))
	for _, class := range x.byKey {
		if !class.HasRoles() {
			requests = append(requests, mix.Request{Need: class.Need(), Filter: class.Filter, Tasks: class.liveTasks})
		}
	}
	return requests
}
