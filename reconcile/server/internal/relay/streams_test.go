package relay

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/clusterctl/clusterctl/schema"
)

func TestEachLimitOnStreamsLeavesRoomForOthers(t *testing.T) {
	for whose, limit := range map[string]struct{ most, users, nodes int }{
		"one user on one node": {maxStreamsPerUserAndNode, 1, 1},
		"one user:":            {maxStreamsPerUser, 1, 100},
		"for one node":         {maxStreamsPerNode, 100, 1},
		"the cluster":          {maxStreams, 100, 100},
	} {
		var streams Streams
		reserve := func(index int) (func(), error) {
			return streams.Reserve(schema.UserName(fmt.Sprint("u", index%limit.users)), schema.NodeName(fmt.Sprint("n", index%limit.nodes)))
		}
		var releases []func()
		for index := range limit.most {
			release, err := reserve(index)
			if err != nil {
				t.Fatalf("%s, stream %d: %v", whose, index, err)
			}
			releases = append(releases, release)
		}
		if _, err := reserve(0); err == nil || !strings.Contains(err.Error(), whose) {
			t.Errorf("one more for %s: %v", whose, err)
		}
		for _, release := range releases {
			release()
		}
		if len(streams.open) > 0 {
			t.Errorf("%s: still counted: %v", whose, streams.open)
		}
	}
}

func TestOnlyTheNodeThatWasAskedTakesAStreamAndOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var streams Streams
		var polls Relay
		agent, _ := net.Pipe()
		go func() {
			id := polls.Poll(t.Context(), "asked")[0].Stream.ID
			if streams.Claim("other", id) != nil {
				t.Error("another node got the stream")
			}
			streams.Claim("asked", id) <- agent
			if streams.Claim("asked", id) != nil {
				t.Error("the node got the stream twice")
			}
		}()
		if got, err := streams.Connect(t.Context(), &polls, Destination{Node: "asked"}); got != agent {
			t.Errorf("got %v, %v", got, err)
		}
		_, err := streams.Connect(t.Context(), &polls, Destination{Node: "away"})
		if err == nil || !strings.Contains(err.Error(), "does not answer") || len(streams.waiting) > 0 {
			t.Errorf("from a node that is away: %v, and still waiting: %v", err, streams.waiting)
		}
	})
}
