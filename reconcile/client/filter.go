package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// jobsPerRequest keeps a long list from taking the server's memory all at once.
const jobsPerRequest = 10_000

// Jobs returns the jobs that a query chooses, by id. It fetches a long list in pages.
func (c *Client) Jobs(ctx context.Context, query api.JobQuery) ([]api.Job, error) {
	return fetchPages(query.Limit, jobsPerRequest, func(limit int) ([]api.Job, error) {
		query.Limit = limit
		page, err := c.pageOfJobs(ctx, query)
		if len(page) > 0 {
			query.Before = page[0].ID
		}
		return page, err
	})
}

// fetchPages returns the newest items of a list, oldest first: as many as total, or with 0 all.
// Each call of older returns at most limit items from before those of its last call.
func fetchPages[Item api.Job | api.Event](total, perPage int, older func(limit int) ([]Item, error)) ([]Item, error) {
	var pages [][]Item
	for left := cmp.Or(total, math.MaxInt); left > 0; left -= perPage {
		page, err := older(min(left, perPage))
		if err != nil {
			return nil, err
		}
		pages = append(pages, page)
		if len(page) < perPage {
			break
		}
	}
	slices.Reverse(pages)
	return append([]Item{}, slices.Concat(pages...)...), nil
}

// parameters is the query of a request.
type parameters url.Values

func (p parameters) set(name, value string, isGiven bool) {
	if isGiven {
		p[name] = []string{value}
	}
}

func (c *Client) pageOfJobs(ctx context.Context, query api.JobQuery) ([]api.Job, error) {
	values := parameters{}
	states := make([]string, len(query.States))
	for index, state := range query.States {
		states[index] = string(state)
	}
	values.set("all", "true", query.All)
	values.set("mine", "true", query.Mine)
	values.set("user", string(query.User), query.User != "")
	values.set("queue", string(query.Queue), query.Queue != "")
	values.set("node", string(query.Node), query.Node != "")
	values.set("state", strings.Join(states, ","), len(states) > 0)
	values.set("since", query.Since.UTC().Format(time.RFC3339Nano), !query.Since.IsZero())
	values.set("live_since", query.LiveSince.UTC().Format(time.RFC3339Nano), !query.LiveSince.IsZero())
	values.set("limit", strconv.Itoa(query.Limit), true)
	values.set("before", query.Before.String(), query.Before != 0)
	values.set("brief", "true", query.Brief)
	return retry[[]api.Job](ctx, c, c.timeout, Request{Route: api.JobsRoute, Query: url.Values(values)})
}

// CancelMatching cancels the jobs that a filter chooses. A request without a key gets one, so that
// a retry spares the jobs that were submitted meanwhile.
func (c *Client) CancelMatching(ctx context.Context, request api.CancelRequest) (api.CancelResult, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retryChange[api.CancelResult](ctx, c, c.timeout, Request{Route: api.CancelMatchingRoute, Body: request}, "clusterctl jobs")
}
