package calendar

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// Rebook returns what the nodes must store once an apply has replaced one configuration by the calendar's. A reservation chooses
// its nodes anew only if the apply adds or changes it, or a window that takes whole nodes at the same time.
func (c *Calendar) Rebook(previous, next *schema.Spec) map[schema.NodeName][]schema.NodeBooking {
	changed := slices.DeleteFunc(slices.Clone(c.Windows), func(w *Window) bool {
		return w.IsOver || reflect.DeepEqual(w.termsIn(previous), w.termsIn(next))
	})
	renewed := slices.DeleteFunc(slices.Clone(c.Windows), func(w *Window) bool {
		displaces := func(other *Window) bool { return other == w || other.need == nil && other.Overlaps(w) }
		return w.IsOver || w.need == nil || !slices.ContainsFunc(changed, displaces)
	})
	// The one with the fewest nodes to choose from goes first.
	slices.SortStableFunc(renewed, func(a, b *Window) int { return len(a.selected) - len(b.selected) })
	stored := map[schema.NodeName][]schema.NodeBooking{}
	for name, bookings := range c.assign(renewed) {
		for _, b := range bookings {
			if slices.Contains(renewed, b.Window) {
				stored[name] = append(stored[name], c.recordOf(b))
			}
		}
	}
	for _, w := range c.Windows {
		for _, m := range w.selected {
			if kept, isStored := w.storedOn(m); isStored && w.need != nil && !w.IsOver && !slices.Contains(renewed, w) {
				stored[m.Node.Name] = append(stored[m.Node.Name], kept)
			}
		}
	}
	for _, records := range stored {
		slices.SortFunc(records, func(a, b schema.NodeBooking) int { return cmp.Compare(a.Reservation, b.Reservation) })
	}
	c.isCurrent = false
	return stored
}

func (c *Calendar) recordOf(b Booking) schema.NodeBooking {
	record := schema.NodeBooking{Reservation: schema.WindowName(b.Address.Name)}
	if b.Part != nil {
		record.Part = c.axes.Amount(b.Part, 0)
	}
	return record
}

// termsIn returns the window as a configuration declares it, less its description.
func (w *Window) termsIn(spec *schema.Spec) schema.Booking {
	name := schema.WindowName(w.Address.Name)
	terms := schema.Booking{Window: spec.Maintenance[name]}
	if w.IsReservation() {
		terms = spec.Reservations[name]
	}
	terms.Description = ""
	return terms
}
