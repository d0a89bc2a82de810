// Package meter follows use over time, for fair share and for allowances.
//
// A meter has a rate, the time since which that has held, and a level as of then. That says what has
// been used at any later moment, so a meter is written only when its rate changes.
package meter

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Book holds the meters of one cluster. A meter's maps are replaced, and never changed.
type Book struct {
	meters  map[schema.MeterKey]schema.Meter
	changed map[schema.MeterKey]struct{}
}

// NewBook takes stored meters.
func NewBook(stored []schema.Meter) *Book {
	b := &Book{meters: make(map[schema.MeterKey]schema.Meter, len(stored)), changed: map[schema.MeterKey]struct{}{}}
	for _, m := range stored {
		b.meters[m.MeterKey] = m
	}
	return b
}

// Clone returns a book that can change on its own.
func (b *Book) Clone() *Book { return &Book{maps.Clone(b.meters), maps.Clone(b.changed)} }

// All returns the meters by key.
func (b *Book) All() []schema.Meter {
	return slices.SortedFunc(maps.Values(b.meters), func(x, y schema.Meter) int { return x.Compare(y.MeterKey) })
}

// Get returns a meter that has counted nothing, if there is none with the key.
func (b *Book) Get(key schema.MeterKey) schema.Meter {
	m := b.meters[key]
	m.MeterKey = key
	return m
}

// Put stores a meter. One with a zero Since is dropped.
func (b *Book) Put(m schema.Meter) {
	b.changed[m.MeterKey] = struct{}{}
	b.meters[m.MeterKey] = m
	if m.Since.IsZero() {
		delete(b.meters, m.MeterKey)
	}
}

// Take returns the meters that have changed since the last call, by key.
func (b *Book) Take() (changed []schema.Meter) {
	for _, key := range slices.SortedFunc(maps.Keys(b.changed), schema.MeterKey.Compare) {
		changed = append(changed, b.Get(key))
	}
	clear(b.changed)
	return changed
}

// latest keeps a clock that has gone back from undoing any use.
func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
