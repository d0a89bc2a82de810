// Package heap is a priority queue whose items can be moved and removed.
package heap

import "container/heap"

// Slot records an item's place. Embed it in the item, which can then be in one Heap at a time.
type Slot struct{ place int }

// HeapSlot makes the embedding struct an Item.
func (s *Slot) HeapSlot() *Slot { return s }

// Queued reports whether the item is in a heap.
func (s *Slot) Queued() bool { return s.place > 0 }

// Item is a pointer to a struct that embeds Slot.
type Item[T any] interface {
	// Before must be a strict total order, so that no result depends on the order of insertion.
	Before(other T) bool
	HeapSlot() *Slot
}

// Heap keeps its first item at the top. The zero value is empty.
type Heap[T Item[T]] struct{ items items[T] }

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.items) }

// Top returns the first item of a heap that is not empty.
func (h *Heap[T]) Top() T { return h.items[0] }

// Put adds an item, or moves one whose order has changed.
func (h *Heap[T]) Put(item T) {
	if slot := item.HeapSlot(); slot.Queued() {
		heap.Fix(&h.items, slot.place-1)
	} else {
		heap.Push(&h.items, item)
	}
}

// Remove takes an item out, if it is in.
func (h *Heap[T]) Remove(item T) {
	if slot := item.HeapSlot(); slot.Queued() {
		heap.Remove(&h.items, slot.place-1)
	}
}

type items[T Item[T]] []T

func (s items[T]) Len() int           { return len(s) }
func (s items[T]) Less(a, b int) bool { return s[a].Before(s[b]) }

func (s items[T]) Swap(a, b int) {
	s[a], s[b] = s[b], s[a]
	s[a].HeapSlot().place, s[b].HeapSlot().place = a+1, b+1
}

func (s *items[T]) Push(value any) {
	item := value.(T)
	*s = append(*s, item)
	item.HeapSlot().place = len(*s)
}

func (s *items[T]) Pop() any {
	var none T
	last := len(*s) - 1
	(*s)[last].HeapSlot().place = 0
	(*s)[last], *s = none, (*s)[:last]
	return nil
}
