package store

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const tokenPrefix = recordPrefix + "tokens/"

// TokenHash is the SHA-256 of a token's secret, in hex.
type TokenHash string

// Token is what is kept of a token. Its secret is not.
type Token struct {
	Hash TokenHash `json:"hash"`
	// Name is a user's, or that of the node whose credential it is.
	Name      schema.UserName      `json:"name"`
	Role      string               `json:"role"`
	Groups    []schema.GroupName   `json:"groups,omitempty"`
	Hosts     []schema.HostPattern `json:"hosts,omitempty"`
	CreatedAt time.Time            `json:"created_at"`
	CreatedBy schema.UserName      `json:"created_by"`
	// ExpiresAt is zero for never.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Trusts is the CA that its holder is known to trust. TrustsSince is zero while that is the one it was made under.
	Trusts      Generation `json:"trusts,omitempty"`
	TrustsSince time.Time  `json:"trusts_since,omitzero"`
}

// PutToken stores a token.
func (b *Batch) PutToken(token Token) { put(b, tokenPrefix+string(token.Hash), token) }

// DeleteToken removes a token.
func (b *Batch) DeleteToken(hash TokenHash) { b.set(tokenPrefix+string(hash), nil) }
