package nodes

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const limit = time.Minute

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// untilSilent looks whenever the watch asks to, and returns when it first finds nodes.
func untilSilent(watch *silenceWatch) (time.Duration, []schema.NodeName) {
	for {
		now, _ := watch.nextLook(limit)
		watch.advance(now, limit)
		if _, silent := watch.review(limit); len(silent) > 0 {
			return now.Sub(noon), silent
		}
	}
}

func TestNodeIsLostAfterExactlyItsTime(t *testing.T) {
	var watch silenceWatch
	watch.advance(noon, limit)
	watch.hear("a")
	watch.hear("b")
	watch.advance(noon.Add(20*time.Second), limit)
	watch.hear("a")
	for _, want := range []struct {
		at   time.Duration
		node schema.NodeName
	}{{limit, "b"}, {limit + 20*time.Second, "a"}} {
		if at, silent := untilSilent(&watch); at != want.at || !slices.Equal(silent, []schema.NodeName{want.node}) {
			t.Errorf("lost %v at %v, want %v", silent, at, want)
		}
	}
	if _, due := watch.nextLook(limit); due {
		t.Error("with no node to watch, it still wakes the loop")
	}
}

func TestStallOfTheServerLeavesNodesTimeToReport(t *testing.T) {
	for _, stall := range []time.Duration{limit / 2, limit - time.Millisecond, limit, time.Hour} {
		var watch silenceWatch
		watch.advance(noon, limit)
		watch.hear("a")
		began := heartbeatInterval(limit) // Its next heartbeat is just about to arrive.
		watch.advance(noon.Add(began), limit)
		watch.advance(noon.Add(began+stall), limit)
		if at, _ := untilSilent(&watch); at-began-stall < limit/4 {
			t.Errorf("after a stall of %v, the node had only %v", stall, at-began-stall)
		}
	}
}

func TestHeartbeatComesBeforeTheWatchWakes(t *testing.T) {
	var watch silenceWatch
	watch.advance(noon, limit)
	watch.hear("a")
	if at, _ := watch.nextLook(limit); at.Sub(noon) <= heartbeatInterval(limit) {
		t.Errorf("it looks again after %v", at.Sub(noon))
	}
}

func TestAnOutageIsSpreadOverRoundsThatFollowAtOnce(t *testing.T) {
	var watch silenceWatch
	watch.advance(noon, limit)
	for index := range maxLostAtOnce + 1 {
		watch.hear(schema.NodeName(fmt.Sprint(index)))
	}
	untilSilent(&watch)
	if at, silent := untilSilent(&watch); at != limit || len(silent) != 1 {
		t.Errorf("the second round loses %v at %v", silent, at)
	}
}
