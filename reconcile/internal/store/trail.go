package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// Events are kept outside recordPrefix, so a release that has none can still open the store.
const (
	eventsPrefix       = rootPrefix + "events/"
	recentEventsPrefix = eventsPrefix + "recent/"
	// Load reads only the keys below eventPagesPrefix.
	eventPagesPrefix = eventsPrefix + "pages/"
)

const (
	// MaxEventMessageBytes keeps a compressed page within one key, and likewise a record, whose JSON may take 6 bytes for one.
	MaxEventMessageBytes = 300
	eventsPerPage        = 1500
	maxEventsPerRecord   = 200
	maxEventPageBytes    = 32 << 20
)

// TrailName names one of the two trails, which expire apart.
type TrailName string

// The trails.
const (
	ActsTrail TrailName = "acts"
	JobsTrail TrailName = "jobs"
)

// Trails holds both.
type Trails struct{ Acts, Jobs Trail }

// Trail is a log of events. As in a Ledger, each commit adds a small record, and those are later replaced by
// a compressed page that stays out of memory. A copy of a Trail is not changed by what is added to the original.
type Trail struct {
	// Pages and Recent are in the order of their events.
	Pages  []EventPage
	Recent [][]Event
}

// EventPage describes a page. Its key spells that out.
type EventPage struct {
	LastID EventID
	// Latest is a time after which none of its events has happened.
	Latest Milliseconds
	// FirstJob and LastJob bound the ids of its events' jobs.
	FirstJob, LastJob schema.JobID
	Bytes             int
}

const eventPageLayout = "%020d-%d-%d-%d-%d"

func (p EventPage) key(trail TrailName) string {
	return eventPagesPrefix + string(trail) + "/" + fmt.Sprintf(eventPageLayout, p.LastID, p.Latest, p.FirstJob, p.LastJob, p.Bytes)
}

func recentEventsKey(trail TrailName, index int) string {
	return fmt.Sprintf("%s%s/%06d", recentEventsPrefix, trail, index)
}

// Named returns one of the trails.
func (t *Trails) Named(name TrailName) *Trail {
	if name == ActsTrail {
		return &t.Acts
	}
	return &t.Jobs
}

// LastID returns that of the newest event, or 0.
func (t *Trails) LastID() EventID { return max(t.Acts.lastID(), t.Jobs.lastID()) }

func (t *Trail) lastID() EventID {
	if len(t.Recent) > 0 {
		last := t.Recent[len(t.Recent)-1]
		return last[len(last)-1].ID
	}
	if len(t.Pages) > 0 {
		return t.Pages[len(t.Pages)-1].LastID
	}
	return 0
}

// load takes keys in order.
func (t *Trails) load(key string, value []byte) error {
	for _, name := range [...]TrailName{ActsTrail, JobsTrail} {
		trail := t.Named(name)
		if key == recentEventsKey(name, len(trail.Recent)) {
			events, err := decodeEvents(key, value)
			trail.Recent = append(trail.Recent, events)
			return err
		}
		var page EventPage
		fields := strings.TrimPrefix(key, eventPagesPrefix+string(name)+"/")
		_, _ = fmt.Sscanf(fields, eventPageLayout, &page.LastID, &page.Latest, &page.FirstJob, &page.LastJob, &page.Bytes)
		if key == page.key(name) {
			trail.Pages = append(trail.Pages, page)
			return nil
		}
	}
	return fmt.Errorf("%w: %q is out of place among the events", ErrDamaged, key)
}

// AddEvents adds to a trail, which keeps the slice, and stores the change.
func (b *Batch) AddEvents(trails *Trails, name TrailName, events []Event) {
	trail, count := trails.Named(name), len(events)
	for _, recent := range trail.Recent {
		count += len(recent)
	}
	if count < eventsPerPage && len(trail.Recent) < maxRecent && len(events) <= maxEventsPerRecord {
		put(b, recentEventsKey(name, len(trail.Recent)), newEventsRecord(events))
		trail.Recent = append(trail.Recent, events)
		return
	}
	for index := range trail.Recent {
		b.set(recentEventsKey(name, index), nil)
	}
	events, trail.Recent = append(slices.Concat(trail.Recent...), events...), nil
	pages := (len(events) + eventsPerPage - 1) / eventsPerPage
	for part := range slices.Chunk(events, (len(events)+pages-1)/pages) {
		trail.Pages = append(trail.Pages, b.putEventPage(name, part))
	}
}

func (b *Batch) putEventPage(name TrailName, events []Event) EventPage {
	encoded, encodeErr := encode(newEventsRecord(events))
	packed, err := pack(encoded, gzip.DefaultCompression)
	b.err = errors.Join(b.err, encodeErr, err)
	page := EventPage{LastID: events[len(events)-1].ID, FirstJob: math.MaxInt64, Bytes: len(packed)}
	for _, event := range events {
		page.Latest, page.LastJob = max(page.Latest, event.At), max(page.LastJob, event.Job)
		if event.Job != 0 {
			page.FirstJob = min(page.FirstJob, event.Job)
		}
	}
	b.set(page.key(name), packed)
	return page
}

// ExpireEvents removes some of a trail's oldest pages: those from before a time, and those beyond a size.
// The newest stays, since the next event's id follows from it.
func (b *Batch) ExpireEvents(trails *Trails, name TrailName, before Milliseconds, maxBytes int) {
	trail, size := trails.Named(name), 0
	for _, page := range trail.Pages {
		size += page.Bytes
	}
	for left := maxExpiredPages; left > 0 && len(trail.Pages) > 1 && (trail.Pages[0].Latest < before || size > maxBytes); left-- {
		b.set(trail.Pages[0].key(name), nil)
		size -= trail.Pages[0].Bytes
		trail.Pages = trail.Pages[1:]
	}
}

// EventRange narrows down the pages that are read. A field that is zero sets no condition.
type EventRange struct {
	After, Before EventID
	Since         Milliseconds
	Job           schema.JobID
}

// Events yields the events of a committed trail between After and Before, the newest first, and stops at
// an error. It may leave out those of other jobs, and from before Since. It is as safe as Heads.
func (t *Term) Events(ctx context.Context, trails Trails, name TrailName, wanted EventRange) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		yieldAll := func(events []Event) (goesOn bool) {
			for _, event := range slices.Backward(events) {
				if event.ID <= wanted.After || (wanted.Before == 0 || event.ID < wanted.Before) && !yield(event, nil) {
					return false
				}
			}
			return true
		}
		trail := trails.Named(name)
		for _, events := range slices.Backward(trail.Recent) {
			if !yieldAll(events) {
				return
			}
		}
		for index, page := range slices.Backward(trail.Pages) {
			isTooNew := wanted.Before != 0 && index > 0 && trail.Pages[index-1].LastID >= wanted.Before
			if page.LastID <= wanted.After || isTooNew || page.Latest < wanted.Since || wanted.Job != 0 && (wanted.Job < page.FirstJob || wanted.Job > page.LastJob) {
				continue
			}
			events, err := t.readEvents(ctx, page.key(name))
			if err != nil {
				yield(Event{}, err)
			}
			if err != nil || !yieldAll(events) {
				return
			}
		}
	}
}

// readEvents returns none for a page that has expired.
func (t *Term) readEvents(ctx context.Context, key string) ([]Event, error) {
	var stored values
	_, err := t.store.read(ctx, func(view *reader) (err error) {
		stored, err = view.list(ctx, key)
		return err
	})
	if err != nil || stored[key] == nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if _, err := unpack(&encoded, stored[key], maxEventPageBytes); err != nil {
		return nil, fmt.Errorf("%w: the events of %s: %w", ErrDamaged, key, err)
	}
	return decodeEvents(key, encoded.Bytes())
}
