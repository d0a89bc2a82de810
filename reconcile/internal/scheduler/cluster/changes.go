package cluster

import "iter"

// Versions count the kinds of change that can outdate a whole cache. A cache notes those that it
// depends on, and starts afresh when one has moved. It follows single nodes with ChangedSince.
type Versions struct {
	// Inventory counts lasting changes of nodes: all but those that come and go with tasks and agents.
	Inventory int
	// Removals counts the nodes that have been forgotten. Each is a change of the inventory too.
	Removals int
	// Availability counts the times that a node has stopped or begun to take work for the moment.
	Availability int
	// Mix counts the changes of what packing prefers.
	Mix int
	// Shares counts the changes of capacity, and so of guarantees, limits and shares.
	Shares int
	// Failures counts the changes of what is on record against nodes.
	Failures int
}

// Activity counts what passes have done.
type Activity struct{ Placements, Evictions, Reservations int }

// CacheLimit is the most items that each cache may hold. No decision depends on it.
type CacheLimit int

const (
	// FullCaches grow with the number of nodes.
	FullCaches CacheLimit = -1
	// NoCaches has everything worked out anew each time, in the plainest way.
	NoCaches CacheLimit = 0
)

// CacheItems returns the limit as a number.
func (c *Cluster) CacheItems() int {
	if c.CacheLimit == FullCaches {
		return 1<<16 + 100*len(c.Nodes)
	}
	return int(c.CacheLimit)
}

// Revision numbers the changes to the room on nodes, those of trials included.
type Revision int

// changeLog is a linked list of all nodes, in the order of their last change.
type changeLog struct {
	revision Revision
	newest   *Node
}

func (l *changeLog) add(n *Node) {
	l.revision++
	n.Revision = l.revision
	l.remove(n)
	if l.newest != nil {
		l.newest.newer = n
	}
	n.older = l.newest
	l.newest = n
}

func (l *changeLog) remove(n *Node) {
	if l.newest == n {
		l.newest = n.older
	}
	if n.older != nil {
		n.older.newer = n.newer
	}
	if n.newer != nil {
		n.newer.older = n.older
	}
	n.older, n.newer = nil, nil
}

// Revision returns that of the last change.
func (c *Cluster) Revision() Revision { return c.changes.revision }

// ChangedSince yields each node that has changed after a revision, the newest change first.
// No node may change meanwhile.
func (c *Cluster) ChangedSince(seen Revision) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for n := c.changes.newest; n != nil && n.Revision > seen; n = n.older {
			if !yield(n) {
				return
			}
		}
	}
}

// WatchJobs has a function called after each change that may let a job start, or keep it from that.
func (c *Cluster) WatchJobs(onChange func(*Job)) {
	earlier := c.onJobChange
	c.onJobChange = func(j *Job) {
		earlier(j)
		onChange(j)
	}
}

func (c *Cluster) jobChanged(j *Job) {
	c.isSettled = false
	c.onJobChange(j.Base)
}

// IsSettled reports whether nothing that bears on a decision has changed since MarkSettled.
func (c *Cluster) IsSettled() bool { return c.isSettled }

// MarkSettled records that passes have done all that can be done.
func (c *Cluster) MarkSettled() { c.isSettled = true }
