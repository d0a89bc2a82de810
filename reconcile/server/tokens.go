package server

import "github.com/clusterctl/clusterctl/reconcile/api"

const maxTokenRequestBytes = 1 << 20

func createToken(c *call, request api.CreateTokenRequest) (api.CreatedToken, error) {
	info, err := c.leader.CreateToken(c.Context(), c.caller, request)
	return api.CreatedToken{TokenInfo: info, Fingerprint: c.server.fingerprint()}, err
}

func listTokens(c *call) ([]api.TokenInfo, error) { return c.leader.Tokens(c.Context()) }

func revokeTokens(c *call, request api.RevokeTokensRequest) ([]api.TokenInfo, error) {
	return c.leader.RevokeTokens(c.Context(), c.caller, request)
}
