package trail

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// Copy is the trails as one round has committed them. Any goroutine may read it.
type Copy struct {
	trails store.Trails
	now    time.Time
	// News is closed once there are more events.
	News <-chan struct{}
}

// Copy is for after a commit.
func (l *Log) Copy() Copy { return Copy{l.trails, l.round.SurelyNow(), l.added.Next()} }

// Read answers a query, whose Wait it leaves to the caller.
func (c Copy) Read(ctx context.Context, term *store.Term, caller auth.Caller, query api.EventQuery) (api.EventPage, error) {
	page := api.EventPage{Events: []api.Event{}, Last: api.EventID(c.trails.LastID())}
	wanted := store.EventRange{After: store.EventID(query.After), Before: store.EventID(query.Before)}
	if id, err := schema.ParseJobID(query.Job); err == nil {
		wanted.Job = id
	}
	for _, name := range [...]store.TrailName{store.ActsTrail, store.JobsTrail} {
		wanted.Since = store.Milliseconds(max(query.Since.UnixMilli(), c.now.Add(-bounds[name].age).UnixMilli()))
		count := 0
		for event, err := range term.Events(ctx, c.trails, name, wanted) {
			if err != nil {
				return page, err
			}
			if event.At < wanted.Since || !isShownTo(caller, &event) || !matches(caller, &query, wanted.Job, &event) {
				continue
			}
			page.Events = append(page.Events, viewOf(&event))
			count++
			if count == query.Limit {
				wanted.After = event.ID // No older one of the other trail could be among the newest.
				break
			}
		}
	}
	slices.SortFunc(page.Events, func(a, b api.Event) int { return cmp.Compare(a.ID, b.ID) })
	page.Events = page.Events[max(len(page.Events)-query.Limit, 0):]
	return page, nil
}

func concerns(user schema.UserName, event *store.Event) bool {
	return user != "" && (event.By == user || event.User == user)
}

// isShownTo gives users what concerns them, and the other roles what they could also learn from other routes.
func isShownTo(caller auth.Caller, event *store.Event) bool {
	switch kind := api.EventKind(event.Kind); {
	case caller.IsAdmin():
		return true
	case caller.Role == api.UserRole:
		return concerns(caller.Name, event)
	case kind == api.EventToken:
		return false
	default:
		return caller.Manages() || !slices.Contains([]api.EventKind{api.EventEnter, api.EventExport, api.EventBackup}, kind)
	}
}

func matches(caller auth.Caller, query *api.EventQuery, job schema.JobID, event *store.Event) bool {
	return (!query.Mine || concerns(caller.Name, event)) &&
		(query.User == "" || concerns(query.User, event)) &&
		(query.Node == "" || event.Node == query.Node) &&
		(query.Job == "" || job != 0 && event.Job == job || string(event.Name) == query.Job)
}

func viewOf(event *store.Event) api.Event {
	return api.Event{
		ID: api.EventID(event.ID), At: time.UnixMilli(int64(event.At)).UTC(), Kind: api.EventKind(event.Kind), By: event.By,
		User: event.User, Job: event.Job, JobName: event.Name, Node: event.Node, Message: event.Message,
	}
}
