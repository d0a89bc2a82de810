package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// card is all of a node's GPUs that a job's charge can depend on. It is zero for a node with none.
type card struct {
	gpuType   schema.GPUTypeName
	mebibytes int64
	isShared  bool
}

func compareCards(a, b card) int {
	shared := map[bool]int{false: 1}
	return cmp.Or(cmp.Compare(a.gpuType, b.gpuType), cmp.Compare(a.mebibytes, b.mebibytes), cmp.Compare(shared[a.isShared], shared[b.isShared]))
}

// cards follows which cards the nodes have, since jobs have variants for just those.
type cards struct {
	nodes map[card]int
	// known is the keys of nodes in order, as of the last followCards.
	known []card
	// ofAnyType is then the choices of a job without roles that names no type.
	ofAnyType  []Choice
	hasChanged bool
	// reserving holds the jobs that have room on a node whose card has changed since.
	reserving map[schema.JobID]bool
}

func (x *cards) replace(old, next card) {
	x.hasChanged = true
	x.nodes[next]++
	x.nodes[old]--
	if x.nodes[old] == 0 {
		delete(x.nodes, old)
	}
	delete(x.nodes, card{})
}

func (x *cards) types() (names []schema.GPUTypeName) {
	for _, known := range x.known {
		if known.gpuType != "" {
			names = append(names, known.gpuType)
		}
	}
	return slices.Compact(names)
}

// setCard follows a change of a node, whose attempts do not count meanwhile. followCards must follow.
func (c *Cluster) setCard(n *Node) {
	next := card{gpuType: n.GPUType}
	if n.Installed[vector.GPU] > 0 {
		mebibytes, _ := strconv.ParseUint(n.Attributes[schema.GPUMemoryAttribute], 10, 31) // 0 is unknown.
		next.mebibytes, next.isShared = int64(mebibytes), n.GPUPolicy.Sharing
	}
	if next == n.card {
		return
	}
	c.cards.replace(n.card, next)
	n.card = next
	for _, a := range n.Attempts {
		a.Need = c.needOf(&a.Record().Allocation)
	}
	for _, r := range slices.Concat(n.Claims, n.Holds) {
		if c.cards.reserving == nil {
			c.cards.reserving = map[schema.JobID]bool{}
		}
		c.cards.reserving[r.Job.ID] = true
	}
}

// followCards indexes anew the jobs whose variants may have changed. That is rare: it takes the first or last node with some card.
func (c *Cluster) followCards() {
	x := &c.cards
	if !x.hasChanged {
		return
	}
	before, typesBefore, reserving := x.known, x.types(), x.reserving
	x.known, x.hasChanged, x.reserving = slices.SortedFunc(maps.Keys(x.nodes), compareCards), false, nil
	hasNewCards, hasNewTypes := !slices.Equal(before, x.known), !slices.Equal(typesBefore, x.types())
	if !hasNewCards && reserving == nil {
		return
	}
	x.ofAnyType = c.typesFor(&schema.JobSpec{Replicas: 1})
	clear(c.classes.settings)
	for _, j := range c.JobsByID() {
		if reserving[j.ID] && len(j.choices) > 0 || hasNewTypes && j.Spec.UsesGPUs() || hasNewCards && j.Spec.SizesItsGPU() {
			c.reindex(j, copyJob(j.Job))
		}
	}
}
