package auth

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/clock"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

// Tokens holds every token twice: as the loop has it, and as it is durable. So a new token is
// accepted, and a revoked one's requests end, only after the commit. Only Identify is for any goroutine.
type Tokens struct {
	clock  *clock.Clock
	round  *round.Round
	logger *slog.Logger
	byID   map[api.TokenID]*token
	byName map[schema.UserName][]*token
	// credentials counts the nodes' tokens.
	credentials int
	// changed holds those that the present round has added or revoked.
	changed []*token
	// generation is that of the cluster's CA.
	generation store.Generation

	mutex   sync.RWMutex
	durable map[store.TokenHash]*token
}

// NewTokens takes in the stored tokens.
func NewTokens(stored []store.Token, source *clock.Clock, current *round.Round, logger *slog.Logger) *Tokens {
	ts := &Tokens{
		clock: source, round: current, logger: logger,
		byID: map[api.TokenID]*token{}, byName: map[schema.UserName][]*token{}, durable: map[store.TokenHash]*token{},
	}
	for _, record := range stored {
		ts.add(record)
	}
	ts.Publish()
	return ts
}

// Identify returns the holder of a secret. It looks up the hash, so its timing tells nothing of secrets.
func (ts *Tokens) Identify(secret api.Token) (Caller, error) {
	hash := store.TokenHash(secret.Hash())
	ts.mutex.RLock()
	held := ts.durable[hash]
	ts.mutex.RUnlock()
	if held == nil {
		return Caller{}, api.Errorf(api.Unauthorized, "the server does not accept this token: it is mistyped, revoked, or another cluster's")
	}
	caller := Caller{Role: api.Role(held.Role), Name: held.Name, token: held}
	return caller, caller.Check()
}

// Publish follows a commit. It lets the round's new tokens in, and ends the requests of the revoked ones.
func (ts *Tokens) Publish() {
	if len(ts.changed) == 0 {
		return
	}
	ts.mutex.Lock()
	defer ts.mutex.Unlock()
	for _, changed := range ts.changed {
		if changed.isRevoked {
			delete(ts.durable, changed.Hash)
			changed.end()
		} else {
			ts.durable[changed.Hash] = changed
		}
	}
	ts.changed = nil
}

// Create stores a token whose hash and grant have been checked.
func (ts *Tokens) Create(spec *schema.Spec, caller Caller, request api.CreateTokenRequest) error {
	held := ts.credentials
	if request.Role != api.NodeRole {
		held = len(ts.byID) - held
	}
	if held >= maxTokens {
		return api.Errorf(api.TooLarge, "a cluster holds at most %d credentials of nodes, and as many other tokens: revoke some", maxTokens)
	}
	if ts.byID[request.Hash.ID()] != nil {
		return api.Errorf(api.Conflict, "there is a token with this hash already: draw another secret")
	}
	holder := schema.User{Name: request.Name, TokenGroups: request.Groups}
	if overruled := overruledGroups(spec, holder); len(overruled) > 0 {
		return api.Errorf(api.Conflict, "the block group.%s lists that group's members, so a token cannot add one: leave the group out, and add %s to its members", overruled[0], request.Name)
	}
	record := store.Token{
		Hash: store.TokenHash(request.Hash), Name: request.Name, Role: string(request.Role),
		Groups: slices.Compact(slices.Sorted(slices.Values(request.Groups))), Hosts: request.Hosts, CreatedAt: ts.round.Now, CreatedBy: caller.Name,
		Trusts: ts.generation,
	}
	if request.Lifetime != 0 {
		record.ExpiresAt = request.Lifetime.After(ts.round.Now)
	}
	ts.add(record)
	ts.round.Batch.PutToken(record)
	ts.logger.Info("token created", "id", request.Hash.ID(), "name", record.Name, "role", record.Role, "by", caller.Name)
	return nil
}

// DropExpired deletes those that expired long ago. Only a write calls it, so that a quiet cluster writes nothing.
func (ts *Tokens) DropExpired() {
	for _, held := range ts.byID {
		if held.isExpired(ts.round.SurelyNow().Add(-keepExpired)) {
			ts.drop(held)
		}
	}
}

func (ts *Tokens) add(record store.Token) {
	added := &token{Token: record, clock: ts.clock, trustsSince: record.TrustsSince}
	added.trusts.Store(int64(record.Trusts))
	added.life, added.end = context.WithCancel(context.Background())
	ts.byID[added.id()] = added
	ts.byName[added.Name] = append(ts.byName[added.Name], added)
	if added.isCredential() {
		ts.credentials++
	}
	ts.changed = append(ts.changed, added)
}

func (ts *Tokens) drop(gone *token) {
	gone.isRevoked = true
	delete(ts.byID, gone.id())
	ts.byName[gone.Name] = slices.DeleteFunc(ts.byName[gone.Name], func(other *token) bool { return other == gone })
	if len(ts.byName[gone.Name]) == 0 {
		delete(ts.byName, gone.Name)
	}
	if gone.isCredential() {
		ts.credentials--
	}
	ts.changed = append(ts.changed, gone)
	ts.round.Batch.DeleteToken(gone.Hash)
}

// Revoke ends all of the tokens that a request names, or none, and describes them.
func (ts *Tokens) Revoke(spec *schema.Spec, caller Caller, request api.RevokeTokensRequest) ([]api.TokenInfo, error) {
	found, err := ts.find(request)
	for _, gone := range found {
		ts.drop(gone)
		ts.logger.Info("token revoked", "id", gone.id(), "name", gone.Name, "role", gone.Role, "by", caller.Name)
	}
	return ts.describe(spec, found), err
}

func (ts *Tokens) find(request api.RevokeTokensRequest) ([]*token, error) {
	var found []*token
	for _, reference := range slices.Compact(slices.Sorted(slices.Values(request.Tokens))) {
		matches := ts.byName[schema.UserName(reference)]
		if held := ts.byID[api.TokenID(reference)]; held != nil {
			matches = []*token{held}
		}
		switch {
		case strings.HasPrefix(reference, api.TokenPrefix): // It must not be repeated in a message.
			return nil, api.Errorf(api.NotFound, "a token is revoked by its id or its name, and not by its secret")
		case len(matches) == 0:
			return nil, api.Errorf(api.NotFound, "no token has the id or the name %.300q: `clusterctl token list` shows them", reference)
		case len(matches) > 1 && !request.All:
			return nil, api.Errorf(api.Conflict, "%d tokens are named %s: use an id from `clusterctl token list`, or pass --all", len(matches), reference)
		}
		found = append(found, matches...)
	}
	slices.SortFunc(found, byNameAndAge)
	return slices.Compact(found), nil
}

// List describes every token, by name and then oldest first.
func (ts *Tokens) List(spec *schema.Spec) []api.TokenInfo {
	return ts.describe(spec, slices.SortedFunc(maps.Values(ts.byID), byNameAndAge))
}

// Created describes a token that Create has stored.
func (ts *Tokens) Created(spec *schema.Spec, id api.TokenID) (api.TokenInfo, error) {
	if ts.byID[id] == nil {
		return api.TokenInfo{}, api.Errorf(api.NotFound, "the token was created, and has been revoked since")
	}
	return ts.byID[id].describe(spec, ts.round.Now), nil
}

func (ts *Tokens) describe(spec *schema.Spec, tokens []*token) []api.TokenInfo {
	infos := make([]api.TokenInfo, len(tokens))
	for index, held := range tokens {
		infos[index] = held.describe(spec, ts.round.Now)
	}
	return infos
}

// CredentialsOf returns the hashes of the tokens that speak for a node.
func (ts *Tokens) CredentialsOf(node schema.NodeName) (hashes []api.TokenHash) {
	for _, held := range ts.byName[schema.UserName(node)] {
		if held.isCredential() {
			hashes = append(hashes, api.TokenHash(held.Hash))
		}
	}
	return hashes
}

// DropCredentials ends the tokens that speak for a node.
func (ts *Tokens) DropCredentials(node schema.NodeName) {
	for _, hash := range ts.CredentialsOf(node) {
		ts.drop(ts.byID[hash.ID()])
	}
}

// HoldersByGroup returns, for each group that a valid token carries, the names of those tokens.
func (ts *Tokens) HoldersByGroup() map[schema.GroupName][]schema.UserName {
	holders := map[schema.GroupName][]schema.UserName{}
	for _, held := range ts.byID {
		if held.isExpired(ts.round.Now) {
			continue
		}
		for _, group := range held.Groups {
			holders[group] = append(holders[group], held.Name)
		}
	}
	return holders
}
