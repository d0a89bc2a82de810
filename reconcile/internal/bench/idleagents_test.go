//go:build linux

package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

const idleAgents = 2000

// idleCluster is two servers, to the first of which each agent has a TLS connection of its own.
type idleCluster struct {
	first           string
	leader, standby *serverProcess
	heartbeats      atomic.Int64
}

func (c *idleCluster) options() client.Options {
	if c.first == "standby" {
		return client.Options{Server: c.standby.url + "," + c.leader.url, Token: c.standby.token}
	}
	return client.Options{Server: c.leader.url + "," + c.standby.url, Token: c.leader.token}
}

// BenchmarkIdleAgents measures two clusters side by side, for one whole round of their agents' polls.
// The agents are only their messages: a report of 8 GPUs, and a poll for requests for output.
func BenchmarkIdleAgents(b *testing.B) {
	clusters := []*idleCluster{{first: "leader"}, {first: "standby"}}
	var servers []*serverProcess
	for _, c := range clusters {
		etcd := "--etcd-endpoints=http://" + storetest.Start(b, "http").Address
		c.leader, c.standby = startServerProcess(b, "--tls", etcd), startServerProcess(b, "--tls", etcd)
		servers = append(servers, c.leader, c.standby)
	}
	ctx, stop := context.WithCancel(b.Context())
	var agents, reported sync.WaitGroup
	defer agents.Wait()
	defer stop()
	arrivals := time.Tick(api.LongPoll / idleAgents) // Real agents do not report in step.
	for _, node := range fleetOf(b, idleAgents, 8) {
		<-arrivals
		reported.Add(len(clusters))
		for _, c := range clusters {
			own, signal := must(client.New(c.options()))(b), sync.OnceFunc(reported.Done)
			agents.Go(func() {
				keepReporting(ctx, own, node, func(err error) {
					if err == nil {
						c.heartbeats.Add(1)
					}
					signal()
				})
			})
			agents.Go(func() { keepPolling(ctx, own, node.Name) })
		}
	}
	reported.Wait()
	for _, c := range clusters {
		c.heartbeats.Store(0)
	}
	used := idlePercent(protocol.LogPoll, servers...)
	for index, c := range clusters {
		b.Run("first="+c.first, func(b *testing.B) {
			if nodes := must(c.leader.Status(ctx))(b).Nodes; nodes[schema.NodeReady] != idleAgents || c.heartbeats.Load() < 2*idleAgents {
				b.Fatalf("the nodes are %v, and sent %d heartbeats", nodes, c.heartbeats.Load())
			}
			report(b, map[string]float64{"%-of-a-core-leader": used[2*index], "%-of-a-core-standby": used[2*index+1], "MiB-leader": c.leader.peakMebibytes()})
		})
	}
}

func keepReporting(ctx context.Context, own *client.Client, node schema.Node, answered func(error)) {
	node.Simulated = false
	state := protocol.Report{Identity: protocol.Identity{Protocol: protocol.Version, Agent: protocol.AgentID(node.Name)}, Node: &node}
	for ctx.Err() == nil {
		state.Sequence++
		orders, err := client.Call[protocol.Orders](ctx, own, client.Request{Route: protocol.SyncRoute, Name: string(node.Name), Body: state})
		state.Revision = orders.Revision
		if answered(err); err != nil {
			time.Sleep(time.Second)
		}
	}
}

func keepPolling(ctx context.Context, own *client.Client, node schema.NodeName) {
	for ctx.Err() == nil {
		if _, err := client.Call[[]protocol.LogRequest](ctx, own, client.Request{Route: protocol.LogRequestsRoute, Name: string(node), Body: struct{}{}}); err != nil {
			time.Sleep(time.Second)
		}
	}
}
