package makeroom

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
)

// kinds sorts the running tasks by all that Terms.Allows reads of them. All bounds share it, so that
// building one reads only the tasks that might go.
type kinds struct {
	byKey    map[victimKind]kindID
	examples []example
	// byNode is indexed by the nodes' slots.
	byNode []nodeKinds
}

// kindID indexes kinds.examples.
type kindID int32

type victimKind struct {
	queue *cluster.Queue
	need  needKey
}

// example needs no more than any task of its kind.
type example struct {
	job  *cluster.Job
	need vector.Vector
}

// nodeKinds has the kind of each of a node's attempts, as of a revision.
type nodeKinds struct {
	seenAt cluster.Revision
	ids    []kindID
}

func newKinds() *kinds { return &kinds{byKey: map[victimKind]kindID{}} }

// on returns the kinds of a node's attempts, in their order.
func (k *kinds) on(n *cluster.Node) []kindID {
	k.byNode = grown(k.byNode, n.Slot())
	known := &k.byNode[n.Slot()]
	if known.seenAt != n.Revision {
		known.seenAt = n.Revision
		known.ids = known.ids[:0]
		for _, a := range n.Attempts {
			known.ids = append(known.ids, k.of(a))
		}
	}
	return known.ids
}

func (k *kinds) of(a *cluster.Attempt) kindID {
	key := victimKind{a.Settings.Queue, withinHalf.key(a.Need)}
	id, isKnown := k.byKey[key]
	if !isKnown {
		id = kindID(len(k.examples))
		k.byKey[key] = id
		k.examples = append(k.examples, example{a.Job, withinHalf.rounded(a.Need)})
	}
	return id
}

// grown returns a slice that has an index.
func grown[T nodeKinds | verdict](items []T, index int) []T {
	return append(items, make([]T, max(index+1-len(items), 0))...)
}

// allowances remembers what some terms allow of each kind of task. A node's bound holds while that stays the same for its tasks.
type allowances struct {
	kinds *kinds
	// verdicts is indexed by kind, and asked lists the kinds that have one.
	verdicts []verdict
	asked    []kindID
}

type verdict struct{ isKnown, isAllowed, hasChanged bool }

// mightAllow errs towards yes.
func (all *allowances) mightAllow(terms Terms, id kindID) bool {
	all.verdicts = grown(all.verdicts, int(id))
	known := &all.verdicts[id]
	if !known.isKnown {
		*known = verdict{isKnown: true, isAllowed: all.ask(terms, id)}
		all.asked = append(all.asked, id)
	}
	return known.isAllowed
}

func (all *allowances) ask(terms Terms, id kindID) bool {
	example := all.kinds.examples[id]
	return terms.Allows(example.job, example.need)
}

// review asks the terms again, and returns those of some nodes that have a task whose verdict has changed.
func (all *allowances) review(terms Terms, nodes []*cluster.Node) (affected []*cluster.Node) {
	hasAnyChanged := false
	for _, id := range all.asked {
		known, isAllowed := &all.verdicts[id], all.ask(terms, id)
		known.hasChanged = isAllowed != known.isAllowed
		known.isAllowed = isAllowed
		hasAnyChanged = hasAnyChanged || known.hasChanged
	}
	if !hasAnyChanged {
		return nil
	}
	hasChanged := func(id kindID) bool { return int(id) < len(all.verdicts) && all.verdicts[id].hasChanged }
	for _, n := range nodes {
		if slices.ContainsFunc(all.kinds.on(n), hasChanged) {
			affected = append(affected, n)
		}
	}
	return affected
}
