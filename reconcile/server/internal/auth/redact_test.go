package auth

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestAPlanKeepsOnlyTheProgramOfARolesLiveCommand(t *testing.T) {
	change := api.Change{
		Before:    json.RawMessage(`{"role": {"worker": {"command": ["work", "hunter1"]}}}`),
		Arguments: []api.ArgumentChange{{Path: "role.worker.command", Before: `["work", "hunter1"]`, After: `["rest"]`}},
	}
	if err := hideBefore(&change, schema.JobSpec{}); err != nil {
		t.Fatal(err)
	}
	for _, shown := range []string{string(change.Before), change.Arguments[0].Before} {
		if strings.Contains(shown, "hunter1") || !strings.Contains(shown, `"work"`) {
			t.Errorf("the plan shows %s", shown)
		}
	}
}
