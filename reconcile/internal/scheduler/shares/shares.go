// Package shares divides one capacity among a tree of queues. It resolves guarantees and
// limits, says which of two queues is next, and whether a queue is within its guarantee.
package shares

import (
	"cmp"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Tree is the accounts of the shared capacity, or of one partition.
type Tree struct {
	Root     *Account
	accounts map[schema.QueueName]*Account
	axes     vector.Axes
	// shareBy is the axis that shares are measured on, or negative for the dominant one.
	shareBy vector.Axis
	// firstDevice ends the typed axes. whole is the capacity with those left out, which shares are parts of.
	firstDevice vector.Axis
	whole       vector.Vector
	// Remembers says that past use orders the accounts, and EvictsToShares that present shares give a right to evict.
	Remembers, EvictsToShares bool
}

// Account is one queue's part of a Tree. Its vectors include those of the accounts below.
type Account struct {
	// Name is empty for the root.
	Name     schema.QueueName
	Parent   *Account
	Children []*Account
	// Depth is 0 for the root.
	Depth int
	// Guarantee is 0, and Limit is vector.Unlimited, where there is none.
	Guarantee, Limit vector.Vector
	// Ceiling is what percentages of the limit are of: the nearest limit, or else the capacity.
	Ceiling vector.Vector
	Use     vector.Use
	// Overdrawn lists the resources of which it and its siblings are promised more than their parent has.
	Overdrawn []schema.Resource

	tree     *Tree
	declared schema.Partition
	weight   float64
	// guarantees has one for each Basis. That for Present is Guarantee.
	guarantees [Backed + 1]vector.Vector
	// past is the decayed use, or nil. isSuspended takes the guarantee away.
	past        Past
	isSuspended bool
	// hasTyped says that it has a guarantee of some type of GPU.
	hasTyped bool
	// level, share and rank are derived from the later use. rank is the share, or what stands for it with the past.
	level, share, rank float64
	// topShare is the highest share of a child, or negative if that must be worked out.
	topShare float64
}

// NewTree returns the accounts of a partition, or of the shared capacity if partition is
// empty. A partition has the queues that name it, and the leaves below those.
func NewTree(spec *schema.Spec, axes vector.Axes, partition schema.PoolName) *Tree {
	tree := &Tree{accounts: make(map[schema.QueueName]*Account), axes: axes, shareBy: slices.Index(axes, spec.Cluster.ShareBy)}
	tree.firstDevice, tree.Remembers = axes.FirstDevice(), spec.Cluster.FairShare != nil
	tree.EvictsToShares = spec.Cluster.Preemption.FairShare
	queues := spec.EffectiveQueues()
	children := make(map[schema.QueueName][]schema.QueueName)
	for _, name := range slices.Sorted(maps.Keys(queues)) {
		children[queues[name].Parent] = append(children[queues[name].Parent], name)
	}
	var grow func(parent *Account, below schema.QueueName)
	grow = func(parent *Account, below schema.QueueName) {
		for _, name := range children[below] {
			queue := queues[name]
			declared, named := queue.Partitions[partition]
			if partition == "" {
				declared, named = schema.Partition{Guarantee: queue.Guarantee, Limit: queue.Limit}, true
			}
			if named || len(children[name]) == 0 && parent != tree.Root {
				grow(tree.open(parent, name, declared, queue.Weight), name)
			} else {
				grow(parent, name)
			}
		}
	}
	tree.Root = tree.open(nil, "", schema.Partition{}, 1)
	grow(tree.Root, "")
	tree.SetCapacity(axes.Zero(), axes.Zero())
	return tree
}

func (t *Tree) open(parent *Account, name schema.QueueName, declared schema.Partition, weight float64) *Account {
	account := &Account{
		Name: name, Parent: parent, tree: t, declared: declared, weight: weight,
		Guarantee: t.axes.Zero(), Limit: t.axes.Zero(), Ceiling: t.axes.Zero(), Use: t.axes.NoUse(),
	}
	account.guarantees = [...]vector.Vector{Present: account.Guarantee, Installed: t.axes.Zero(), Backed: t.axes.Zero()}
	if parent != nil {
		account.Depth = parent.Depth + 1
		parent.Children = append(parent.Children, account)
		t.accounts[name] = account
	}
	return account
}

// Account returns a queue's account, or nil if it is not admitted here.
func (t *Tree) Account(name schema.QueueName) *Account { return t.accounts[name] }

// Charge adds need to the use of the account and of those above it.
func (a *Account) Charge(need vector.Vector, times vector.Times) {
	for ; a != nil; a = a.Parent {
		a.Use.Add(need, times)
		a.measure()
	}
}

func (a *Account) measure() {
	use := a.Use[vector.Later]
	a.share = a.tree.Share(use) / a.weight
	a.rank = a.share
	if a.tree.Remembers {
		a.rank = a.tree.ShareWithPast(use, a.past) / a.weight
	}
	a.level = a.measureLevel()
	if a.Parent != nil {
		a.Parent.topShare = -1
	}
}

// Share returns the part of the capacity that a use stands for.
func (t *Tree) Share(used vector.Vector) float64 {
	if axis := t.shareBy; axis >= 0 {
		return highestRatio(used[axis:axis+1], t.Root.Guarantee[axis:axis+1])
	}
	return t.Size(used)
}

// Size returns the highest part of the capacity that need is of any resource.
func (t *Tree) Size(need vector.Vector) float64 { return highestRatio(need, t.whole) }

func highestRatio(parts, wholes vector.Vector) float64 {
	var highest float64
	for axis, whole := range wholes {
		if whole > 0 {
			highest = max(highest, float64(parts[axis])/float64(whole))
		}
	}
	return highest
}

// CompareOwed orders siblings that are below their guarantees: the lowest level first.
func CompareOwed(a, b *Account) int {
	return cmp.Or(cmp.Compare(a.level, b.level), CompareShares(a, b))
}

// CompareShares orders siblings by share over weight, past use included, and then by name.
func CompareShares(a, b *Account) int {
	if order := cmp.Compare(a.rank, b.rank); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

// Common returns the deepest account that is, or is above, both this one and other.
func (a *Account) Common(other *Account) *Account {
	for a != other {
		if a.Depth < other.Depth {
			a, other = other, a
		}
		a = a.Parent
	}
	return a
}

// BranchBelow returns the child of an ancestor that is, or is above, this account.
func (a *Account) BranchBelow(ancestor *Account) *Account {
	for a.Parent != ancestor {
		a = a.Parent
	}
	return a
}

// DominantAxis returns the axis on which need is the largest part of the capacity.
func (t *Tree) DominantAxis(need vector.Vector) (dominant vector.Axis) {
	var highest float64
	for axis := range need {
		if ratio := highestRatio(need[axis:axis+1], t.whole[axis:axis+1]); ratio > highest {
			dominant, highest = axis, ratio
		}
	}
	return dominant
}
