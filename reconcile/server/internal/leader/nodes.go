package leader

import (
	"cmp"
	"context"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/schema"
)

// challengeTime is how long the agent that holds a name has to show that it still runs. It is
// woken for that, and needs a moment even if it must first find a new leader.
const challengeTime = 3 * time.Second

// Join enrols a new node, or lets the holder of a node's credential claim its name.
func (l *Leader) Join(ctx context.Context, caller auth.Caller, name schema.NodeName, request protocol.Join) (protocol.Joined, error) {
	if err := nodes.CheckIdentity(name, request.Identity); err != nil {
		return protocol.Joined{}, err
	}
	if caller.Role == api.NodeRole {
		if err := l.claim(ctx, caller, name, request.Identity); err != nil {
			return protocol.Joined{}, err
		}
		return visit(ctx, l, nil, (*state).welcome)
	}
	if err := cmp.Or(auth.CheckHash(request.Credential), caller.CheckMayEnrol(name)); err != nil {
		return protocol.Joined{}, err
	}
	write := func(s *state) error { return s.nodes.Enrol(caller, name, request) }
	return act(ctx, l, caller, write, func(*state) (protocol.Joined, error) { return protocol.Joined{Enrolled: true}, nil })
}

// crowdedFrom is the number of nodes from which agents that start are asked for more patience.
const crowdedFrom = 1000

func (s *state) welcome() (protocol.Joined, error) {
	if s.nodes.Len() < crowdedFrom {
		return protocol.Joined{}, nil
	}
	return protocol.Joined{Crowded: true, LostAfter: s.live.Spec.Cluster.NodeLostAfter}, nil
}

func (l *Leader) claim(ctx context.Context, caller auth.Caller, name schema.NodeName, identity protocol.Identity) error {
	var challenge *nodes.Challenge
	write := func(s *state) (err error) {
		challenge, err = s.nodes.Claim(name, identity)
		return err
	}
	signOfLife, err := act(ctx, l, caller, write, func(*state) (<-chan struct{}, error) {
		if challenge == nil {
			return nil, nil
		}
		return challenge.Start(), nil
	})
	if err != nil || challenge == nil {
		return err
	}
	timedOut := !l.await(ctx, signOfLife, challengeTime)
	_, err = act(ctx, l, caller, func(s *state) error { return s.nodes.Decide(challenge, identity, timedOut) }, noAnswer)
	return err
}

// Sync takes an agent's report, and returns its orders once they are news or a heartbeat is due.
func (l *Leader) Sync(ctx context.Context, caller auth.Caller, name schema.NodeName, report protocol.Report) (protocol.Orders, error) {
	if err := nodes.CheckReport(name, report); err != nil {
		return protocol.Orders{}, err
	}
	var news <-chan struct{}
	var heartbeat time.Duration
	read := func(s *state) (orders protocol.Orders, _ error) {
		orders, news, heartbeat = s.nodes.Orders(name, report.Identity, s.term, s.live.Number)
		return orders, nil
	}
	orders, err := act(ctx, l, caller, func(s *state) error { return s.nodes.TakeReport(name, report, s.term) }, read)
	if err != nil || orders.Revision != report.Revision || report.Lease != 0 && report.Lease != orders.Lease {
		return orders, err
	}
	timedOut := !l.await(ctx, news, min(heartbeat, api.LongPoll))
	if timedOut && l.term.Err() == nil {
		return orders, nil
	}
	return visit(ctx, l, nil, read)
}

// Remove forgets nodes that are gone, and frees their names.
func (l *Leader) Remove(ctx context.Context, caller auth.Caller, request api.RemoveRequest) (struct{}, error) {
	write := func(s *state) error {
		names := nodes.Distinct(request.Nodes)
		err := s.nodes.Remove(names, caller.Name)
		if err == nil {
			s.trail.ActOnNodes(caller, api.EventRemove, names, "")
		}
		return err
	}
	return actOnce(ctx, l, caller, request.Key, request, write, noAnswer)
}

// Clear forgets the faults that a device's agent has reported so far. The order stays with the
// node, so an agent that is away finds it, and keeps any fault that it has seen since.
func (l *Leader) Clear(ctx context.Context, caller auth.Caller, request api.ClearRequest) (api.ClearResult, error) {
	cleared := true // This is the answer to a repeated request.
	write := func(s *state) error {
		position, err := s.nodes.FindDevice(request.Node, request.Device)
		if err != nil {
			return err
		}
		cleared = s.nodes.Clear(request.Node, position, caller.Name)
		if cleared {
			s.trail.ActOnNodes(caller, api.EventClear, []schema.NodeName{request.Node}, "device "+request.Device)
		}
		return nil
	}
	return actOnce(ctx, l, caller, request.Key, request, write, func(s *state) (api.ClearResult, error) {
		position, err := s.nodes.FindDevice(request.Node, request.Device)
		if err != nil {
			return api.ClearResult{}, err
		}
		return api.ClearResult{Cleared: cleared, Device: s.reader.NodesNamed([]schema.NodeName{request.Node})[0].Devices[position]}, nil
	})
}
