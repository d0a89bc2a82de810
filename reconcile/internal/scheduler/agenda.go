package scheduler

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// branch is a queue in one partition. During a pass, the branches together are the agenda:
// the lines that are still to be tried, and which of them is next.
//
// A line is filed under its covered depth (see shares.Account.CoveredDepth), since a queue
// that is below its guarantee goes first only with the jobs that the guarantee is about.
type branch struct {
	account *shares.Account
	tree    *shares.Tree
	// isFair says that a leaf's users go by their shares.
	isFair   bool
	parent   *branch
	children []*branch
	// users is each user's use of a leaf.
	users usersUse
	// running holds a leaf's jobs that have a task on a node, or a claim.
	running map[*job]struct{}
	// bundles holds a leaf's waiting jobs.
	bundles map[bundleKey]*bundle
	waiters map[schema.UserName]*waiter
	// isShuffled says that the order of a leaf's lines may have changed since the last pass began.
	isShuffled bool
	// pass counts the passes that a leaf has had lines in.
	pass, allRousedIn int
	// hold is the one hold of a leaf, or nil.
	hold *reservation
	// open counts the lines on the agenda here and below, by covered depth up to the branch's own.
	open []int
	// turns holds a leaf's users that have lines on the agenda, by covered depth.
	turns []heap.Heap[*turn]
}

// turn is one user's lines at one covered depth of a leaf.
type turn struct {
	heap.Slot
	lines heap.Heap[*line]
}

// Before implements heap.Item.
func (t *turn) Before(other *turn) bool {
	return t.lines.Top().Before(other.lines.Top())
}

func (s *Scheduler) growBranch(p *partition, account *shares.Account, parent *branch) *branch {
	b := &branch{
		account: account, tree: p.tree, parent: parent, users: usersUse{}, running: make(map[*job]struct{}),
		open: make([]int, account.Depth+1), turns: make([]heap.Heap[*turn], account.Depth+1),
	}
	p.branches[account], b.isFair = b, parent != nil && s.queues[account.Name].Order == schema.FairOrder
	for _, child := range account.Children {
		b.children = append(b.children, s.growBranch(p, child, b))
	}
	return b
}

func (b *branch) count(depth, change int) {
	for ; b != nil; b = b.parent {
		b.open[min(depth, b.account.Depth)] += change
	}
}

// hasOpen reports whether a line here or below is covered down to depth, which is at most the branch's.
func (b *branch) hasOpen(depth int) bool {
	return slices.ContainsFunc(b.open[depth:], func(count int) bool { return count > 0 })
}

// putOnAgenda files a line that is not empty, by its first job and its user's present share.
func (b *branch) putOnAgenda(l *line) {
	depth := b.account.CoveredDepth(l.bundle.key.shape.total)
	t := &l.user.turns[depth]
	t.lines.Put(l)
	b.turns[depth].Put(t)
	b.count(depth, 1)
}

// userShare is 0 in a queue with the order "fifo".
func (b *branch) userShare(user schema.UserName) float64 {
	if used := b.users[user][vector.Later]; used != nil && b.isFair {
		return b.tree.Share(used)
	}
	return 0
}

// reorderUser follows a change in the share of a job's user, during a pass of its partition.
func (j *job) reorderUser() {
	b := j.branch
	if user := b.waiters[j.Spec.User]; user != nil {
		user.share = b.userShare(user.name)
		for depth := range b.turns {
			if t := &user.turns[depth]; t.Queued() {
				b.turns[depth].Put(t)
			}
		}
	}
	b.rouseAll()
}

// takeNext takes the line that is next off the agenda, or returns nil.
func (p *partition) takeNext() *line {
	b, depth := p.branches[p.tree.Root], 0
	if !b.hasOpen(0) {
		return nil
	}
	for len(b.children) > 0 {
		if owed := b.first(b.account.Depth+1, (*shares.Account).Below, shares.CompareOwed); owed != nil {
			b, depth = owed, owed.account.Depth
		} else {
			b = b.first(depth, func(*shares.Account) bool { return true }, shares.CompareShares)
		}
	}
	var next *turn
	for candidate := depth; candidate < len(b.turns); candidate++ {
		if turns := &b.turns[candidate]; turns.Len() > 0 && (next == nil || turns.Top().Before(next)) {
			next, depth = turns.Top(), candidate
		}
	}
	b.turns[depth].Remove(next)
	l := next.lines.Top()
	if next.lines.Remove(l); next.lines.Len() > 0 {
		b.turns[depth].Put(next)
	}
	b.count(depth, -1)
	return l
}

// first returns the first of the eligible children that have a line covered down to depth.
func (b *branch) first(depth int, eligible func(*shares.Account) bool, compare func(a, b *shares.Account) int) *branch {
	var first *branch
	for _, child := range b.children {
		if eligible(child.account) && child.hasOpen(depth) && (first == nil || compare(child.account, first.account) < 0) {
			first = child
		}
	}
	return first
}
