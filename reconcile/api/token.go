package api

import "strings"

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
