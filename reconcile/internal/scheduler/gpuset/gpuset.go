// Package gpuset chooses some of a node's free GPUs by the links between them.
package gpuset

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// Topology describes a node's GPUs, which are numbered by their position in it.
type Topology struct {
	// Links is nil if unknown.
	Links [][]schema.Link
	// NUMANodes is negative for a GPU whose NUMA node is unknown.
	NUMANodes []int
}

// exhaustiveSets is the most sets that are tried one by one. It covers every choice among 16 GPUs.
const exhaustiveSets = 13_000

// Choose returns count of the free GPUs in ascending order, or nil if no set is joined as link
// demands. Free is ascending. A set is joined if each GPU reaches each other within the set.
func (t *Topology) Choose(free []int, count int, selection schema.GPUSelection, link schema.GPULink) []int {
	if len(free) < count {
		return nil
	}
	if count == 1 {
		link = schema.AnyLink
	}
	if link == schema.AnyLink && (t.Links == nil || selection == schema.SelectByIndex || len(free) == count) {
		return slices.Clone(free[:count])
	}
	search := search{Topology: t, free: free, count: count, selection: selection, link: link, toFree: make([]int, len(t.NUMANodes))}
	for _, gpu := range free {
		search.toFree[gpu] = t.closeness(gpu, free)
	}
	if fewSets(len(free), count) {
		search.tryAll(make([]int, 0, count), free, score{})
	} else {
		for _, seed := range free {
			search.grow(seed)
		}
	}
	return search.best
}

// Joined reports whether a set of GPUs is joined as link demands.
func (t *Topology) Joined(set []int, link schema.GPULink) bool {
	return (&search{Topology: t, link: link}).joined(set)
}

func fewSets(free, count int) bool {
	sets := 1
	for taken := range min(count, free-count) {
		if sets = sets * (free - taken) / (taken + 1); sets > exhaustiveSets {
			return false
		}
	}
	return true
}

// closeness sums the links from one GPU to some others. One NVLink outweighs any PCIe path.
func (t *Topology) closeness(gpu int, others []int) int {
	const nvlinkWeight = 10
	sum := 0
	for _, other := range others {
		if t.Links == nil || other == gpu {
			continue
		}
		if link := t.Links[gpu][other]; link >= schema.LinkNVLink {
			sum += nvlinkWeight * int(link-schema.LinkNVLink+1)
		} else {
			sum += int(link)
		}
	}
	return sum
}

type search struct {
	*Topology
	free      []int
	count     int
	selection schema.GPUSelection
	link      schema.GPULink
	// toFree is each GPU's closeness to all free ones.
	toFree    []int
	best      []int
	bestScore score
}

// score is higher for a better set. Its second part only settles a tie.
type score [2]int

// add returns the score of set with one more GPU.
func (s *search) add(before score, set []int, gpu int) score {
	inner := s.closeness(gpu, set)
	switch s.selection {
	case schema.SelectByTopology:
		// The second part falls by the closeness that the GPUs left free lose.
		return score{before[0] + inner, before[1] - (s.toFree[gpu] - inner)}
	case schema.SelectSpread:
		return score{before[0] - inner}
	default:
		return before
	}
}

func (s *search) offer(set []int, total score) {
	order := slices.Compare(total[:], s.bestScore[:])
	if (s.best == nil || order > 0 || order == 0 && slices.Compare(set, s.best) < 0) && s.joined(set) {
		s.best, s.bestScore = slices.Clone(set), total
	}
}

func (s *search) tryAll(set, rest []int, total score) {
	if len(set) == s.count {
		s.offer(set, total)
		return
	}
	for index, gpu := range rest[:len(rest)-(s.count-len(set))+1] {
		s.tryAll(append(set, gpu), rest[index+1:], s.add(total, set, gpu))
	}
}

// grow adds the best neighbour to a set until it is large enough. It finds a joined set
// whenever the seed is in one.
func (s *search) grow(seed int) {
	set, total := []int{seed}, s.add(score{}, nil, seed)
	for len(set) < s.count {
		next, nextTotal := -1, score{}
		for _, gpu := range s.free {
			if slices.Contains(set, gpu) || !s.touches(gpu, set) {
				continue
			}
			if grown := s.add(total, set, gpu); next < 0 || slices.Compare(grown[:], nextTotal[:]) > 0 {
				next, nextTotal = gpu, grown
			}
		}
		if next < 0 {
			return
		}
		set, total = append(set, next), nextTotal
	}
	slices.Sort(set)
	s.offer(set, total)
}

// touches reports whether a GPU has the demanded link to one of set.
func (s *search) touches(gpu int, set []int) bool {
	return slices.ContainsFunc(set, func(other int) bool {
		switch s.link {
		case schema.NVLinkOnly:
			return s.Links != nil && s.Links[gpu][other] >= schema.LinkNVLink
		case schema.SameNUMA:
			return s.NUMANodes[gpu] >= 0 && s.NUMANodes[gpu] == s.NUMANodes[other]
		default:
			return true
		}
	})
}

func (s *search) joined(set []int) bool {
	set = slices.Clone(set)
	for reached := 1; reached < len(set); reached++ {
		next := slices.IndexFunc(set[reached:], func(gpu int) bool { return s.touches(gpu, set[:reached]) })
		if next < 0 {
			return false
		}
		set[reached], set[reached+next] = set[reached+next], set[reached]
	}
	return true
}
