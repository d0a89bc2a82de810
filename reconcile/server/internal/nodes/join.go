package nodes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

var errContested = errors.New("another copy of the agent's directory may still run")

// CheckIdentity refuses an agent whose protocol, name or id no server could take.
func CheckIdentity(name schema.NodeName, identity protocol.Identity) error {
	switch {
	case identity.Protocol > protocol.Version:
		return api.Errorf(api.Invalid, "the agent speaks protocol %d, and the server only up to %d: upgrade the servers first", identity.Protocol, protocol.Version)
	case identity.Protocol < protocol.OldestVersion:
		return api.Errorf(api.Invalid, "the agent speaks protocol %d, and the server none before %d: upgrade the agent", identity.Protocol, protocol.OldestVersion)
	}
	if err := schema.CheckName(name); err != nil {
		return api.Errorf(api.Invalid, "the node's name: %v", err)
	}
	if identity.Agent == "" || max(len(identity.Agent), len(identity.Instance)) > maxAgentIDBytes {
		return api.Errorf(api.Invalid, "an agent's id has 1 to %d bytes, and its instance no more", maxAgentIDBytes)
	}
	return nil
}

// checkPlace refuses an agent that has come to the wrong server, or under a name that no agent may have.
func (r *Registry) checkPlace(name schema.NodeName, identity protocol.Identity) error {
	switch known := r.nodes[name]; {
	case !r.Scheduling:
		return api.Errorf(api.Unavailable, "no server is running")
	case identity.Cluster != "" && identity.Cluster != r.Origin:
		return api.Errorf(api.Conflict, "the agent's directory belongs to another cluster: name that cluster's server, or give the agent a new directory")
	case known != nil && known.Simulated:
		return api.Errorf(api.Conflict, "%s is the name of a simulated node: give the agent another with --name", name)
	}
	return nil
}

func errNameHeld(name schema.NodeName) error {
	return api.Errorf(api.Conflict, "another agent holds the name %s: choose another with --name. If this machine takes that one's place, "+
		"have an operator run `clusterctl node remove %[1]s` first", name)
}

func errLiveElsewhere(name schema.NodeName) error {
	return api.Errorf(api.Conflict, "node %s is live elsewhere, from a copy of this agent's directory: on a cloned machine, "+
		"remove the directory, and join under a name of its own", name)
}

// Enrol ties a free name to a credential. An admin may also give a new one to the agent that
// holds the name, if it has none left.
func (r *Registry) Enrol(caller auth.Caller, name schema.NodeName, request protocol.Join) error {
	if err := r.checkPlace(name, request.Identity); err != nil {
		return err
	}
	known, credentials := r.nodes[name], r.Tokens.CredentialsOf(name)
	isHolder := known != nil && known.Agent == store.AgentID(request.Agent)
	switch {
	case slices.Contains(credentials, request.Credential):
		return nil
	case len(credentials) > 0, known != nil && !isHolder:
		return errNameHeld(name)
	case isHolder && !caller.IsAdmin():
		return api.Errorf(api.Forbidden, "the credential of node %s has ended, and a join token enrols only new nodes: "+
			"start the agent with a token from `clusterctl token create --role node %[1]s`", name)
	}
	return r.Tokens.Create(r.Scheduler.Spec(), caller, api.CreateTokenRequest{Hash: request.Credential, TokenGrant: api.TokenGrant{Name: schema.UserName(name), Role: api.NodeRole}})
}

// Challenge asks the agent that holds a name for a sign of life. Nothing else tells a machine that
// has restarted from its clone, since both have the same directory.
type Challenge struct {
	holder      *Node
	reportsSeen uint64
}

// Start follows the commit that wakes the holder, and returns a channel that its sign of life closes.
func (c *Challenge) Start() <-chan struct{} {
	c.reportsSeen = c.holder.reports.Count
	return c.holder.reports.Next()
}

// Claim makes an agent the holder of its node's name, or returns a challenge to wait for and then Decide.
func (r *Registry) Claim(name schema.NodeName, identity protocol.Identity) (*Challenge, error) {
	err := r.takeOver(name, identity)
	if !errors.Is(err, errContested) {
		return nil, err
	}
	holder := r.nodes[name]
	if !holder.isChallenged {
		holder.challenges++
		holder.isChallenged = true
	}
	r.OrdersChanged(name)
	return &Challenge{holder: holder}, nil
}

// revisionPrefix begins the revision of all orders that the node has got since its last challenge.
func (n *Node) revisionPrefix(term int64) string { return fmt.Sprintf("%d.%d.", term, n.challenges) }

// takeSignOfLife ends a challenge if the report was sent after that began. An older report proves nothing:
// a stalled server or link can deliver one long after its machine has lost power.
func (n *Node) takeSignOfLife(report protocol.Report, term int64) {
	if n.isChallenged && (report.Leaving || strings.HasPrefix(string(report.Revision), n.revisionPrefix(term))) {
		n.isChallenged = false
		n.reports.Raise()
	}
}

// Decide ends a challenge. The claimant wins if the holder has let the whole time pass in silence.
func (r *Registry) Decide(challenge *Challenge, identity protocol.Identity, timedOut bool) error {
	holder, name := challenge.holder, challenge.holder.Name
	err := r.takeOver(name, identity)
	switch {
	case !errors.Is(err, errContested):
		return err
	case r.nodes[name] != holder || holder.reports.Count != challenge.reportsSeen:
		return errLiveElsewhere(name)
	case !timedOut:
		return api.Errorf(api.Unavailable, "the server could not wait to see whether node %s is live elsewhere", name)
	}
	r.handOver(holder, identity)
	return nil
}

func (r *Registry) takeOver(name schema.NodeName, identity protocol.Identity) error {
	if err := r.checkPlace(name, identity); err != nil {
		return err
	}
	switch known := r.nodes[name]; {
	case known == nil, known.isHeldBy(identity):
	case known.Agent != store.AgentID(identity.Agent) && known.agentStopped && r.hasLeasedTasks(known):
		// The newcomer would report them lost, and they would be replaced while they run.
		return api.Errorf(api.Conflict, "tasks of the last agent of node %s may still be running: start that agent again, "+
			"or wait until the node is lost (after %s of silence)", name, r.Scheduler.Spec().Cluster.NodeLostAfter)
	case known.Lost, known.agentStopped:
		r.handOver(known, identity)
	case known.Agent != store.AgentID(identity.Agent):
		return api.Errorf(api.Conflict, "another agent holds the name %s: stop it, or wait until the node is lost (after %s of silence)",
			name, r.Scheduler.Spec().Cluster.NodeLostAfter)
	default:
		return errContested
	}
	return nil
}

func (n *Node) isHeldBy(identity protocol.Identity) bool {
	return n.Agent == store.AgentID(identity.Agent) && n.Instance == string(identity.Instance)
}

func (r *Registry) handOver(known *Node, identity protocol.Identity) {
	record := known.record
	if record.Agent != store.AgentID(identity.Agent) { // Another agent's marks mean other faults.
		record.Faults, record.Cleared = nil, nil
	}
	record.Agent, record.Instance = store.AgentID(identity.Agent), string(identity.Instance)
	if !record.Lost {
		record.Unavailable = notYetReported
	}
	r.setNode(record)
	known.sequence, known.agentStopped, known.isChallenged = 0, false, false
	// To anyone else who waits for the name, this is a sign of life.
	known.reports.Raise()
}
