package client

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// CA describes the cluster's CA, and who has yet to trust it.
func (c *Client) CA(ctx context.Context) (api.CAStatus, error) {
	return retry[api.CAStatus](ctx, c, c.timeout, Request{Route: api.CARoute})
}

// RotateCA makes a new CA. The old one works until FinishCA.
func (c *Client) RotateCA(ctx context.Context) (api.CAStatus, error) {
	request := api.RotateCARequest{Key: api.IdempotencyKey(rand.Text())}
	return retry[api.CAStatus](ctx, c, c.timeout, Request{Route: api.RotateCARoute, Body: request})
}

// FinishCA retires the old CA. Without force, it is refused while anyone trusts only that.
func (c *Client) FinishCA(ctx context.Context, force bool) (api.CAStatus, error) {
	request := api.FinishCARequest{Force: force, Key: api.IdempotencyKey(rand.Text())}
	return retry[api.CAStatus](ctx, c, c.timeout, Request{Route: api.FinishCARoute, Body: request})
}

// RenewedToken returns the client's token with the fingerprint of the newest CA that a server has
// told it of. The client trusts only that CA from then on. But it goes on sending the token that it
// was given, so that the servers know who has yet to save the new one.
func (c *Client) RenewedToken() api.Token {
	_, given := c.token.Split()
	return c.token.Trusting(c.servers.rotations.newest(given))
}

// noteNewCA follows a rotation that an answer tells of.
func (c *Client) noteNewCA(response *http.Response) {
	_, given := c.token.Split()
	next := api.Fingerprint(response.Header.Get(api.NewCAHeader))
	if given == "" || next == "" || !fingerprintForm().MatchString(string(next)) {
		return
	}
	if c.servers.rotations.add(given, next) && c.onNewCA != nil {
		c.onNewCA(c.token.Trusting(next))
	}
}

// rotations maps the fingerprint of each CA that was replaced to that of its successor.
type rotations struct{ successors sync.Map }

func (r *rotations) newest(given api.Fingerprint) api.Fingerprint {
	if next, isReplaced := r.successors.Load(given); isReplaced {
		return next.(api.Fingerprint)
	}
	return given
}

// add reports whether it is news.
func (r *rotations) add(replaced, next api.Fingerprint) bool {
	last, _ := r.successors.Swap(replaced, next)
	return last != next
}
