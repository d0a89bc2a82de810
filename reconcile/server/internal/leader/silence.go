package leader

import (
	"container/list"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// silenceWatch finds the nodes that have been silent for too long.
//
// Silence counts only while the server listens. So the watch has a clock of its own, which
// moves by at most one step between two looks: a long commit, or a process that was stopped,
// costs the nodes no more than that. Heartbeats come a little more often than steps, so the
// watch never wakes a healthy cluster.
type silenceWatch struct {
	listened time.Duration
	lastLook time.Time
	// queue holds a heard for each watched node, the longest silent first.
	queue  list.List
	places map[schema.NodeName]*list.Element
}

type heard struct {
	node schema.NodeName
	at   time.Duration
}

func heartbeatInterval(limit time.Duration) time.Duration { return limit / 3 }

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
	w.places[node] = w.queue.PushBack(heard{node, w.listened})
}

// forget watches a node no more.
func (w *silenceWatch) forget(node schema.NodeName) {
	if place := w.places[node]; place != nil {
		w.queue.Remove(place)
		delete(w.places, node)
	}
}

// restart gives every watched node its whole time again.
func (w *silenceWatch) restart() {
	for node, place := range w.places {
		place.Value = heard{node, w.listened}
	}
}

// takeSilent returns the nodes whose time is up, and watches them no more.
func (w *silenceWatch) takeSilent(limit time.Duration) []schema.NodeName {
	var silent []schema.NodeName
	for w.queue.Len() > 0 && w.longestSilence() >= limit {
		node := w.queue.Remove(w.queue.Front()).(heard).node
		delete(w.places, node)
		silent = append(silent, node)
	}
	return silent
}

func (w *silenceWatch) nextLook(limit time.Duration) (time.Time, bool) {
	if w.queue.Len() == 0 {
		return time.Time{}, false
	}
	return w.lastLook.Add(min(limit-w.longestSilence(), step(limit))), true
}

func (w *silenceWatch) longestSilence() time.Duration {
	return w.listened - w.queue.Front().Value.(heard).at
}
