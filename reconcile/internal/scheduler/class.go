package scheduler

import (
	"encoding/binary"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/schema"
)

// class is the nodes that have the same room, so that they are judged once.
type class struct {
	key   string
	index int
	// members are ordered by name.
	members []*node
}

// listedClass lets a scan rule most classes out without a look at their nodes.
type listedClass struct {
	*class
	machine.Outline
}

// classes sorts a partition's nodes that take work. A node that has changed is moved only when
// the classes are next asked for, which most placements never do.
type classes struct {
	all      []listedClass
	byKey    map[string]*class
	unsorted []*node
}

func (cs *classes) noteChange(n *node) {
	if n.unsortedIn != cs {
		n.unsortedIn, cs.unsorted = cs, append(cs.unsorted, n)
	}
}

// list returns them in no order.
func (cs *classes) list() []listedClass {
	for _, n := range cs.unsorted {
		if n.unsortedIn == cs {
			if cs.remove(n); n.takesWork() {
				cs.add(n)
			}
		}
	}
	cs.unsorted = cs.unsorted[:0]
	return cs.all
}

func (cs *classes) add(n *node) {
	key := classKey(make([]byte, 0, 128), n)
	c := cs.byKey[string(key)]
	if c == nil {
		c = &class{key: string(key), index: len(cs.all)}
		cs.all = append(cs.all, listedClass{c, n.room.Outline()})
		put(&cs.byKey, c.key, c)
	}
	c.members, n.class = insertSorted(c.members, n, compareNodes), c
}

func (cs *classes) remove(n *node) {
	c := n.class
	if n.class, n.unsortedIn = nil, nil; c == nil {
		return
	}
	if c.members = removeSorted(c.members, n, compareNodes); len(c.members) == 0 {
		last := cs.all[len(cs.all)-1]
		cs.all[c.index], last.index = last, c.index
		cs.all = cs.all[:len(cs.all)-1]
		delete(cs.byKey, c.key)
	}
}

// classKey also tells pools and GPU models apart, since most filters do, and whatever the mix does.
func classKey(key []byte, n *node) []byte {
	key = append(append(key, n.Pool...), 0)
	key = append(append(key, n.Attributes[schema.GPUModelAttribute]...), 0)
	if n.room.Sharing {
		key[len(key)-1] = 1
	}
	key = binary.AppendUvarint(key, uint64(n.passed))
	for _, quantities := range [][]schema.Quantity{n.Offered, n.room.Free, n.room.Pieces} {
		for _, quantity := range quantities {
			key = binary.AppendUvarint(key, uint64(quantity))
		}
	}
	return key
}
