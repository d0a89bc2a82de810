package store

const tokenPrefix = recordPrefix + "tokens/"

// Token is what is kept of a token. Its secret is not.
type Token struct {
	Hash []byte `json:"hash"`
}
