package invariant_test

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/schema"
)

func TestATaskOnAPausedNodeIsFound(t *testing.T) {
	snapshot, now := sound(), time.Unix(1000, 0)
	snapshot.Jobs = snapshot.Jobs[:1]
	array := &snapshot.Jobs[0]
	array.Spec.Gang = false
	array.Tasks[0].Attempt.MasterPort = 0
	array.Tasks[0].Attempt.PlacedAt = now
	other := snapshot.Nodes[0]
	other.Name = "other"
	snapshot.Nodes[0].Failures = []schema.Failures{{Count: 2, Last: now, Until: now.Add(time.Minute)}}
	scope := invariant.Everything()
	scope.Now = now
	if err := invariant.Check(snapshot, scope); err != nil {
		t.Errorf("with no other node: %v", err)
	}
	snapshot.Nodes = append(snapshot.Nodes, other)
	if err := invariant.Check(snapshot, scope); err == nil || !strings.Contains(err.Error(), "does not wait for node other") {
		t.Errorf("with another node: %v", err)
	}
}
