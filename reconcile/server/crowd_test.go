package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func TestOnlyALargeClusterAsksItsAgentsForPatience(t *testing.T) {
	t.Parallel()
	for count, want := range map[int]time.Duration{999: 0, 1000: 10 * time.Second} {
		fleet := make([]schema.Node, count)
		for index := range fleet {
			fleet[index] = gpuNode(schema.NodeName(fmt.Sprint("n", index)), 0)
		}
		h := start(t, options(t, fleet...)).as(api.NodeRole, "new")
		request := protocol.Join{Identity: protocol.Identity{Protocol: protocol.Version, Agent: "agent"}}
		joined := must(client.Call[protocol.Joined](t.Context(), h.Client, client.Request{Route: protocol.JoinRoute, Name: "new", Body: request}))(t)
		expect(t, joined.Crowded, want != 0)
		expect(t, protocol.CrowdedPatience(joined.LostAfter), want)
	}
}
