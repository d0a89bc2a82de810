package nodes

import (
	"container/list"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// silenceWatch finds the nodes that have been silent for too long.
//
// Silence counts only while the server listens. So the watch has a clock of its own, which
// moves by at most one step between two looks: a long commit, or a process that was stopped,
// costs the nodes no more than that. Heartbeats come more often than steps, so the
// watch never wakes a healthy cluster.
type silenceWatch struct {
	listened time.Duration
	lastLook time.Time
	// Each watched node has a heard in one of these, the longest silent first. A node is late
	// once it has been silent for a step, which is before its tasks' leases can have run out.
	punctual, late list.List
	places         map[schema.NodeName]*list.Element
	// returns holds when silent nodes last came back, at most crowdSize of them, oldest first.
	returns []time.Duration
}

type heard struct {
	node schema.NodeName
	at   time.Duration
}

// heartbeatInterval is how long an answer is held. A lease must outlast two such times with room to spare.
func heartbeatInterval(limit time.Duration) time.Duration { return limit / 4 }

func step(limit time.Duration) time.Duration { return limit / 5 * 2 }

func (w *silenceWatch) advance(now time.Time, limit time.Duration) {
	if !w.lastLook.IsZero() {
		w.listened += min(now.Sub(w.lastLook), step(limit))
	}
	w.lastLook = now
}

// hear gives a node its whole time again, and watches it if it was not watched.
func (w *silenceWatch) hear(node schema.NodeName) {
	if w.places == nil {
		w.places = map[schema.NodeName]*list.Element{}
	}
	w.forget(node)
	w.places[node] = w.punctual.PushBack(heard{node, w.listened})
}

// forget watches a node no more.
func (w *silenceWatch) forget(node schema.NodeName) {
	if place := w.places[node]; place != nil {
		w.punctual.Remove(place) // A list leaves another's element alone.
		w.late.Remove(place)
		delete(w.places, node)
	}
}

// restart gives every watched node its whole time again.
func (w *silenceWatch) restart() {
	for node := range w.places {
		w.hear(node)
	}
}

const (
	// crowdSize is how many nodes must have come back within a step to show that more may be on their way.
	crowdSize = 20
	// maxCrowdedPeriods is how many periods of node_lost_after a node may be silent behind a crowd.
	maxCrowdedPeriods = 3
)

// noteReturn takes in that a silent node has reported.
func (w *silenceWatch) noteReturn() {
	w.returns = append(w.returns, w.listened)
	w.returns = w.returns[max(len(w.returns)-crowdSize, 0):]
}

// isCrowded reports whether silent nodes are coming back in numbers, as after a failover. The silence
// of another may then mean only that the server has yet to let it in.
func (w *silenceWatch) isCrowded(limit time.Duration) bool {
	return len(w.returns) == crowdSize && w.listened-w.returns[0] < step(limit)
}

// maxLostAtOnce bounds the nodes that a round loses, so that an outage of thousands does not hold up requests.
const maxLostAtOnce = 250

// review returns the nodes that have become late, and the first of those whose time is up. It
// watches the second kind no more.
func (w *silenceWatch) review(limit time.Duration) (late, silent []schema.NodeName) {
	for w.longestSilence(&w.punctual) >= step(limit) {
		last := w.punctual.Remove(w.punctual.Front()).(heard)
		w.places[last.node] = w.late.PushBack(last)
		late = append(late, last.node)
	}
	for w.longestSilence(&w.late) >= limit && len(silent) < maxLostAtOnce {
		node := w.late.Front().Value.(heard).node
		w.forget(node)
		silent = append(silent, node)
	}
	return late, silent
}

func (w *silenceWatch) nextLook(limit time.Duration) (time.Time, bool) {
	pause := min(step(limit)-w.longestSilence(&w.punctual), limit-w.longestSilence(&w.late))
	return w.lastLook.Add(pause), len(w.places) > 0
}

// longestSilence is 0 for an empty list.
func (w *silenceWatch) longestSilence(nodes *list.List) time.Duration {
	if nodes.Len() == 0 {
		return 0
	}
	return w.listened - nodes.Front().Value.(heard).at
}
