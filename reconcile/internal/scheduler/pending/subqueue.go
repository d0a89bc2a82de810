package pending

import (
	"iter"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Subqueue is one user's pending jobs of one queue and one shape.
type Subqueue struct {
	heap.Slot
	queue *queue
	key   subqueueKey
	// position is its place in its leaf's list.
	position int
	user     *user
	// anyTotal is what one of its jobs needs. They all need the same resources.
	anyTotal vector.Vector
	// entries are in the order of their turns.
	entries []*entry
	kinds   map[kindKey]*kind
	floor   floor
	// head is zero from any change in the entries until it is next needed.
	head head

	// The rest is about the present pass. next is the entry whose turn it is, and job and turn are that entry's.
	next int
	job  *cluster.Job
	turn policy.Turn
	// awaitsTurnInPass is its leaf's last pass in which AwaitTurn was called.
	awaitsTurnInPass int
	// kindsLeft counts the kinds that have not been ruled out.
	kindsLeft int
	// isPlacing says that its last turn ended in a placement, and hasFailed that an earlier one did not.
	isPlacing, hasFailed bool
}

// head is what each pass reads of each subqueue. Kept here, it spares a walk through memory to the first job.
type head struct {
	job, floor *cluster.Job
	turn       policy.Turn
}

func (s *Subqueue) currentHead() *head {
	if s.head.job == nil {
		s.head = head{job: s.entries[0].job(), floor: s.floor.standIn(s.entries, s.kinds), turn: s.entries[0].turn}
	}
	return &s.head
}

// entry is a variant of a job, with what it was filed by.
type entry struct {
	base     *cluster.Job
	turn     policy.Turn
	size     size
	kind     *kind
	subqueue *Subqueue
}

func (e *entry) job() *cluster.Job { return e.base.Variants()[e.turn.Variant] }

func (e *entry) filing() filing { return filing{e.subqueue.key, e.kind.key} }

func compareEntries(a, b *entry) int { return a.turn.Compare(b.turn) }

// kind is the jobs of a subqueue that differ only in their size and age.
type kind struct {
	key  kindKey
	jobs int
	// ruledOut is what has failed in its leaf's pass number ruledOutInPass.
	ruledOut       ruledOut
	ruledOutInPass int
}

type kindKey struct {
	cluster.Kind
	priority                         int
	mayEvict, isService, isOpenEnded bool
	// overhang is by how much its Reach exceeds its size's time. It is set only in a cluster with windows.
	overhang schema.Duration
}

func kindKeyOf(j *cluster.Job) kindKey {
	key := kindKey{j.Class.Kind(), j.Spec.Priority, policy.HasEvictionsLeft(j), j.IsService, policy.IsOpenEnded(j.Settings, j.TimeLimit), 0}
	if !j.Partition.Calendar.IsEmpty() {
		key.overhang = j.Reach - policy.RunTime(j)
	}
	return key
}

// Job returns the job whose turn it is.
func (s *Subqueue) Job() *cluster.Job { return s.job }

// frontLength bounds a Front.
const frontLength = 256

// Front is a subqueue's Job and the next few jobs behind it. It stays good for the rest of the pass.
type Front struct {
	first   *cluster.Job
	entries []*entry
}

// Front returns the present one.
func (s *Subqueue) Front() Front {
	return Front{s.job, s.entries[s.next:min(s.next+frontLength, len(s.entries))]}
}

// First returns its first job.
func (f Front) First() *cluster.Job { return f.first }

// Jobs yields, in the order of their turns, its jobs that pass a test. That sees the job itself, so no variant is made in vain.
func (f Front) Jobs(test func(base *cluster.Job) bool) iter.Seq[*cluster.Job] {
	return func(yield func(*cluster.Job) bool) {
		for _, e := range f.entries {
			if test(e.base) && !yield(e.job()) {
				return
			}
		}
	}
}

// Floor returns a job that asks for no more than any of the subqueue's, and has no less right.
func (s *Subqueue) Floor() *cluster.Job { return s.currentHead().floor }

// IsPlacing reports whether the subqueue's last turn in this pass ended in a placement.
func (s *Subqueue) IsPlacing() bool { return s.isPlacing }

// HasFailed reports whether one of the subqueue's jobs has been skipped in this pass.
func (s *Subqueue) HasFailed() bool { return s.hasFailed }

// AwaitTurn notes that room for one of the subqueue's jobs is coming free. For the rest of the pass, they evict only by a guarantee.
func (s *Subqueue) AwaitTurn() { s.awaitsTurnInPass = s.queue.passes }

// AwaitsTurn reports whether AwaitTurn has been called in this pass.
func (s *Subqueue) AwaitsTurn() bool { return s.awaitsTurnInPass == s.queue.passes }

// Before implements heap.Item.
func (s *Subqueue) Before(other *Subqueue) bool {
	mine, theirs := s.turn, other.turn
	mine.UserShare, theirs.UserShare = s.user.share, other.user.share
	return mine.Compare(theirs) < 0
}

// Placed follows a start or a claim of Job. The job keeps the turn if it has more tasks to place.
func (s *Subqueue) Placed(hasMore bool) {
	s.isPlacing = true
	if hasMore {
		s.offerFrom(s.next)
	} else {
		s.offerFrom(s.next + 1)
	}
}

// Omit takes the turn from Job, which has been placed as another variant.
func (s *Subqueue) Omit() { s.offerFrom(s.next + 1) }

// offerFrom gives a turn to the first job from some position on that has not been ruled out.
func (s *Subqueue) offerFrom(position int) {
	for ; position < len(s.entries) && s.kindsLeft > 0; position++ {
		e := s.entries[position]
		if e.kind.ruledOutInPass != s.queue.passes || !e.kind.ruledOut.has(e.size) {
			s.next, s.job, s.turn = position, e.job(), e.turn
			s.queue.offer(s)
			return
		}
	}
}

// rewind begins a pass.
func (s *Subqueue) rewind() {
	first := s.currentHead()
	s.next, s.job, s.turn = 0, first.job, first.turn
	s.kindsLeft = len(s.kinds)
	s.isPlacing, s.hasFailed = false, false
}

func (s *Subqueue) add(j *cluster.Job, rank int, key kindKey) *entry {
	k := s.kinds[key]
	if k == nil {
		k = &kind{key: key}
		s.kinds[key] = k
		s.floor.addKind(key.Kind)
	}
	k.jobs++
	e := &entry{base: j, turn: policy.TurnOf(j, 0), size: sizeOf(j), kind: k, subqueue: s}
	e.turn.Variant = rank
	s.entries = sorted.Insert(s.entries, e, compareEntries)
	s.floor.add(e.size)
	s.head = head{}
	return e
}

func (s *Subqueue) remove(e *entry) {
	s.entries = sorted.Remove(s.entries, e, compareEntries)
	s.floor.remove(e.size)
	s.head = head{}
	e.kind.jobs--
	if e.kind.jobs == 0 {
		delete(s.kinds, e.kind.key)
		s.floor.isRequireComplete = false
	}
}
