package pending

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
)

// queue is a queue in one partition. During a pass, the tree of queues holds the subqueues that are
// on offer, and says which of them is next.
//
// A subqueue is offered under its covered depth (see shares.Account.CoveredDepth), since a queue
// that is below its guarantee goes first only with the jobs that the guarantee is about.
type queue struct {
	account *shares.Account
	parent  *queue
	// offered counts the subqueues on offer here and below, by covered depth up to the queue's own.
	offered []int
	// byShare lists the children that have an offer, and byLevel those with one that their guarantee
	// is about. A child that has run out of offers stays until it is first.
	byShare, byLevel []*queue
	// isSorted is false if a child's use has changed since the lists were sorted.
	isSorted bool
	// isByShare and isByLevel say whether the queue is in its parent's lists.
	isByShare, isByLevel bool
	// leaf is nil for a queue that has children.
	*leaf
}

// offerAll begins a leaf's pass.
func (q *queue) offerAll() {
	for _, s := range q.subqueues {
		s.rewind()
		if u := s.user; u.sharedInPass != q.passes {
			u.share, u.sharedInPass = policy.UserShare(s.Job()), q.passes
		}
		q.offer(s)
	}
	q.unsort()
}

// unsort follows a change in the queue's use.
func (q *queue) unsort() {
	for ; q != nil; q = q.parent {
		q.isSorted = false
	}
}

func (q *queue) offer(s *Subqueue) {
	depth := q.account.CoveredDepth(s.anyTotal)
	turn := &s.user.turns[depth]
	turn.subqueues.Put(s)
	q.turns[depth].Put(turn)
	for ; q != nil; q = q.parent {
		q.offered[min(depth, q.account.Depth)]++
		if q.parent != nil {
			q.enlist(depth >= q.account.Depth)
		}
	}
}

func (q *queue) enlist(isCovered bool) {
	if !q.isByShare {
		q.isByShare = true
		q.parent.byShare = append(q.parent.byShare, q)
		q.parent.isSorted = false
	}
	if isCovered && !q.isByLevel {
		q.isByLevel = true
		q.parent.byLevel = append(q.parent.byLevel, q)
		q.parent.isSorted = false
	}
}

// hasOffer reports whether a subqueue here or below is covered down to depth, which is at most the queue's.
func (q *queue) hasOffer(depth int) bool {
	return slices.ContainsFunc(q.offered[depth:], func(count int) bool { return count > 0 })
}

// takeNext goes down the tree. At each level it takes the child that is furthest below its
// guarantee, or else the one with the lowest share.
func (q *queue) takeNext() *Subqueue {
	if !q.hasOffer(0) {
		return nil
	}
	depth := 0
	for q.leaf == nil {
		q.sortChildren()
		if len(q.byLevel) > 0 && q.byLevel[0].account.Below() {
			q = q.byLevel[0]
			depth = q.account.Depth
		} else {
			q = q.byShare[slices.IndexFunc(q.byShare, func(child *queue) bool { return child.hasOffer(depth) })]
		}
	}
	return q.takeSubqueue(depth)
}

// sortChildren leaves first in each list a child that has such an offer.
func (q *queue) sortChildren() {
	if !q.isSorted { // A stable sort is quick on a list that is nearly in order.
		slices.SortStableFunc(q.byShare, func(a, b *queue) int { return shares.CompareShares(a.account, b.account) })
		slices.SortStableFunc(q.byLevel, func(a, b *queue) int { return shares.CompareOwed(a.account, b.account) })
		q.isSorted = true
	}
	for !q.byShare[0].hasOffer(0) {
		q.byShare[0].isByShare = false
		q.byShare = q.byShare[1:]
	}
	for len(q.byLevel) > 0 && !q.byLevel[0].hasOffer(q.account.Depth+1) {
		q.byLevel[0].isByLevel = false
		q.byLevel = q.byLevel[1:]
	}
}

// takeSubqueue takes the first of a leaf's subqueues that are covered down to at least some depth.
func (q *queue) takeSubqueue(least int) *Subqueue {
	var first *userTurn
	var firstDepth int
	for depth := least; depth < len(q.turns); depth++ {
		if turns := &q.turns[depth]; turns.Len() > 0 && (first == nil || turns.Top().Before(first)) {
			first, firstDepth = turns.Top(), depth
		}
	}
	q.turns[firstDepth].Remove(first)
	s := first.subqueues.Top()
	first.subqueues.Remove(s)
	if first.subqueues.Len() > 0 {
		q.turns[firstDepth].Put(first)
	}
	for ; q != nil; q = q.parent {
		q.offered[min(firstDepth, q.account.Depth)]--
	}
	return s
}
