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

// BenchmarkIdleAgents measures two servers, to one of which each agent has a TLS connection of its own.
// The agents are only their messages: a report of 8 GPUs, and a poll for requests for output.
func BenchmarkIdleAgents(b *testing.B) {
	for _, first := range []string{"leader", "standby"} {
		b.Run("first="+first, func(b *testing.B) {
			etcd := "--etcd-endpoints=http://" + storetest.Start(b, "http").Address
			leader, standby := startServerProcess(b, "--tls", etcd), startServerProcess(b, "--tls", etcd)
			options := client.Options{Server: leader.url + "," + standby.url, Token: leader.token}
			if first == "standby" {
				options = client.Options{Server: standby.url + "," + leader.url, Token: standby.token}
			}
			ctx, stop := context.WithCancel(b.Context())
			var agents sync.WaitGroup
			defer agents.Wait()
			defer stop()
			var heartbeats atomic.Int64
			for _, node := range fleetOf(b, idleAgents, 8) {
				own := must(client.New(options))(b)
				reported := make(chan struct{})
				signal := sync.OnceFunc(func() { close(reported) })
				agents.Go(func() {
					keepReporting(ctx, own, node, func(err error) {
						if signal(); err == nil {
							heartbeats.Add(1)
						}
					})
				})
				agents.Go(func() { keepPolling(ctx, own, node.Name) })
				time.Sleep(api.LongPoll / idleAgents) // Real agents do not report in step.
				<-reported
			}
			before := heartbeats.Load()
			used := idlePercent(protocol.LogPoll, leader, standby)
			if status := must(leader.Status(ctx))(b); status.Nodes[schema.NodeReady] != idleAgents || heartbeats.Load()-before < idleAgents*9/10 {
				b.Fatalf("the nodes are %v, and sent %d heartbeats", status.Nodes, heartbeats.Load()-before)
			}
			report(b, map[string]float64{"%-of-a-core-leader": used[0], "%-of-a-core-standby": used[1], "MiB-leader": leader.peakMebibytes()})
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
