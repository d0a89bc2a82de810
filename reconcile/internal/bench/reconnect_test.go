//go:build linux

package bench

import (
	"context"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// BenchmarkReconnect kills the server that all agents are connected to, and measures the time until
// a leader has answered a report of each. The agents are those of BenchmarkIdleAgents. They all
// run in this process, so the machine pays for both ends of every handshake.
func BenchmarkReconnect(b *testing.B) {
	b.Run("agents=2000/failover", func(b *testing.B) { measureFailover(b, 2000) })
	b.Run("agents=2000/restart", func(b *testing.B) { measureRestart(b, 2000) })
	b.Run("agents=10000/failover", func(b *testing.B) { measureFailover(b, 10_000) })
	b.Run("agents=10000/restart", func(b *testing.B) { measureRestart(b, 10_000) })
}

func measureFailover(b *testing.B, count int) {
	etcd := "--etcd-endpoints=http://" + storetest.Start(b, "http").Address
	leader, standby := startServerProcess(b, "--tls", etcd), startServerProcess(b, "--tls", etcd)
	measureReconnect(b, count, leader, leader.url+","+standby.url, func() *serverProcess { return standby })
}

func measureRestart(b *testing.B, count int) {
	server := startServerProcess(b, "--tls")
	server.flags = append(server.flags, "--listen="+strings.TrimPrefix(server.url, "https://"))
	measureReconnect(b, count, server, server.url, func() *serverProcess {
		server.start()
		return server
	})
}

// measureReconnect calls replace once the leader is dead. That returns the server that is to lead.
func measureReconnect(b *testing.B, count int, leader *serverProcess, servers string, replace func() *serverProcess) {
	var handshakes, back atomic.Int64
	var isKilled atomic.Bool
	ctx, stop := context.WithCancel(httptrace.WithClientTrace(b.Context(), &httptrace.ClientTrace{TLSHandshakeStart: func() { handshakes.Add(1) }}))
	var agents sync.WaitGroup
	defer agents.Wait()
	defer stop()
	startAgents(ctx, b, &agents, leader, servers, count, func() func(error) {
		hasFailed, arrive := false, sync.OnceFunc(func() { back.Add(1) })
		return func(err error) {
			if err != nil {
				hasFailed = isKilled.Load()
			} else if hasFailed {
				arrive()
			}
		}
	})

	handshakes.Store(0)
	killedAt := time.Now()
	isKilled.Store(true)
	leader.kill()
	leader = replace()
	// It gives up before node_lost_after has passed, so a node that was lost cannot have come back unseen.
	for limit := time.Duration(schema.NewCluster().NodeLostAfter); back.Load() < int64(count); time.Sleep(50 * time.Millisecond) {
		if time.Since(killedAt) > limit {
			b.Fatalf("only %d agents are back after %s and %d handshakes", back.Load(), limit, handshakes.Load())
		}
	}
	figures := map[string]float64{"s": time.Since(killedAt).Seconds(), "handshakes/agent": float64(handshakes.Load()) / float64(count)}
	nodes := must(leader.Status(ctx))(b).Nodes
	figures["nodes-lost"], figures["nodes-ready"] = float64(nodes[schema.NodeLost]), float64(nodes[schema.NodeReady])
	figures["MiB-leader"], figures["CPU-s-leader"] = leader.peakMebibytes(), leader.cpuSeconds()
	figures["load"] = must(must(procfs.NewDefaultFS())(b).LoadAvg())(b).Load1
	report(b, figures)
}
