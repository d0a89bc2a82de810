package auth

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/clock"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxTokens bounds the nodes' credentials, and apart from them all other tokens.
	maxTokens        = 50_000
	maxTokenGroups   = 256
	maxTokenPatterns = 64
	// keepExpired is how long an expired token stays, so that its holder is told why it fails.
	keepExpired = 7 * 24 * time.Hour
)

var roles = []api.Role{api.AdminRole, api.OperatorRole, api.PlannerRole, api.ViewerRole, api.UserRole, api.NodeRole, api.JoinRole}

// CheckHash refuses what cannot be the hash of a secret.
func CheckHash(hash api.TokenHash) error {
	if !hash.Valid() {
		return api.Errorf(api.Invalid, "a token's hash is the SHA-256 of its secret, as 64 hex digits in lower case")
	}
	return nil
}

// CheckGrant makes the checks of a new token that need no state.
func CheckGrant(grant api.TokenGrant) error {
	switch {
	case !slices.Contains(roles, grant.Role):
		return api.Errorf(api.Invalid, "a token's role is admin, operator, planner, viewer, user, node or join, and not %.40q", grant.Role)
	case strings.HasPrefix(string(grant.Name), api.TokenPrefix):
		return api.Errorf(api.Invalid, "a token's name is shown to others, and must not start as a secret does")
	case len(grant.Groups) > 0 && grant.Role != api.UserRole:
		return api.Errorf(api.Invalid, "only a user's token has groups, since a queue's submit and admins concern no other role")
	case len(grant.Hosts) > 0 && grant.Role != api.JoinRole:
		return api.Errorf(api.Invalid, "only a join token is bound to hosts")
	case len(grant.Groups) > maxTokenGroups || len(grant.Hosts) > maxTokenPatterns:
		return api.Errorf(api.TooLarge, "a token has at most %d groups and %d host patterns", maxTokenGroups, maxTokenPatterns)
	}
	err := schema.CheckUserName(grant.Name)
	if grant.Role == api.NodeRole {
		err = schema.CheckName(grant.Name)
	}
	for _, group := range grant.Groups {
		err = cmp.Or(err, schema.CheckUserName(group))
	}
	for _, pattern := range grant.Hosts {
		_, patternErr := pattern.Matcher()
		err = cmp.Or(err, patternErr)
	}
	if err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	return nil
}

// token is a stored token. Its record never changes, so callers' goroutines read it.
type token struct {
	store.Token
	clock *clock.Clock
	// life ends when its revocation is durable.
	life context.Context
	end  context.CancelFunc
	// isRevoked is set as soon as the loop revokes it, and is the loop's alone.
	isRevoked bool
	// trusts and trustsSince are the record's Trusts and TrustsSince as they are now. Only the first is for any goroutine.
	trusts      atomic.Int64
	trustsSince time.Time
}

func (t *token) id() api.TokenID { return api.TokenHash(t.Hash).ID() }

func (t *token) isExpired(now time.Time) bool {
	return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt)
}

func (t *token) errRevoked() error {
	return api.Errorf(api.Unauthorized, "the token of %s was revoked", t.Name)
}

func (t *token) isCredential() bool { return api.Role(t.Role) == api.NodeRole }

func (t *token) describe(spec *schema.Spec, now time.Time) api.TokenInfo {
	info := api.TokenInfo{
		ID: t.id(), CreatedAt: t.CreatedAt, CreatedBy: t.CreatedBy, ExpiresAt: t.ExpiresAt, Expired: t.isExpired(now),
		TokenGrant: api.TokenGrant{
			Name: t.Name, Role: api.Role(t.Role),
			Groups: append([]schema.GroupName{}, t.Groups...), Hosts: append([]schema.HostPattern{}, t.Hosts...),
		},
	}
	if info.Role == api.UserRole {
		info.DeclaredGroups = declaredGroups(spec, t.Name)
		info.OverruledGroups = overruledGroups(spec, schema.User{Name: t.Name, TokenGroups: t.Groups})
	}
	return info
}

func byNameAndAge(a, b *token) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.Hash, b.Hash))
}

// declaredGroups returns the groups whose blocks list a user.
func declaredGroups(spec *schema.Spec, user schema.UserName) (groups []schema.GroupName) {
	for name := range spec.Groups {
		if spec.IsMember(schema.User{Name: user}, name) {
			groups = append(groups, name)
		}
	}
	slices.Sort(groups)
	return groups
}

// overruledGroups returns those groups of a user's token whose blocks leave the user out.
func overruledGroups(spec *schema.Spec, user schema.User) []schema.GroupName {
	return slices.DeleteFunc(slices.Clone(user.TokenGroups), func(group schema.GroupName) bool { return spec.IsMember(user, group) })
}
