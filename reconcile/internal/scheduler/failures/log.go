package failures

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/heap"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/sorted"
	"github.com/clusterctl/clusterctl/schema"
)

// Log holds the streaks of one cluster. Every change goes through put or drop.
type Log struct {
	now   time.Time
	nodes int
	// users holds those that have a streak, and timers every streak.
	users  map[schema.UserName]*user
	timers heap.Heap[*streak]
	// accused counts the nodes that enough streaks blame to make them suspect.
	accused  int
	onChange func(node schema.NodeName, mustStore bool)
}

// user is someone's streaks. Those in paused have, or have had, a pause.
type user struct {
	streaks, paused map[*streak]struct{}
	// hasSubmitted says that no pause has begun since the user's last job.
	hasSubmitted bool
}

// NewLog returns an empty log. It calls onChange whenever a node's standing may have changed.
// What the time alone has changed need not be stored.
func NewLog(onChange func(node schema.NodeName, mustStore bool)) *Log {
	return &Log{users: map[schema.UserName]*user{}, onChange: onChange}
}

// AddNode returns a new node's part of the log.
func (l *Log) AddNode(name schema.NodeName) *Node {
	l.nodes++
	return &Node{log: l, name: name}
}

// Load makes a node's streaks those that are stored.
func (l *Log) Load(n *Node, records []schema.Failures) {
	if slices.Equal(records, n.Records()) {
		return
	}
	for len(n.streaks) > 0 {
		l.drop(n.streaks[0])
	}
	for _, record := range records {
		l.put(n, record)
	}
}

// RemoveNode forgets a node.
func (l *Log) RemoveNode(n *Node) {
	l.Forgive(n)
	l.nodes--
}

// Forgive ends every streak on a node.
func (l *Log) Forgive(n *Node) {
	for len(n.streaks) > 0 {
		l.drop(n.streaks[0])
		l.onChange(n.name, true)
	}
}

// areMany reports whether failures on so many nodes are the fault of the user's jobs.
func (l *Log) areMany(nodes int) bool { return nodes > max(3, l.nodes/10) }

// MayDistrust is false if every node is Trusted by a user.
func (l *Log) MayDistrust(name schema.UserName) bool {
	u := l.users[name]
	return l.accused > 0 || u != nil && len(u.paused) > 0 && !l.areMany(len(u.paused))
}

// Failed records that a user's task, which was placed at some time, has failed at once.
func (l *Log) Failed(now time.Time, n *Node, name schema.UserName, placedAt time.Time) {
	if len(n.streaks) >= maxStreaks && n.streakOf(name) == nil {
		l.drop(slices.MinFunc(n.streaks, func(a, b *streak) int { return a.Last.Compare(b.Last) }))
	}
	l.update(n, afterFailure(n.Of(name), now, placedAt))
}

// Started records that a user's task will have worked at some moment, if it lasts.
func (l *Log) Started(n *Node, name schema.UserName, provenAt time.Time) {
	if s := n.streakOf(name); s != nil && provenAt.After(s.provenAt) {
		s.provenAt = provenAt
		l.arm(s)
	}
}

// Worked records that a task of a job has proved to work at some moment. That bears only on the
// failures before it, so it does no harm to tell the log again, or out of order.
func (l *Log) Worked(at time.Time, n *Node, job *schema.Job) {
	for _, s := range slices.Clone(n.streaks) {
		switch record := s.Failures; {
		case s.User == job.Spec.User && at.After(s.First):
			l.drop(s)
			l.onChange(n.name, true)
		case at.After(s.Last) && !s.OthersWork:
			record.OthersWork = true
			l.update(n, record)
		}
	}
	u := l.users[job.Spec.User]
	if u == nil {
		return
	}
	for s := range u.streaks {
		// A job that came later may be the same one, mended.
		if record := s.Failures; !s.WorksElsewhere && at.After(s.First) && !job.SubmittedAt.After(s.First) {
			record.WorksElsewhere = true
			l.update(s.node, record)
		}
	}
}

// Submitted cuts a user's pauses short, since their new job may be the one that works.
func (l *Log) Submitted(name schema.UserName) {
	u := l.users[name]
	if u == nil || u.hasSubmitted {
		return
	}
	for s := range u.paused {
		if record, soonest := s.Failures, s.Last.Add(shortestPause); s.Until.After(soonest) {
			record.Until = soonest
			l.update(s.node, record)
		}
	}
	u.hasSubmitted = true
}

// SetTime ends the pauses and forgets the streaks whose time is up.
func (l *Log) SetTime(now time.Time) {
	l.now = now
	for l.timers.Len() > 0 && !l.timers.Top().wakeAt.After(now) {
		s := l.timers.Top()
		if s.forgetAt().After(now) {
			l.arm(s)
		} else {
			l.drop(s)
		}
		l.onChange(s.node.name, false)
	}
}

// NextTimer returns when the time alone can next change a standing, or the zero time.
func (l *Log) NextTimer() time.Time {
	if l.timers.Len() == 0 {
		return time.Time{}
	}
	return l.timers.Top().wakeAt
}

func (l *Log) arm(s *streak) {
	s.wakeAt = s.forgetAt()
	for _, moment := range []time.Time{s.Until, s.provenAt} {
		if moment.After(l.now) && moment.Before(s.wakeAt) {
			s.wakeAt = moment
		}
	}
	l.timers.Put(s)
}

func (l *Log) update(n *Node, record schema.Failures) {
	l.put(n, record)
	l.onChange(n.name, true)
}

// put adds a streak, or replaces its record.
func (l *Log) put(n *Node, record schema.Failures) {
	s := n.streakOf(record.User)
	if s == nil {
		s = l.add(n, record)
	} else {
		l.countBlame(s, -1)
	}
	s.Failures = record
	l.countBlame(s, 1)
	if s.Pause > 0 {
		s.user.paused[s] = struct{}{}
	}
	if s.Until.After(s.Last.Add(shortestPause)) {
		s.user.hasSubmitted = false
	}
	l.arm(s)
}

func (l *Log) add(n *Node, record schema.Failures) *streak {
	u := l.users[record.User]
	if u == nil {
		u = &user{streaks: map[*streak]struct{}{}, paused: map[*streak]struct{}{}}
		l.users[record.User] = u
	}
	// A task that was placed before the first failure may yet work.
	s := &streak{Failures: record, node: n, user: u, provenAt: record.First.Add(ProvingTime)}
	u.streaks[s] = struct{}{}
	n.streaks = sorted.Insert(n.streaks, s, compareUsers)
	return s
}

func (l *Log) drop(s *streak) {
	l.countBlame(s, -1)
	l.timers.Remove(s)
	s.node.streaks = sorted.Remove(s.node.streaks, s, compareUsers)
	delete(s.user.streaks, s)
	delete(s.user.paused, s)
	if len(s.user.streaks) == 0 {
		delete(l.users, s.User)
	}
}

func (l *Log) countBlame(s *streak, change int) {
	if !s.blamesNode() {
		return
	}
	before := s.node.blames
	s.node.blames += change
	if max(before, before+change) == usersToSuspect {
		l.accused += change
	}
}
