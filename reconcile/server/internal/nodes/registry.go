// Package nodes is the leader's registry of nodes. It knows which agent holds each name, takes their
// reports, grants leases, loses the silent ones and carries out what operators do to them.
package nodes

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/simulated"
	"github.com/clusterctl/clusterctl/schema"
)

// ErrNameTaken is a simulated node that has the name of a real one.
var ErrNameTaken = errors.New("a simulated node cannot take the name of a real one")

const notYetReported = "its agent has not yet reported to this server"

// record lets Node embed a stored node, whose own Node is what the scheduler sees.
type record = store.Node

// Node is a node as the scheduler was last told of it, and the session with its agent.
type Node struct {
	record
	Usage Usage
	// sequence is that of the newest report to this leader, and agentStopped says that it was the agent's last.
	sequence     uint64
	agentStopped bool
	// orders counts the changes to its orders, and reports the signs of life of the agent that holds the name.
	orders, reports round.Signal
	// challenges counts the times that the holder was asked for a sign of life. isChallenged says that it still owes one.
	challenges   uint64
	isChallenged bool
	// silentFor counts the whole periods of node_lost_after that have passed since the last report.
	silentFor schema.Duration
	// rejoin is zero unless the node is lost and has called.
	rejoin rejoin
}

// HasAgentStopped reports whether the node's agent has said that it stops, and none has reported since.
func (n *Node) HasAgentStopped() bool { return n.agentStopped }

// Config is what a Registry works with. Scheduling is false if no server runs, so that no agent can call.
type Config struct {
	Scheduler  *scheduler.Scheduler
	Round      *round.Round
	Tokens     *auth.Tokens
	TaskKey    auth.TaskKey
	Fleet      simulated.Fleet
	Logger     *slog.Logger
	Scheduling bool
	// Origin is the cluster's id as agents know it, which a restore keeps.
	Origin api.ClusterID
	// Note is told when a node is lost or back, and when its health check begins to fail or passes again.
	Note func(node schema.NodeName, message string)
}

// Registry holds every node. Each change to a record goes through setNode, so the registry, the scheduler and the store agree.
type Registry struct {
	Config
	nodes map[schema.NodeName]*Node
	watch silenceWatch
}

// AwaitReports marks the stored nodes that take no task until they have reported to a new leader.
func AwaitReports(stored []store.Node, fleet simulated.Fleet) {
	for index := range stored {
		node := &stored[index]
		if node.Lost || fleet.Has(node.Name) {
			continue
		}
		node.Silent, node.Unavailable = true, notYetReported
		if node.Simulated {
			node.Unavailable = "it is not among this server's simulated nodes"
		}
	}
}

// NewRegistry takes in the stored nodes, which the scheduler has already.
func NewRegistry(stored []store.Node, config Config) *Registry {
	r := &Registry{Config: config, nodes: make(map[schema.NodeName]*Node, len(stored))}
	for _, node := range stored {
		r.nodes[node.Name] = &Node{record: node}
		if node.Silent {
			r.watch.hear(node.Name)
		}
	}
	return r
}

// Get returns a node to be read, or nil.
func (r *Registry) Get(name schema.NodeName) *Node { return r.nodes[name] }

// Len counts the nodes.
func (r *Registry) Len() int { return len(r.nodes) }

// Names returns those of all nodes, in no order.
func (r *Registry) Names() iter.Seq[schema.NodeName] { return maps.Keys(r.nodes) }

// OrdersChanged wakes a node's agent after the commit.
func (r *Registry) OrdersChanged(name schema.NodeName) {
	if node := r.nodes[name]; node != nil {
		r.Round.RaiseOnCommit(&node.orders)
	}
}

// Reconfigured follows an apply, which changes every node's orders.
func (r *Registry) Reconfigured(before *schema.Spec) {
	if before.Cluster.NodeLostAfter != r.Scheduler.Spec().Cluster.NodeLostAfter {
		r.watch.restart() // The agents have been reporting at the old pace.
	}
	for name := range r.nodes {
		r.OrdersChanged(name)
	}
}

func (r *Registry) lostAfter() time.Duration {
	return time.Duration(r.Scheduler.Spec().Cluster.NodeLostAfter)
}

// addressOf returns where a node's tasks are reached.
func (r *Registry) addressOf(name schema.NodeName) string {
	if node := r.nodes[name]; node != nil {
		return cmp.Or(node.Address, string(name))
	}
	return string(name)
}

// JoinFleet registers the server's simulated nodes.
func (r *Registry) JoinFleet() error {
	for _, name := range slices.Sorted(maps.Keys(r.Fleet)) {
		if known := r.nodes[name]; known != nil && !known.Simulated {
			return fmt.Errorf("%w: %s", ErrNameTaken, name)
		}
		r.SetReported(store.Node{Node: r.Fleet[name]})
		simulated.Resume(r.Round.Now, r.Scheduler, name)
	}
	return nil
}

// SetReported takes what a node says of itself, which has no say in an operator's acts, nor in what the scheduler keeps.
func (r *Registry) SetReported(next store.Node) *Node {
	next.Drain, next.Failures, next.Booked = nil, nil, nil
	if known := r.nodes[next.Name]; known != nil {
		next.Drain, next.Cleared, next.Failures, next.Booked = known.Drain, known.Cleared, known.Failures, known.Booked
	}
	return r.setNode(withoutCleared(next))
}

// setNode tells the scheduler and the store of whatever is news to them.
func (r *Registry) setNode(next store.Node) *Node {
	known := r.nodes[next.Name]
	if known == nil {
		known = new(Node)
		r.nodes[next.Name] = known
	}
	switch {
	case !next.Lost, !next.Has(schema.FeatureSignals): // The record of an older agent's node must stay readable to its release.
		next.LostAt = time.Time{}
	case known.Lost:
		next.LostAt = known.LostAt
	default:
		next.LostAt = r.Round.Now
	}
	if !sameRecord(known.record, next) {
		r.Round.Batch.PutNode(next)
	} else if sameInMemory(known.record, next) {
		return known
	}
	for _, news := range describeChanges(&known.Node, &next.Node) {
		r.Note(next.Name, news)
	}
	known.record = next
	r.Scheduler.SetNode(r.Round.Now, next.Node)
	return known
}

func describeChanges(old, next *schema.Node) (news []string) {
	switch {
	case next.Lost && !old.Lost:
		return []string{"lost"}
	case old.Lost && !next.Lost:
		news = append(news, "back")
	}
	switch failure, earlier := next.FailureOf(schema.HealthCheck), old.FailureOf(schema.HealthCheck); {
	case failure != "" && earlier == "":
		news = append(news, "its health check fails: "+failure)
	case failure == "" && earlier != "":
		news = append(news, "its health check passes again")
	}
	return news
}

// StoreChanges follows what the scheduler keeps of nodes: the tasks that fail at once, and reservations.
func (r *Registry) StoreChanges() {
	for _, changed := range r.Scheduler.TakeNodes() {
		known := r.nodes[changed.Name]
		known.Failures, known.Booked = changed.Failures, changed.Booked
		r.Round.Batch.PutNode(known.record)
	}
}

// sameInMemory reports whether two nodes are alike in what is not stored.
func sameInMemory(a, b store.Node) bool {
	return a.Unavailable == b.Unavailable && a.Silent == b.Silent && slices.Equal(a.BusyPorts, b.BusyPorts) && slices.Equal(a.Images, b.Images) &&
		maps.Equal(a.OwnerlessMemory, b.OwnerlessMemory) && reflect.DeepEqual(a.Providers, b.Providers)
}

// sameRecord reports whether two nodes are stored alike.
func sameRecord(a, b store.Node) bool {
	for _, node := range []*store.Node{&a, &b} {
		*node = node.Stored()
		if len(node.Resources) == 0 {
			node.Resources = nil
		}
		if len(node.Attributes) == 0 {
			node.Attributes = nil
		}
		if len(node.Devices) == 0 {
			node.Devices = nil
		}
		if len(node.GPULinks) == 0 {
			node.GPULinks = nil
		}
	}
	return reflect.DeepEqual(a, b)
}

// Tick counts the time since the last round towards the nodes' silence.
func (r *Registry) Tick() { r.watch.advance(time.Now(), r.lostAfter()) }

// NextCheck returns when LoseSilent next has work, unless nodes report before.
func (r *Registry) NextCheck() (time.Time, bool) { return r.watch.nextLook(r.lostAfter()) }

// LoseSilent marks the nodes that have missed a heartbeat, and loses those whose time is up.
func (r *Registry) LoseSilent() {
	late, silent := r.watch.review(r.lostAfter())
	for _, name := range late {
		record := r.nodes[name].record
		record.Silent = true
		r.setNode(record)
	}
	for _, name := range silent {
		node := r.nodes[name]
		node.silentFor += r.Scheduler.Spec().Cluster.NodeLostAfter
		mayBeWaiting := r.watch.isCrowded(r.lostAfter()) && time.Duration(node.silentFor)/maxCrowdedPeriods < r.lostAfter()
		if mayBeWaiting || r.mayStillHoldLeases(node) {
			r.watch.hear(name)
			continue
		}
		r.Logger.Warn("node lost", "node", name, "silent_for", node.silentFor.String())
		record := node.Stored()
		record.Lost = true
		r.setNode(record).Usage = Usage{}
	}
}
