package client

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Events returns the events that a query chooses. It fetches a long list in pages, so here a Limit of 0 means all.
func (c *Client) Events(ctx context.Context, query api.EventQuery) (all api.EventPage, err error) {
	all.Events, err = fetchPages(query.Limit, api.MaxEventsPerPage, func(limit int) ([]api.Event, error) {
		query.Limit = limit
		page, err := c.pageOfEvents(ctx, query)
		all.Last = cmp.Or(all.Last, page.Last)
		if len(page.Events) > 0 {
			query.Before, query.Wait = page.Events[0].ID, false
		}
		return page.Events, err
	})
	return all, err
}

// FollowEvents gives take the events after query.After as they happen, until ctx ends or take fails.
// It outlasts outages as Wait does, and misses nothing for them.
func (c *Client) FollowEvents(ctx context.Context, query api.EventQuery, take func([]api.Event) error) error {
	query.Wait, query.Limit = true, 0
	for {
		page, err := outlast(ctx, maxOutage, func() (api.EventPage, error) { return c.Events(ctx, query) })
		if err == nil {
			err = take(page.Events)
		}
		if err != nil {
			return err
		}
		query.After = page.Last
	}
}

func (c *Client) pageOfEvents(ctx context.Context, query api.EventQuery) (api.EventPage, error) {
	values := parameters{}
	values.set("mine", "true", query.Mine)
	values.set("user", string(query.User), query.User != "")
	values.set("job", query.Job, query.Job != "")
	values.set("node", string(query.Node), query.Node != "")
	values.set("since", query.Since.UTC().Format(time.RFC3339Nano), !query.Since.IsZero())
	values.set("after", strconv.FormatInt(int64(query.After), 10), query.After != 0)
	values.set("before", strconv.FormatInt(int64(query.Before), 10), query.Before != 0)
	values.set("limit", strconv.Itoa(query.Limit), true)
	values.set("wait", "true", query.Wait)
	return retry[api.EventPage](ctx, c, c.timeout+api.LongPoll, Request{Route: api.EventsRoute, Query: url.Values(values)})
}
