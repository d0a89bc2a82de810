package pending

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// leaf holds the subqueues of a queue that has no children.
type leaf struct {
	// subqueues are in no order.
	subqueues []*Subqueue
	byKey     map[subqueueKey]*Subqueue
	users     map[schema.UserName]*user
	// turns holds the users that have subqueues on offer, by covered depth.
	turns []heap.Heap[*userTurn]
	// passes counts those that have begun while it had a subqueue.
	passes int
}

type subqueueKey struct {
	user  schema.UserName
	shape cluster.Shape
	// apart is nil, unless the subqueue is for this one job or variant alone. See policy.StandsApart.
	apart *cluster.Job
}

// user is someone who has subqueues in a queue.
type user struct {
	subqueues int
	// share has last been worked out anew in its leaf's pass number sharedInPass.
	share        float64
	sharedInPass int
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
	return &leaf{byKey: map[subqueueKey]*Subqueue{}, users: map[schema.UserName]*user{}, turns: make([]heap.Heap[*userTurn], depth+1)}
}

// add files a variant of a job, and makes its subqueue if there is none.
func (q *queue) add(j *cluster.Job, rank int, place filing) *entry {
	key := place.subqueue
	s := q.byKey[key]
	if s != nil {
		return s.add(j, rank, place.kind)
	}
	u := q.users[key.user]
	if u == nil {
		u = &user{turns: make([]userTurn, len(q.turns))}
		q.users[key.user] = u
	}
	u.subqueues++
	s = &Subqueue{queue: q, key: key, position: len(q.subqueues), user: u, anyTotal: j.Variants()[rank].Class.Total, kinds: map[kindKey]*kind{}}
	q.byKey[key] = s
	q.subqueues = append(q.subqueues, s)
	return s.add(j, rank, place.kind)
}

// remove takes a job out, and drops its subqueue if that is then empty.
func (f *leaf) remove(e *entry) {
	s := e.subqueue
	s.remove(e)
	if len(s.entries) > 0 {
		return
	}
	last := f.subqueues[len(f.subqueues)-1]
	last.position = s.position
	f.subqueues[s.position] = last
	f.subqueues = f.subqueues[:len(f.subqueues)-1]
	delete(f.byKey, s.key)
	s.user.subqueues--
	if s.user.subqueues == 0 {
		delete(f.users, s.key.user)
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
