// Package nodeset answers questions about many nodes at once: which meet a condition, and which have
// room for a need. Once a list of nodes is indexed, an answer costs a step for every 64 of them.
package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

const wordBits = 64

// Set is some positions in a list of nodes. It never changes once it is built, so sets may share memory.
// The zero value is empty.
type Set []uint64

func newSet(nodes int) Set { return make(Set, (nodes+wordBits-1)/wordBits) }

func (s Set) add(position int) { s[position/wordBits] |= 1 << (position % wordBits) }

func (s Set) word(index int) uint64 {
	if index < len(s) {
		return s[index]
	}
	return 0
}

// Has reports whether a position is in the set.
func (s Set) Has(position int) bool { return s.word(position/wordBits)&(1<<(position%wordBits)) != 0 }

// Len counts the positions.
func (s Set) Len() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

// And returns the positions that other has too.
func (s Set) And(other Set) Set { return s.masked(other, 0) }

// AndNot returns the positions that other does not have.
func (s Set) AndNot(other Set) Set { return s.masked(other, ^uint64(0)) }

// masked allocates only for a result that is neither empty nor the set itself.
func (s Set) masked(other Set, flip uint64) Set {
	var kept, dropped uint64
	for index, word := range s {
		mask := other.word(index) ^ flip
		kept |= word & mask
		dropped |= word &^ mask
	}
	switch {
	case kept == 0:
		return nil
	case dropped == 0:
		return s
	}
	result := slices.Clone(s)
	for index := range result {
		result[index] &= other.word(index) ^ flip
	}
	return result
}

// All yields the positions in ascending order.
func (s Set) All() iter.Seq[int] { return s.among(s) }

// among is And and then All.
func (s Set) among(other Set) iter.Seq[int] {
	return func(yield func(int) bool) {
		for index, word := range s {
			for word &= other.word(index); word != 0; word &= word - 1 {
				if !yield(index*wordBits + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// Where returns the positions that pass a test.
func (s Set) Where(test func(position int) bool) Set {
	result, isCopy := s, false
	for position := range s.All() {
		if test(position) {
			continue
		}
		if !isCopy {
			result, isCopy = slices.Clone(s), true
		}
		result[position/wordBits] &^= 1 << (position % wordBits)
	}
	return result
}

// Full returns every position of a list of so many nodes.
func Full(nodes int) Set {
	full := newSet(nodes)
	for index := range full {
		full[index] = ^uint64(0) >> max((index+1)*wordBits-nodes, 0)
	}
	return full
}
