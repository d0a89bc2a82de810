package web

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

func TestNaturalOrder(t *testing.T) {
	want := strings.Fields("10 a n n02 n2 n2-9 n2-10 n2a n10 n99999999999999999999999 na")
	for first, a := range want {
		for second, b := range want {
			if got := compareNaturally(a, b); (got < 0) != (first < second) || (got == 0) != (first == second) {
				t.Errorf("%s against %s is %d", a, b, got)
			}
		}
	}
}

func TestWhatAQueueBorrows(t *testing.T) {
	used := schema.Amount{"cpu": 40, "gpu": 12, "gpu:h100": 8, "gpu:l4": 4}
	for want, guarantee := range map[string]schema.Amount{
		"40 12 8 4": {},
		"10 0 0 0":  {"cpu": 30},
		"0 0 0 0":   {"gpu": 12},
		"0 2 2 2":   {"gpu": 10},
		"0 4 0 4":   {"gpu:h100": 16},
		"0 4 4 0":   {"gpu": 16, "gpu:h100": 4},
	} {
		beyond := borrowed(api.Share{Used: used, Guarantee: guarantee})
		if got := fmt.Sprintf("%d %d %d %d", beyond["cpu"], beyond["gpu"], beyond["gpu:h100"], beyond["gpu:l4"]); got != want {
			t.Errorf("with the guarantee %#v: got %s, want %s", guarantee, got, want)
		}
	}
}

func TestAReservationKeepsOnlyWhatItsQueuesDoNotUse(t *testing.T) {
	spec := schema.NewSpec()
	spec.Queues = map[schema.QueueName]schema.Queue{"research": {}, "nlp": {Parent: "research"}, "batch": {}}
	spec.Reservations = map[schema.WindowName]schema.Booking{"demo": {Queues: []schema.QueueName{"research"}}}
	node := view.NodeSummary{
		Windows: []api.NodeWindow{{Address: schema.Address{Type: schema.ReservationBlock, Name: "demo"}, HasBegun: true, Part: schema.Amount{"gpu": 4}}},
		Tasks:   []view.TaskSummary{{Queue: "nlp", Resources: schema.Amount{"gpu": 3}}, {Queue: "batch", Resources: schema.Amount{"gpu": 2}}},
	}
	node.State, node.Offered, node.Allocated = schema.NodeReady, schema.Amount{"gpu": 8}, schema.Amount{"gpu": 5}
	want := stock{Free: 2, MostOnANode: 2, Used: 5, Reserved: 1}
	if got := *countStocks(spec, []*view.NodeSummary{&node})[0]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestProblemsAreBoundedWithFaultsFirst(t *testing.T) {
	summary := &view.Summary{
		Spec:    schema.NewSpec(),
		Status:  api.Status{Windows: []api.Window{{Address: schema.Address{Type: schema.ReservationBlock, Name: "demo"}, Fault: "no node is left"}}},
		Queues:  []api.Queue{{Name: "course", Allowance: &api.Allowance{IsSpent: true}}},
		Drifted: []view.JobSummary{{ID: 4, Name: "web", State: schema.JobFailed}},
		Jobs:    []view.JobSummary{{ID: 9, Reason: schema.ReasonNeverFits}, {ID: 8, Reason: schema.ReasonResources}, {ID: 7, Reason: schema.ReasonNeverFits}},
		Nodes:   make([]view.NodeSummary, 1),
	}
	summary.Spec.NodePools = map[schema.PoolName]schema.NodePool{"all": {Hosts: []schema.HostPattern{"n[1-3]"}}}
	sick := &summary.Nodes[0]
	sick.Node = schema.Node{Name: "n1", Providers: []schema.ProviderStatus{{Name: "nvml", Error: "it hangs"}, {Name: "host"}, {Name: "health-check", Error: "disk is full"}}}
	sick.Message, sick.Expect = "its disk is full", schema.Amount{"gpu": 8000}
	got := view.All(newOverview(summary, time.Time{}, 0).Problems, func(each problem) string { return each.Subject + ": " + each.What })
	want := []string{
		"reservation.demo: cannot be kept", "job web: drifted", "node n1: unavailable", "node n1: short of expect", "node n1: nvml fails",
		"2 nodes: missing", "queue course: allowance spent", "2 jobs: never_fits",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	summary.Nodes = slices.Repeat(summary.Nodes, 200)
	if shown := newOverview(summary, time.Time{}, 0); len(shown.Problems) != maxProblems || shown.ProblemCount != 605 {
		t.Errorf("%d of %d problems are sent", len(shown.Problems), shown.ProblemCount)
	}
}

func TestAVersionsChangesAreBounded(t *testing.T) {
	large := Change{Arguments: slices.Repeat([]api.ArgumentChange{{After: strings.Repeat("x", 5000)}}, 1500)}
	shown := shownChanges(auth.Caller{}, []Change{large, large})
	if last := shown.Objects[1].Arguments; !shown.IsCut || len(last) != 499 || last[0].After != strings.Repeat("x", maxValueLength)+"…" {
		t.Errorf("the second object has %d arguments, and IsCut is %t", len(last), shown.IsCut)
	}
}
