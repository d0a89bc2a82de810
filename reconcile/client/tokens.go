package client

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Token returns the token that the client calls with.
func (c *Client) Token() api.Token { return c.token }

// CreateToken returns a new token, which cannot be had again. A lifetime of 0 has no end.
func (c *Client) CreateToken(ctx context.Context, grant api.TokenGrant, lifetime schema.Duration) (api.Token, api.TokenInfo, error) {
	secret := api.NewToken()
	request := api.CreateTokenRequest{TokenGrant: grant, Hash: secret.Hash(), Lifetime: lifetime, Key: api.IdempotencyKey(rand.Text())}
	created, err := retry[api.CreatedToken](ctx, c, c.timeout, Request{Route: api.CreateTokenRoute, Body: request})
	if err != nil {
		return "", api.TokenInfo{}, err
	}
	return secret.Trusting(created.Fingerprint), created.TokenInfo, nil
}

// Tokens describes every token but those of data directories, by name and then oldest first.
func (c *Client) Tokens(ctx context.Context) ([]api.TokenInfo, error) {
	return retry[[]api.TokenInfo](ctx, c, c.timeout, Request{Route: api.TokensRoute})
}

// RevokeTokens revokes all of the tokens, or none, and returns them unless an earlier try did
// it. A request without a key gets one, as in Apply.
func (c *Client) RevokeTokens(ctx context.Context, request api.RevokeTokensRequest) ([]api.TokenInfo, error) {
	request.Key = cmp.Or(request.Key, api.IdempotencyKey(rand.Text()))
	return retry[[]api.TokenInfo](ctx, c, c.timeout, Request{Route: api.RevokeTokensRoute, Body: request})
}

// Env returns a job's env, to those who may read its output.
func (c *Client) Env(ctx context.Context, job JobRef) (schema.Environment, error) {
	return retryNamed[schema.Environment](ctx, c, c.timeout, Request{Route: api.EnvRoute, Name: string(job)})
}
