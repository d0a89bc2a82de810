package render

import (
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestExplanationSaysWhatAJobBorrows(t *testing.T) {
	gpus := func(count schema.Quantity) schema.Amount { return schema.Amount{schema.GPU: count * schema.Whole} }
	got := Explanation(api.Explanation{
		Job:     api.Job{ID: 1, State: schema.JobRunning, Queue: "big", Replicas: 16},
		Borrows: &api.Borrowing{Queue: "big", Resource: schema.GPU, Beyond: gpus(8), Guarantee: gpus(120)},
	})
	if want := "it takes queue big to 8 gpu beyond its guarantee of 120 gpu"; !strings.Contains(got, want) {
		t.Errorf("%q is missing from:\n%s", want, got)
	}
}
