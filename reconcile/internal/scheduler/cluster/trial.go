package cluster

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// Trial changes the sums as if tasks came and went, until it is rolled back. Nothing of it reaches
// the journal, and the cluster must not really change meanwhile. Trials may nest, if they share no occupant.
type Trial struct {
	cluster *Cluster
	scope   TrialScope
	times   vector.Times
	touched []*Occupant
}

// TrialScope says which sums a trial changes. A wider one costs more.
type TrialScope int

const (
	// Loads changes the nodes' Loads and the census.
	Loads TrialScope = iota
	// LoadsAndRoom also changes the nodes' free room, and tells caches so.
	LoadsAndRoom
	// LoadsAndQueues changes the loads, the census, and what queues and users use.
	LoadsAndQueues
)

// NewTrial begins a trial in which tasks come and go at some moments.
func (c *Cluster) NewTrial(scope TrialScope, times vector.Times) *Trial {
	return &Trial{cluster: c, scope: scope, times: times}
}

// Add counts an occupant that does not count.
func (t *Trial) Add(o *Occupant) { t.change(o, 1) }

// Remove takes out an occupant that counts.
func (t *Trial) Remove(o *Occupant) { t.change(o, -1) }

func (t *Trial) change(o *Occupant, count int) {
	if !o.isInTrial {
		o.isInTrial = true
		t.touched = append(t.touched, o)
	}
	o.tried += count
	if len(o.Node.Bookings) > 0 {
		o.Node.noteTried(o)
	}
	times := t.times.Counted(count > 0)
	switch t.scope {
	case Loads:
		t.cluster.occupy(o, times)
	case LoadsAndRoom:
		t.cluster.occupy(o, times)
		t.cluster.measure(o.Node)
	case LoadsAndQueues:
		t.cluster.count(o, times)
	}
}

// Rollback leaves all as it was before the trial, which may then be used again.
func (t *Trial) Rollback() {
	for _, o := range slices.Backward(t.touched) {
		if o.tried != 0 {
			t.change(o, -o.tried)
		}
		o.isInTrial = false
	}
	t.touched = t.touched[:0]
}

// WithoutClaim asks a question of the cluster as it would be if a claim had not been made.
func (c *Cluster) WithoutClaim(claim *Reservation, ask func()) {
	c.book(claim, false)
	ask()
	c.book(claim, true)
}

// WithAbsentNodes asks a question of the limits as they would be if every lost or drained node were in service.
func (c *Cluster) WithAbsentNodes(ask func()) {
	c.countAbsentNodes(1)
	ask()
	c.countAbsentNodes(-1)
}

func (c *Cluster) countAbsentNodes(times int) {
	for _, n := range c.Nodes {
		if n.IsPresent() {
			continue
		}
		n.Partition.Capacity.Add(n.Offered, times)
		for _, a := range n.Attempts { // Their room is in the capacity already.
			n.Partition.Capacity.Add(a.Need, -times)
		}
	}
	c.ResolveShares()
}
