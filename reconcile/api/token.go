package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"
)

// Token is a secret that lets its holder call the API. It may end in a dot and the fingerprint
// of the CA that vouches for the cluster's servers.
type Token string

// Fingerprint is the SHA-256 of a CA's public key (its SubjectPublicKeyInfo), in hex.
type Fingerprint string

// Split returns the part of a token that servers check, and its fingerprint, if it has one.
func (t Token) Split() (Token, Fingerprint) {
	secret, fingerprint, _ := strings.Cut(string(t), ".")
	return Token(secret), Fingerprint(fingerprint)
}

// Trusting returns the token with this fingerprint in place of its own.
func (t Token) Trusting(fingerprint Fingerprint) Token {
	secret, _ := t.Split()
	if fingerprint == "" {
		return secret
	}
	return secret + "." + Token(fingerprint)
}

// TokenPrefix starts each token from NewToken, so that a scan for leaked secrets can find it.
const TokenPrefix = "cctl_"

// NewToken draws a secret of 130 bits, with no fingerprint.
func NewToken() Token { return Token(TokenPrefix + rand.Text()) }

// TokenHash is the SHA-256 of a token without its fingerprint, in hex. Servers keep only this.
type TokenHash string

// Hash returns the token's hash.
func (t Token) Hash() TokenHash {
	secret, _ := t.Split()
	digest := sha256.Sum256([]byte(secret))
	return TokenHash(hex.EncodeToString(digest[:]))
}

var hashForm = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{64}$`) })

// Valid reports whether the hash has the right form.
func (h TokenHash) Valid() bool { return hashForm().MatchString(string(h)) }

// ID returns the id of the token that has this hash.
func (h TokenHash) ID() TokenID {
	const idBytes = 12
	return TokenID(h[:min(len(h), idBytes)])
}
