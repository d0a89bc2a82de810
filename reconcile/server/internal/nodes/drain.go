package nodes

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var errNoNode = api.Errorf(api.Invalid, "the request names no node")

// Drain keeps new tasks off nodes that Choose has returned. The scheduler runs only
// afterwards, so no task that is evicted from one of them lands on another.
func (r *Registry) Drain(names []schema.NodeName, reason string, evict bool, user schema.UserName) {
	for _, name := range names {
		record := r.nodes[name].record
		if drain := record.Drain.Renewed(user, r.Round.Now, reason); drain != record.Drain {
			record.Drain = drain
			r.setNode(record)
			r.Logger.Info("node drained", "node", name, "by", user, "reason", reason)
		}
		if evict {
			r.Scheduler.EvictNode(r.Round.Now, name, record.WhyEmptied(user))
		}
	}
}

// Resume ends operators' drains of nodes that Choose has returned, and forgets the tasks that have failed on them.
func (r *Registry) Resume(names []schema.NodeName, user schema.UserName) {
	for _, name := range names {
		r.Scheduler.ForgiveNode(name)
		if record := r.nodes[name].record; record.Drain != nil {
			record.Drain = nil
			r.setNode(record)
			r.Logger.Info("node resumed", "node", name, "by", user)
		}
	}
}

// Remove forgets nodes that are gone, and ends their credentials.
func (r *Registry) Remove(names []schema.NodeName, user schema.UserName) error {
	if len(names) == 0 {
		return errNoNode
	}
	for _, name := range names {
		if r.nodes[name] == nil && len(r.Tokens.CredentialsOf(name)) == 0 { // One that enrolled may never have reported.
			return r.NotFound(name)
		}
	}
	for _, name := range names {
		if known := r.nodes[name]; known != nil {
			if err := r.checkGone(known); err != nil {
				return err
			}
		}
	}
	for _, name := range names {
		r.Tokens.DropCredentials(name)
		r.Logger.Info("node removed", "node", name, "by", user)
		if r.nodes[name] == nil {
			continue
		}
		r.OrdersChanged(name)
		r.Scheduler.RemoveNode(r.Round.Now, name)
		r.Round.Batch.DeleteNode(name)
		r.watch.forget(name)
		delete(r.nodes, name)
	}
	return nil
}

// checkGone says what stands in the way of removing a node. With no server, no agent is connected.
func (r *Registry) checkGone(node *Node) error {
	name, lostAfter := node.Name, r.Scheduler.Spec().Cluster.NodeLostAfter
	switch busy := len(r.Scheduler.AttemptsOn(name)) > 0; {
	case node.Lost:
		return nil
	case r.Fleet.Has(name):
		return api.Errorf(api.Conflict, "node %s is simulated by this server: restart the server without it in --simulated-nodes, and then remove it", name)
	case busy && !r.Scheduling:
		return api.Errorf(api.Conflict, "node %s still has tasks, and no server is running to learn of their end: start one, and empty the node with "+
			"`clusterctl node drain --evict %[1]s` or wait until it is lost (after %s of silence)", name, lostAfter)
	case busy && (node.agentStopped || node.Simulated):
		return api.Errorf(api.Conflict, "node %s still has tasks, and no agent to stop them: wait until it is lost (after %s of silence), "+
			"or bring it back and empty it with `clusterctl node drain --evict %[1]s`", name, lostAfter)
	case busy:
		return api.Errorf(api.Conflict, "node %s still has tasks: empty it with `clusterctl node drain %[1]s`, "+
			"with --evict if they need not finish, and then stop its agent", name)
	case r.Scheduling && !node.agentStopped && !node.Simulated:
		return api.Errorf(api.Conflict, "the agent of node %s has not said that it stops: stop it, or if it is gone, wait until the node is lost (after %s of silence)", name, lostAfter)
	}
	return nil
}

// Distinct returns names in order, each once.
func Distinct(names []schema.NodeName) []schema.NodeName {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// NotFound returns the error for an unknown name.
func (r *Registry) NotFound(name schema.NodeName) error {
	if nearest, found := schema.Nearest(name, maps.Keys(r.nodes)); found {
		return api.Errorf(api.NotFound, "there is no node %.300q: did you mean %q?", name, nearest)
	}
	return api.Errorf(api.NotFound, "there is no node %.300q", name)
}
