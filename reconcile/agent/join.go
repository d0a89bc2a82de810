//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/state"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

var errCannotSave = errors.New("cannot save the node's credential")

// join returns once a server has given this run the node's name, ctx has ended, or the server
// refuses the agent for good.
func (a *agent) join(ctx context.Context) error {
	var retry client.BackOff
	var lastFailure error
	for {
		sent := time.Now()
		err := a.tryToJoin(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return nil
		case errors.Is(err, errCannotSave):
			return err
		case hasCode(err, api.Unauthorized):
			return fmt.Errorf("%s holds no credential that the server accepts, and %w. "+
				"A new node needs a token from `clusterctl token create --role join NAME`", a.directory.Path, err)
		case isRefusal(err):
			return a.refused(err)
		}
		a.outlast(err, lastFailure, sent)
		lastFailure = err
		retry.Wait(ctx, 0, nil)
	}
}

// tryToJoin uses the token that the agent was given only if the saved ones are turned down. It
// keeps them until another is accepted, since the server may be the wrong one.
func (a *agent) tryToJoin(ctx context.Context) error {
	access := a.directory.Identity.Access
	for _, saved := range []api.Token{access.Credential, access.Candidate} {
		if saved == "" {
			continue
		}
		if err := a.takeUpName(ctx, saved); !hasCode(err, api.Unauthorized) {
			return err
		}
	}
	if a.Client.Token() == "" {
		return &api.Error{Code: api.Unauthorized, Message: "the agent was given no token"}
	}
	access.Candidate = a.trusting(cmp.Or(access.Candidate, api.NewToken()))
	if err := a.directory.SetAccess(access); err != nil {
		return fmt.Errorf("%w: %w", errCannotSave, err)
	}
	given := a.trusting(a.Client.Token())
	request := protocol.Join{Identity: a.identity(), Credential: access.Candidate.Hash()}
	joined, err := callWith[protocol.Joined](ctx, a.Client.WithToken(given), a.Name, protocol.JoinRoute, request)
	switch {
	case err != nil:
		return err
	case joined.Enrolled:
		a.Logger.Info("enrolled; the agent needs no token from now on", "node", a.Name)
		return a.takeUpName(ctx, access.Candidate)
	}
	a.keep(given)
	a.takeWelcome(joined)
	return nil
}

func (a *agent) takeWelcome(joined protocol.Joined) {
	a.isCrowded = joined.Crowded
	a.setPatience(joined.LostAfter)
}

func (a *agent) setPatience(lostAfter schema.Duration) {
	if a.isCrowded {
		a.Client.SetPatience(protocol.CrowdedPatience(lostAfter))
	}
}

func (a *agent) takeUpName(ctx context.Context, credential api.Token) error {
	credential = a.trusting(credential)
	joined, err := callWith[protocol.Joined](ctx, a.Client.WithToken(credential), a.Name, protocol.JoinRoute, protocol.Join{Identity: a.identity()})
	if err == nil {
		a.keep(credential)
		a.takeWelcome(joined)
	}
	return err
}

// trusting gives a token the fingerprint that the agent was started with, or else the saved one.
// A token from before a rotation, as stays in a unit's file, does not bring the old CA back.
func (a *agent) trusting(token api.Token) api.Token {
	given, saved := a.Client.Token(), a.directory.Identity.Access
	if saved.Outdated == state.DigestOf(given) {
		given = ""
	}
	for _, source := range []api.Token{given, saved.Credential, saved.Candidate} {
		if _, fingerprint := source.Split(); fingerprint != "" {
			return token.Trusting(fingerprint)
		}
	}
	return token
}

// keep makes a token the one that the agent calls with.
func (a *agent) keep(credential api.Token) {
	a.caller.Store(a.Client.WithToken(credential))
	access := state.Access{Credential: credential, Instance: a.directory.Instance}
	if outdated := a.directory.Identity.Outdated; outdated == state.DigestOf(a.Client.Token()) {
		access.Outdated = outdated
	}
	if err := a.directory.SetAccess(access); err != nil {
		a.Logger.Warn("cannot update the agent's directory", "error", err)
	}
}

// followRotation saves the fingerprint of a new CA that a server has told of. The agent calls with
// it only after that, since the server then counts the node as ready for the old CA's end.
func (a *agent) followRotation() {
	caller := a.caller.Load()
	renewed := caller.RenewedToken()
	if renewed == caller.Token() {
		return
	}
	access := state.Access{Credential: renewed, Instance: a.directory.Instance, Outdated: state.DigestOf(a.Client.Token())}
	if err := a.directory.SaveAccess(access); err != nil {
		a.Logger.Warn("cannot save the fingerprint of the cluster's new CA, and will try again", "error", err)
		return
	}
	a.caller.Store(caller.WithToken(renewed))
	a.Logger.Info("the agent now trusts the cluster's new CA")
}

func (a *agent) identity() protocol.Identity {
	saved := &a.directory.Identity
	return protocol.Identity{Protocol: protocol.Version, Agent: saved.Agent, Instance: a.directory.Instance, Cluster: saved.Cluster}
}

func (a *agent) refused(err error) error {
	return fmt.Errorf("the server refuses the node %s, whose directory is %s: %w", a.Name, a.directory.Path, err)
}

// isRefusal reports whether only a person can mend err on this node. An invalid request is none:
// it is how a server of an older release answers, until that is upgraded.
func isRefusal(err error) bool {
	return hasCode(err, api.Unauthorized, api.Forbidden, api.Conflict)
}

func hasCode(err error, codes ...api.ErrorCode) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && slices.Contains(codes, refusal.Code)
}
