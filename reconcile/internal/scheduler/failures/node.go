package failures

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	// usersToSuspect is how many users it takes to keep others off a node.
	usersToSuspect = 3
	// maxStreaks bounds a node's record. The streak whose last failure is oldest makes room.
	maxStreaks = 16
)

// Node is one node's part of a Log.
type Node struct {
	log  *Log
	name schema.NodeName
	// streaks are ordered by user.
	streaks []*streak
	// blames counts those that blame the node.
	blames int
}

// Standing is what a node's past means for one user. A higher one is worse.
type Standing int

// The standings.
const (
	// Trusted has nothing against it.
	Trusted Standing = iota
	// OnProbation has had a pause, and no task of the user has worked there since.
	OnProbation
	// Paused has just failed the user's tasks.
	Paused
	// Suspect has failed the tasks of several users, which work elsewhere.
	Suspect
)

// StandingWith returns the node's standing with a user.
func (n *Node) StandingWith(name schema.UserName) Standing {
	if len(n.streaks) == 0 {
		return Trusted
	}
	switch s := n.streakOf(name); {
	case n.Accusers() != nil:
		return Suspect
	case s == nil || s.Pause == 0 || n.log.areMany(len(s.user.paused)):
		return Trusted
	case s.Until.After(n.log.now):
		return Paused
	default:
		return OnProbation
	}
}

// Accusers returns the streaks that make the node suspect, or nil if it is not.
func (n *Node) Accusers() (records []schema.Failures) {
	if n.blames < usersToSuspect {
		return nil
	}
	for _, s := range n.streaks {
		if s.blamesNode() && !n.log.areMany(len(s.user.streaks)) {
			records = append(records, s.Failures)
		}
	}
	if len(records) < usersToSuspect {
		return nil
	}
	return records
}

// Of returns a user's streak on the node. Its Count is 0 if there is none.
func (n *Node) Of(name schema.UserName) schema.Failures {
	if s := n.streakOf(name); s != nil {
		return s.Failures
	}
	return schema.Failures{User: name}
}

// Records returns what must be stored of the node.
func (n *Node) Records() (records []schema.Failures) {
	for _, s := range n.streaks {
		records = append(records, s.Failures)
	}
	return records
}

func (n *Node) streakOf(name schema.UserName) *streak {
	if index, isFound := slices.BinarySearchFunc(n.streaks, name, func(s *streak, name schema.UserName) int { return cmp.Compare(s.User, name) }); isFound {
		return n.streaks[index]
	}
	return nil
}

func compareUsers(a, b *streak) int { return cmp.Compare(a.User, b.User) }
