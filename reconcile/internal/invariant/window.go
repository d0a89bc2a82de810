package invariant

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// windows returns every maintenance and reservation. A maintenance comes as a reservation that lets no queue in.
func (c *cluster) windows() (all []schema.Booking) {
	for _, window := range c.Spec.Maintenance {
		all = append(all, schema.Booking{Window: window})
	}
	for _, booking := range c.Spec.Reservations {
		all = append(all, booking)
	}
	return all
}

func (h *host) isIn(window schema.Window) bool {
	isNamed := slices.ContainsFunc(window.Hosts, func(pattern schema.HostPattern) bool {
		matches, err := pattern.Matcher()
		return err == nil && matches(h.Name)
	})
	return isNamed || window.Match != nil && window.Match.Holds(h.attributes) || window.Match == nil && len(window.Hosts) == 0
}

func (c *cluster) isOutsider(job *schema.Job, window schema.Booking) bool {
	return !slices.ContainsFunc(c.Spec.Lineage(job.Spec.Queue), func(name schema.QueueName) bool { return slices.Contains(window.Queues, name) })
}

// reaches reports whether a task that starts at some time could still be stopping in a window that is not for it.
func (c *cluster) reaches(job *schema.Job, at time.Time, window schema.Booking) bool {
	const day = schema.Duration(24 * time.Hour)
	lasts := cmp.Or(c.Spec.TimeLimitOf(job.Spec), day)
	if job.Spec.IsService() {
		lasts = max(lasts, day)
	}
	return c.isOutsider(job, window) && window.End.IsAfter(at) && (lasts + c.Spec.GraceOf(job.Spec)).After(at).After(window.Start.Time())
}

// mayBeBooked reports whether a window may keep a job off a host.
func (c *cluster) mayBeBooked(job *schema.Job, h *host) bool {
	return slices.ContainsFunc(c.windows(), func(window schema.Booking) bool {
		return h.isIn(window.Window) && (c.now.IsZero() || c.reaches(job, c.now, window))
	})
}

// checkStartsClear finds a new task that reaches into a window which has its whole node.
func (c *cluster) checkStartsClear(t task) {
	for _, window := range c.windows() {
		if len(window.Resources) == 0 && t.host.isIn(window.Window) && c.reaches(t.job, t.Attempt.PlacedAt, window) {
			c.violated("%s starts on node %s, and reaches into the window from %s", t.id(), t.host.Name, window.Start)
		}
	}
}

// checkWindows finds the room that a window should have by now, once the tasks that are stopping are gone.
func (c *cluster) checkWindows() {
	for _, window := range c.windows() {
		if !window.End.IsAfter(c.now) {
			continue
		}
		isLate := func(t task) bool {
			return t.Attempt.Stop == nil && c.isOutsider(t.job, window) && !window.Start.IsAfter(c.Spec.GraceOf(t.job.Spec).After(c.now))
		}
		if len(window.Resources) > 0 {
			c.checkRoomIsFree(window, isLate)
			continue
		}
		for _, t := range c.tasks {
			if t.host.isIn(window.Window) && isLate(t) {
				c.violated("%s runs on, on node %s, into the window from %s", t.id(), t.host.Name, window.Start)
			}
		}
	}
}

// checkRoomIsFree looks only at a reservation that is booked in full on sound nodes which no other window has.
func (c *cluster) checkRoomIsFree(window schema.Booking, isLate func(task) bool) {
	sums := map[string]schema.Amount{"sure": {}, "free": {}}
	for _, h := range c.hosts {
		booked := slices.IndexFunc(h.Booked, func(b schema.NodeBooking) bool { return reflect.DeepEqual(c.Spec.Reservations[b.Reservation], window) })
		rivals := slices.DeleteFunc(c.windows(), func(other schema.Booking) bool {
			return !h.isIn(other.Window) || len(other.Resources) > 0 || other.End <= window.Start || window.End <= other.Start
		})
		if booked < 0 || !h.isIn(window.Window) || !h.inService || h.partition != "" || len(rivals) > 0 || !maps.Equal(h.offers, h.installed) {
			continue
		}
		part := maps.Clone(h.offers)
		for resource := range part {
			if kept := h.typed(h.Booked[booked].Part); len(kept) > 0 {
				part[resource] = min(part[resource], kept[resource])
			}
		}
		add(sums, "sure", part)
		outsiders := newHost(c.Spec, h.Node)
		for _, t := range h.tasks {
			if isLate(t) {
				outsiders.take(t)
			}
		}
		add(sums, "free", h.typed(schema.Amount{schema.CPU: max(outsiders.spare(schema.CPU), 0), schema.GPU: max(outsiders.spare(schema.GPU), 0)}))
	}
	for resource, quantity := range window.Resources {
		if isCounted := resource != schema.Memory && !resource.IsDeviceType(); isCounted && sums["sure"][resource] >= quantity && sums["free"][resource] < quantity {
			c.violated("others leave less than %s %s of the reservation from %s", resource.Format(quantity), resource, window.Start)
		}
	}
}

// checkWindowEviction finds a task that is evicted for a window, though none is due on a node of its job.
func (c *cluster) checkWindowEviction(t task) {
	at := t.Attempt.Stop.At
	isDue := func(window schema.Booking) bool {
		return c.isOutsider(t.job, window) && window.End.IsAfter(at) && !window.Start.IsAfter(c.Spec.GraceOf(t.job.Spec).After(at)) &&
			slices.ContainsFunc(c.tasks, func(other task) bool { return other.job == t.job && other.host.isIn(window.Window) })
	}
	if !slices.ContainsFunc(c.windows(), isDue) {
		c.violated("%s is evicted for a window, and none is due", t.id())
	}
}
