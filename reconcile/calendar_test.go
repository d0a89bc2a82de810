package reconcile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// window spells out the times of one that lasts an hour.
func window(startsIn time.Duration) string {
	start := noon.Add(startsIn)
	return fmt.Sprintf(`"start": %q, "end": %q`, start.Format(time.RFC3339), start.Add(time.Hour).Format(time.RFC3339))
}

func reserving(gpus int) string {
	return fmt.Sprintf(`"queues": {"q": {}}, "reservations": {"demo": {"resources": {"gpu": %d}, "queues": ["q"], %s}}`, gpus, window(time.Hour))
}

func TestOnlyAWindowWithinADayIsGuarded(t *testing.T) {
	w := worldOf(cluster(t, "", gpuNode("n1", 8)))
	w.submit("", schema.NewJobSpec())
	w.settle()
	for startsIn, isGuarded := range map[time.Duration]bool{24 * time.Hour: true, 25 * time.Hour: false} {
		desired := `"maintenance": {"m": {` + window(startsIn) + `}}`
		impact := plan(t, w.live(), desired).Impact
		listed := map[bool][]api.JobImpact{true: impact.Evictions, false: impact.DistantEvictions}
		if len(listed[isGuarded]) != 1 || len(listed[!isGuarded]) != 0 || time.Duration(listed[isGuarded][0].DueIn) != startsIn-30*time.Second {
			t.Errorf("a window in %s has the impact %+v", startsIn, impact)
		}
		_, err := resolveApply(w.live(), api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: cluster(t, desired).Snapshot.Spec}})
		if (err != nil) != isGuarded {
			t.Errorf("a window in %s, with no approval: got %v", startsIn, err)
		}
		if err != nil && !strings.Contains(err.Error(), "due within a day") {
			t.Errorf("the refusal does not allow for an eviction that was listed as later: %v", err)
		}
	}
}

func TestAReservationThatCannotBeKept(t *testing.T) {
	_, err := Plan(cluster(t, "", gpuNode("n1", 8)), api.PlanRequest{Spec: cluster(t, reserving(12)).Snapshot.Spec})
	if err == nil || !strings.Contains(err.Error(), "reservation.demo cannot be kept: it lacks 4 gpu") {
		t.Errorf("a new one: got %v", err)
	}
	lost := gpuNode("n2", 8)
	lost.Lost = true
	broken := cluster(t, reserving(12), gpuNode("n1", 8), lost)
	if drift := plan(t, broken, reserving(12)).Drift; len(drift) != 1 || drift[0].Address != "reservation.demo" {
		t.Errorf("one that a lost node has broken: the drift is %v", drift)
	}
	if mended := plan(t, broken, reserving(8)); len(mended.Drift) != 0 || len(mended.MendedDrift) != 1 {
		t.Errorf("a smaller one leaves the drift %v, and mends %v", mended.Drift, mended.MendedDrift)
	}
	if drift := plan(t, cluster(t, ""), reserving(12)).Drift; len(drift) != 1 {
		t.Errorf("with no nodes yet, the drift is %v", drift)
	}
}

func TestWarningsOfTypesAndWindows(t *testing.T) {
	typed := func(matches ...string) string {
		var blocks []string
		for index, rack := range matches {
			blocks = append(blocks, fmt.Sprintf(`"%c": {"match": %s}`, 'a'+index, comparing("rack", "text", rack)))
		}
		return `"gpu_types": {` + strings.Join(blocks, ",") + `}`
	}
	for desired, want := range map[string][]string{
		typed("r1"):       nil,
		typed("r1", "r1"): {"gpu_type.b: it matches node n1, which has the type a, since that is first by name"},
		typed("r2"): {
			`gpu_type: the GPUs of 1 node have no type, and count as "gpu:other" (gpu_model ""): n1`, "gpu_type.a: it matches no node with GPUs",
		},
		typed("r1") + `, "queues": {"q": {"guarantee": {"gpu:a": 9}}}`: {
			"queue.q: the capacity present does not cover every guarantee, so this queue may have to wait for its 9 gpu:a",
		},
		`"maintenance": {"m": {"hosts": ["x"], ` + window(time.Hour) + `}}`:            {"maintenance.m: it matches no node"},
		`"maintenance": {"m": {"hosts": ["n[1-2]", "x*"], ` + window(time.Hour) + `}}`: {"maintenance.m: no node fits these of its hosts: n2, x*"},
		strings.Replace(reserving(8), `"q": {}`, `"q": {"limit": {"gpu": 2}}`, 1):      {"reservation.demo: it keeps 8 gpu, and the limits of its queues let them use 2"},
		`"maintenance": {"m": {` + window(-2*time.Hour) + `}}`:                         {"maintenance.m: its end has passed, so it does nothing"},
	} {
		expect(t, warningsOf(t, cluster(t, "", rackedNode()), desired), want)
	}
}

func TestATypeThatALiveJobListsStays(t *testing.T) {
	w := worldOf(cluster(t, `"gpu_types": {"a": {"match": `+comparing("rack", "text", "r1")+`}}`, rackedNode()))
	job := schema.NewJobSpec()
	job.Resources, job.GPUTypes = schema.Amount{schema.GPU: schema.Whole}, []schema.GPUTypeName{"a"}
	w.submit("", job)
	w.settle()
	if _, err := Plan(w.live(), api.PlanRequest{Spec: schema.NewSpec()}); err == nil || !strings.Contains(err.Error(), "gpu_type.a cannot be removed") {
		t.Errorf("got %v", err)
	}
}

func TestANewReservationTakesNothingFromAnother(t *testing.T) {
	booking := func(name string, gpus int, startsIn time.Duration, more string) string {
		return fmt.Sprintf(`%q: {"resources": {"gpu": %d}, "queues": ["q"], %s%s}`, name, gpus, window(startsIn), more)
	}
	with := func(bookings ...string) *schema.Spec {
		return cluster(t, `"queues": {"q": {}}, "reservations": {`+strings.Join(bookings, ",")+`}`).Snapshot.Spec
	}
	w, old := worldOf(cluster(t, "", gpuNode("n1", 8), gpuNode("n2", 8))), booking("old", 16, time.Hour, "")
	pinned := with(booking("any", 8, time.Minute, ""), booking("pinned", 8, time.Hour, `, "hosts": ["n2"]`))
	if _, err := Plan(w.live(), api.PlanRequest{Spec: pinned}); err != nil {
		t.Errorf("two that can both be kept: %v", err)
	}
	w.apply(with(old), Actions{})
	_, err := Plan(w.live(), api.PlanRequest{Spec: with(old, booking("earlier", 8, time.Minute, ""))})
	if err == nil || !strings.Contains(err.Error(), "reservation.earlier cannot be kept") || !strings.Contains(err.Error(), "reservation.old has node n1") {
		t.Errorf("got %v", err)
	}
}

func TestAReservationMovesOntoNoRunningJobUnasked(t *testing.T) {
	w := worldOf(cluster(t, "", gpuNode("n1", 8), gpuNode("n2", 8)))
	job := schema.NewJobSpec()
	job.Queue, job.Resources = "other", schema.Amount{schema.GPU: 8 * schema.Whole}
	w.Reconfigure(w.now, cluster(t, `"queues": {"q": {}, "other": {}}`).Snapshot.Spec, nil)
	w.submit("", job)
	w.settle()
	w.apply(cluster(t, strings.Replace(reserving(8), `"q": {}`, `"q": {}, "other": {}`, 1)).Snapshot.Spec, Actions{})
	drained := gpuNode("n2", 8)
	drained.Drain = &schema.Drain{}
	w.SetNode(w.now, drained)
	w.runUntil(noon.Add(70 * time.Minute))
	w.RemoveNode(w.now, "n2")
	w.runUntil(noon.Add(80 * time.Minute))
	if windows := w.Windows(); len(w.stops) > 0 || !strings.Contains(windows[0].Fault, "node n1 stands in") {
		t.Errorf("it has stopped %v, and its status is %+v", w.stops, windows)
	}
}

func TestADistantWindowLeavesOtherEvictionsGuarded(t *testing.T) {
	queues := func(owner string) string {
		return `"queues": {"guest": {"min_runtime": "3d"}, "owner": {` + owner + `}}`
	}
	w := worldOf(cluster(t, queues(""), gpuNode("n1", 8), gpuNode("n2", 8)))
	for _, queue := range []schema.QueueName{"guest", "guest", "owner"} {
		job := schema.NewJobSpec()
		job.Queue, job.Resources = queue, schema.Amount{schema.GPU: 8 * schema.Whole}
		if queue == "owner" {
			job.Constraints = []schema.Placement{{Require: &schema.Condition{Operator: schema.Equal, Attribute: "name", Operands: []schema.Operand{{Kind: schema.TextOperand, Text: "n2"}}}}}
		}
		w.submit("", job)
		w.settle()
	}
	impact := plan(t, w.live(), queues(`"guarantee": {"gpu": 8}`)+`, "maintenance": {"m": {"hosts": ["n1"], `+window(48*time.Hour)+`}}`).Impact
	if len(impact.Evictions) != 1 || len(impact.DistantEvictions) != 1 {
		t.Errorf("the evictions are %+v, and the distant ones %+v", impact.Evictions, impact.DistantEvictions)
	}
}
