package pending

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// leaf holds the subqueues of a queue that has no children.
type leaf struct {
	groups map[groupKey]*group
	users  map[schema.UserName]*user
	// turns holds the users that have subqueues on offer, by covered depth.
	turns []heap.Heap[*userTurn]
	// pass counts the passes that the leaf has had subqueues in.
	pass, allOfferedInPass int
	// The groups' first subqueues and the users' shares hold until jobs come or go, which sets
	// isReordered, or one of these versions moves.
	isReordered               bool
	useVersion, sharesVersion int
}

// group is the subqueues of a queue that differ only in their user.
type group struct {
	key groupKey
	// subqueues are ordered by user.
	subqueues []*Subqueue
	// first is the subqueue whose turn came first when the pass began.
	first *Subqueue
}

// groupKey is all that could make one job of a queue fare otherwise than another, but for its
// user, its priority, its age and its time limit.
type groupKey struct {
	class               *cluster.Class
	mayEvict, isService bool
	// array gives an array a group of its own, since its tasks that run set it apart.
	array schema.JobID
}

func keyOf(j *cluster.Job) groupKey {
	if policy.StandsApart(j) {
		return groupKey{class: j.Class, array: j.ID}
	}
	return groupKey{class: j.Class, mayEvict: policy.HasEvictionsLeft(j), isService: j.IsService}
}

// user is someone who has subqueues in a queue.
type user struct {
	name      schema.UserName
	subqueues int
	share     float64
	// turns has one for each covered depth.
	turns []userTurn
}

// userTurn is one user's subqueues on offer at one covered depth.
type userTurn struct {
	heap.Slot
	subqueues heap.Heap[*Subqueue]
}

// Before implements heap.Item.
func (t *userTurn) Before(other *userTurn) bool {
	return t.subqueues.Top().Before(other.subqueues.Top())
}

func newLeaf(depth int) *leaf {
	return &leaf{groups: map[groupKey]*group{}, users: map[schema.UserName]*user{}, turns: make([]heap.Heap[*userTurn], depth+1)}
}

// subqueueFor makes the job's subqueue if there is none.
func (q *queue) subqueueFor(j *cluster.Job) *Subqueue {
	key := keyOf(j)
	g := q.groups[key]
	if g == nil {
		g = &group{key: key}
		q.groups[key] = g
	}
	index, isKnown := g.find(j.Spec.User)
	if isKnown {
		return g.subqueues[index]
	}
	u := q.users[j.Spec.User]
	if u == nil {
		u = &user{name: j.Spec.User, turns: make([]userTurn, len(q.turns))}
		q.users[u.name] = u
	}
	u.subqueues++
	g.subqueues = slices.Insert(g.subqueues, index, &Subqueue{queue: q, group: g, user: u})
	return g.subqueues[index]
}

func (g *group) find(name schema.UserName) (index int, isFound bool) {
	return slices.BinarySearchFunc(g.subqueues, name, func(s *Subqueue, name schema.UserName) int { return cmp.Compare(s.user.name, name) })
}

func (f *leaf) dropSubqueue(s *Subqueue) {
	s.user.subqueues--
	if s.user.subqueues == 0 {
		delete(f.users, s.user.name)
	}
	g := s.group
	index, _ := g.find(s.user.name)
	g.subqueues = slices.Delete(g.subqueues, index, index+1)
	if len(g.subqueues) == 0 {
		delete(f.groups, g.key)
	}
}

// findFirstSubqueues brings the users' shares up to date, and then each group's first subqueue.
func (f *leaf) findFirstSubqueues() {
	for _, u := range f.users {
		u.share = -1
	}
	for _, g := range f.groups {
		g.first = g.subqueues[0]
		for _, s := range g.subqueues {
			if s.user.share < 0 {
				s.user.share = policy.UserShare(s.jobs[0])
			}
			if s.next > 0 {
				s.pointAt(0)
			}
			if s.Before(g.first) {
				g.first = s
			}
		}
	}
}

// reorder follows a change in the share of a job's user.
func (f *leaf) reorder(j *cluster.Job) {
	u := f.users[j.Spec.User]
	if u == nil {
		return
	}
	u.share = policy.UserShare(j)
	for depth := range f.turns {
		if turn := &u.turns[depth]; turn.Queued() {
			f.turns[depth].Put(turn)
		}
	}
}
