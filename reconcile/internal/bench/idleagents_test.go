//go:build linux

package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// BenchmarkIdleAgents measures two servers, to the first of which each agent has a TLS connection and a
// credential of its own, for one whole round of the agents' polls. The agents are only their messages:
// a report of 8 GPUs, and a poll for requests for output.
func BenchmarkIdleAgents(b *testing.B) {
	b.Run("agents=2000/first=leader", func(b *testing.B) { measureIdle(b, 2000, false) })
	b.Run("agents=2000/first=standby", func(b *testing.B) { measureIdle(b, 2000, true) })
	b.Run("agents=10000/first=leader", func(b *testing.B) { measureIdle(b, 10_000, false) })
}

func measureIdle(b *testing.B, count int, throughStandby bool) {
	etcd := "--etcd-endpoints=http://" + storetest.Start(b, "http").Address
	leader, standby := startServerProcess(b, "--tls", etcd), startServerProcess(b, "--tls", etcd)
	servers := leader.url + "," + standby.url
	if throughStandby {
		servers = standby.url + "," + leader.url
	}
	ctx, stop := context.WithCancel(b.Context())
	var agents sync.WaitGroup
	var heartbeats, failures atomic.Int64
	defer agents.Wait()
	defer stop()
	startAgents(ctx, b, &agents, leader, servers, count, func() func(error) {
		return func(err error) {
			if err == nil {
				heartbeats.Add(1)
			} else {
				failures.Add(1)
			}
		}
	})
	heartbeats.Store(0)
	failures.Store(0)
	used := idlePercent(protocol.LogPoll, leader, standby)
	if nodes := must(leader.Status(ctx))(b).Nodes; nodes[schema.NodeReady] != count || heartbeats.Load() < 2*int64(count) {
		b.Fatalf("the nodes are %v, and sent %d heartbeats", nodes, heartbeats.Load())
	}
	report(b, map[string]float64{
		"%-of-a-core-leader": used[0], "%-of-a-core-standby": used[1], "MiB-leader": leader.peakMebibytes(), "failed-heartbeats": float64(failures.Load()),
	})
}

// startAgents returns once a report of each has been answered. newObserver makes, for each agent,
// the function that is told the outcome of its reports.
func startAgents(ctx context.Context, b *testing.B, agents *sync.WaitGroup, leader *serverProcess, servers string, count int, newObserver func() func(error)) {
	var reported atomic.Int64
	fleet := fleetOf(b, count, 8)
	clients := enrol(b, leader, servers, fleet)
	// Real agents do not report in step. These take turns also so that this process keeps up with their handshakes.
	arrivals := time.Tick(max(api.LongPoll/time.Duration(count), 6*time.Millisecond))
	for index, node := range fleet {
		<-arrivals
		signal, observe := sync.OnceFunc(func() { reported.Add(1) }), newObserver()
		isBack := make(chan struct{}, 1)
		agents.Go(func() {
			join(ctx, clients[index], node.Name)
			agents.Go(func() { keepPolling(ctx, clients[index], node.Name, isBack) })
			keepReporting(ctx, clients[index], node, isBack, func(err error) {
				observe(err)
				if err == nil {
					signal()
				}
			})
		})
	}
	for deadline := time.Now().Add(time.Minute); reported.Load() < int64(count); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("only %d agents have joined", reported.Load())
		}
	}
}

func enrol(b *testing.B, leader *serverProcess, servers string, fleet []schema.Node) []*client.Client {
	clients := make([]*client.Client, len(fleet))
	var group errgroup.Group
	group.SetLimit(32)
	for index, node := range fleet {
		group.Go(func() error {
			token, _, err := leader.CreateToken(b.Context(), api.TokenGrant{Role: api.NodeRole, Name: schema.UserName(node.Name)}, 0)
			if err == nil {
				clients[index], err = client.New(client.Options{Server: servers, Token: token})
			}
			return err
		})
	}
	return must(clients, group.Wait())(b)
}

func join(ctx context.Context, own *client.Client, node schema.NodeName) {
	request := protocol.Join{Identity: protocol.Identity{Protocol: protocol.Version, Agent: protocol.AgentID(node)}}
	for retry := new(client.BackOff); ctx.Err() == nil; retry.Wait(ctx, 0, nil) {
		joined, err := client.Call[protocol.Joined](ctx, own, client.Request{Route: protocol.JoinRoute, Name: string(node), Body: request})
		if err == nil {
			own.SetPatience(protocol.CrowdedPatience(joined.LostAfter))
			return
		}
	}
}

// keepReporting and keepPolling wait and retry as an agent does under the default node_lost_after.
// isBack tells the second that the first has been answered again.
func keepReporting(ctx context.Context, own *client.Client, node schema.Node, isBack chan<- struct{}, answered func(error)) {
	node.Simulated = false
	state := protocol.Report{Identity: protocol.Identity{Protocol: protocol.Version, Agent: protocol.AgentID(node.Name)}, Node: &node}
	var retry client.BackOff
	for ctx.Err() == nil {
		state.Sequence++
		orders, err := client.Call[protocol.Orders](ctx, own, client.Request{Route: protocol.SyncRoute, Name: string(node.Name), Body: state})
		state.Revision = orders.Revision
		answered(err)
		if err != nil {
			retry.Wait(ctx, client.LongestRetryPause, nil)
			continue
		}
		if retry.HasWaited() {
			select {
			case isBack <- struct{}{}:
			default:
			}
		}
		retry = client.BackOff{}
	}
}

func keepPolling(ctx context.Context, own *client.Client, node schema.NodeName, isBack <-chan struct{}) {
	var retry client.BackOff
	for ctx.Err() == nil {
		if _, err := client.Call[[]protocol.LogRequest](ctx, own, client.Request{Route: protocol.LogRequestsRoute, Name: string(node), Body: struct{}{}}); err != nil {
			retry.Wait(ctx, client.LongestRetryPause, isBack)
			continue
		}
		retry = client.BackOff{}
	}
}
