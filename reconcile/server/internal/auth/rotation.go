package auth

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// SetCA says which CA the tokens that are made from now on name.
func (ts *Tokens) SetCA(generation store.Generation) { ts.generation = generation }

// IsKnownToTrust reports whether NoteTrust would change nothing. It is for any goroutine.
func (c Caller) IsKnownToTrust(generation store.Generation) bool {
	return c.token == nil || c.IsTask() || store.Generation(c.token.trusts.Load()) == generation
}

// NoteTrust records which CA a caller's token has named.
func (ts *Tokens) NoteTrust(caller Caller, generation store.Generation) {
	if caller.IsKnownToTrust(generation) {
		return
	}
	held := caller.token
	held.trusts.Store(int64(generation))
	held.trustsSince = ts.round.Now
	record := held.Token
	record.Trusts, record.TrustsSince = generation, held.trustsSince
	ts.round.Batch.PutToken(record)
}

func (ts *Tokens) trustsOldCA(held *token) bool {
	return store.Generation(held.trusts.Load()) < ts.generation
}

// TrustingOldCA describes the tokens in force that are not known to trust the present CA, in the order of List.
func (ts *Tokens) TrustingOldCA(spec *schema.Spec) []api.TokenInfo {
	var found []*token
	for _, held := range ts.byID {
		if ts.trustsOldCA(held) && !held.isExpired(ts.round.Now) {
			found = append(found, held)
		}
	}
	slices.SortFunc(found, byNameAndAge)
	return ts.describe(spec, found)
}

// NodeTrustedOldCA reports whether a node's agent may have trusted only an earlier CA at some moment.
func (ts *Tokens) NodeTrustedOldCA(node schema.NodeName, at time.Time) bool {
	return slices.ContainsFunc(ts.byName[schema.UserName(node)], func(held *token) bool {
		return held.isCredential() && (ts.trustsOldCA(held) || at.Before(held.trustsSince))
	})
}

// TaskKeys are those of the cluster's CA and, during the overlap of a rotation, of the old one.
type TaskKeys struct {
	Current TaskKey
	// old is the replaced CA's key, or nil once the rotation is finished. It verifies only the
	// tokens of attempts that were placed no later than rotatedAt.
	old       *TaskKey
	rotatedAt time.Time
}

// NewTaskKeys derives the keys.
func NewTaskKeys(authority store.Authority) TaskKeys {
	keys := TaskKeys{Current: NewTaskKey(authority.Key)}
	if authority.HasOverlap() {
		keys.old, keys.rotatedAt = new(NewTaskKey(authority.Replaced.Key)), authority.Replaced.At
	}
	return keys
}

// Verify is TaskKey.Verify with either key.
func (k TaskKeys) Verify(secret api.Token) (Placement, error) {
	if k.old != nil {
		placement, err := k.old.Verify(secret)
		if err == nil && placement.placedAt <= k.rotatedAt.UnixNano() {
			return placement, nil
		}
	}
	return k.Current.Verify(secret)
}
