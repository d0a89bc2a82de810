package scheduler

import "slices"

// shortlist is a heap of candidates. It holds them by value, since a large cluster has more than
// fit in the processor's caches.
type shortlist []candidate

func (l *shortlist) push(c candidate) {
	*l = append(*l, c)
	items, at := *l, len(*l)-1
	for parent := (at - 1) / 2; at > 0 && c.before(&items[parent]); parent = (at - 1) / 2 {
		items[at], at = items[parent], parent
	}
	items[at] = c
}

// pop takes out the first of a list that is not empty.
func (l *shortlist) pop() candidate {
	items, last := *l, len(*l)-1
	first := items[0]
	items[0], *l = items[last], items[:last]
	l.sink(0)
	return first
}

func (l *shortlist) sink(at int) {
	items := *l
	for child := 2*at + 1; child < len(items); child = 2*at + 1 {
		if child+1 < len(items) && items[child+1].before(&items[child]) {
			child++
		}
		if !items[child].before(&items[at]) {
			return
		}
		items[at], items[child], at = items[child], items[at], child
	}
}

func (l *shortlist) dropStale() {
	*l = slices.Clone(slices.DeleteFunc(*l, candidate.isStale))
	for at := len(*l)/2 - 1; at >= 0; at-- {
		l.sink(at)
	}
}
