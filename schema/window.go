package schema

import "slices"

// WindowName names a maintenance or a reservation block.
type WindowName string

// Window is a maintenance block: a span of time in which some nodes run nothing.
type Window struct {
	Description string `json:"description,omitempty"`
	// A node is in the window if Hosts names it or it meets Match. With neither, every node is.
	Hosts []HostPattern `json:"hosts,omitempty"`
	Match *Condition    `json:"match,omitempty"`
	Start Moment        `json:"start,omitempty"`
	End   Moment        `json:"end,omitempty"`
}

// Booking is a reservation block: room on some of a window's nodes that only some queues may use in it.
type Booking struct {
	Window
	// Resources, if empty, is all that the nodes offer.
	Resources Amount `json:"resources,omitempty"`
	// Queues may use the room, and so may those below them.
	Queues []QueueName `json:"queues,omitempty"`
}

// NodeBooking is what a reservation of an amount has of one node.
type NodeBooking struct {
	Reservation WindowName `json:"reservation"`
	// Part, if empty, is the whole node.
	Part Amount `json:"part,omitempty"`
}

// MaxWindows bounds the maintenance and reservation blocks together.
const MaxWindows = 256

func (w Window) canonical() Window {
	w.Hosts, w.Match = sortedSet(w.Hosts), canonicalCondition(w.Match)
	return w
}

func (b Booking) canonical() Booking {
	b.Window, b.Resources, b.Queues = b.Window.canonical(), b.Resources.withoutZeros(), sortedSet(b.Queues)
	return b
}

func (v *validator) windows() {
	if count := len(v.spec.Maintenance) + len(v.spec.Reservations); count > MaxWindows {
		v.at(ClusterBlock, "").report("Too many windows",
			"A cluster has at most %d maintenance and reservation blocks, and this one has %d. Delete those that have ended.", MaxWindows, count)
		return
	}
	validateEach(v, MaintenanceBlock, v.spec.Maintenance, place.window)
	validateEach(v, ReservationBlock, v.spec.Reservations, place.booking)
}

func (at place) window(window *Window) {
	at.in("description").text(window.Description)
	for _, pattern := range window.Hosts {
		_, err := pattern.Matcher()
		at.in("hosts").check("Invalid host pattern", err)
	}
	at.in("match").condition(window.Match)
	if at.in("start").moment(window.Start) && at.in("end").moment(window.End) && window.End <= window.Start {
		at.in("end").report("End before the start", "end is %s, which is not after start, %s.", window.End, window.Start)
	}
}

func (at place) moment(moment Moment) bool {
	if moment == 0 {
		at.report("Missing argument", `This block needs %s, such as %[1]s = "2030-03-31T22:00:00+02:00".`, at.argument)
		return false
	}
	return at.check("Invalid time", moment.Check())
}

func (at place) booking(booking *Booking) {
	at.window(&booking.Window)
	if len(booking.Queues) == 0 {
		at.in("queues").report("Missing queues", "A reservation needs queues, which may use its room. To keep everyone off, write a maintenance block.")
	}
	for _, name := range booking.Queues {
		refers(at.in("queues"), QueueBlock, name, at.queues)
	}
	each := make(map[Resource]Portion, len(booking.Resources))
	for resource, quantity := range booking.Resources {
		each[resource] = Portion{Quantity: quantity}
	}
	at.in("resources").quota(Budget{Each: each})
	hasAmount := slices.ContainsFunc(booking.Resources.Resources(), func(resource Resource) bool { return booking.Resources[resource] != 0 })
	if !hasAmount && (len(booking.Resources) > 0 || len(booking.Hosts) == 0 && booking.Match == nil) {
		at.in("resources").report("Nothing reserved", "A reservation needs resources above 0, or else hosts or match, whose nodes it then takes whole.")
	}
}
