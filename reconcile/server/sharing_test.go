package server

import (
	"fmt"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// typeOf declares a GPU type for the node of one name.
func typeOf(name, node string) string {
	return fmt.Sprintf(`%q: {"match": {"operator": "==", "attribute": "name", "operands": [{"kind": "text", "text": %q}]}}`, name, node)
}

// between returns the members of a window, with times from now.
func between(start, end time.Duration) string {
	now := time.Now()
	return fmt.Sprintf(`"start": %q, "end": %q`, schema.MomentOf(now.Add(start)), schema.MomentOf(now.Add(end)))
}

// farFromMidnight names a zone in which no period of an allowance ends while a test runs.
func farFromMidnight() string {
	if hour := time.Now().UTC().Hour(); hour < 1 || hour > 22 {
		return "Asia/Tokyo"
	}
	return "UTC"
}

func (h *harness) queue(name schema.QueueName) api.Queue {
	h.t.Helper()
	for _, queue := range must(h.Queues(h.t.Context()))(h.t) {
		if queue.Name == name {
			return queue
		}
	}
	h.t.Fatalf("there is no queue %s", name)
	return api.Queue{}
}

func TestAChargeKeepsItsGPUType(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 2)))
	types := func(count int) (found []string) {
		eventually(t, "the jobs have run", func() bool {
			found = nil
			for _, row := range h.usage(api.UsageQuery{By: []api.UsageKey{api.ByJob, api.ByGPUType}}).Rows {
				found = append(found, fmt.Sprint(row.Name, " ", row.GPUType))
			}
			return len(found) == count
		})
		return found
	}
	h.apply(`"gpu_types": {` + typeOf("old", "n1") + `}`)
	h.submit("ends", `, "resources": {"gpu": 1}`)
	h.submit("runs", `, "resources": {"gpu": 0.5}`)
	h.submit("cpu", "")
	expect(t, types(3), []string{"ends old", "runs old", "cpu "})
	must(h.Cancel(t.Context(), 1))(t)
	h.apply(`"gpu_types": {` + typeOf("new", "n1") + `}`)
	h = h.restart(unchanged)
	expect(t, types(3), []string{"ends old", "runs new", "cpu "})
}

func TestMetersSurviveAFailoverAndAQuietClusterWritesNone(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t, gpuNode("n1", 8))
	doomed, toEtcd := behindWire(t, external)
	first := launch(t, doomed)
	second := launch(t, external)
	// Eight GPUs spend the allowance in under half a second.
	first.apply(fmt.Sprintf(`"cluster": {"fair_share": {"half_life": "1m"}, "time_zone": %q},
		"queues": {"heavy": {}, "light": {}, "metered": {"allowance": {"gpu_hours": 0.001}}}`, farFromMidnight()))
	const allGPUs = `, "resources": {"gpu": 8}`
	first.submit("spends", `, "queue": "metered"`+allGPUs)
	before := revision(t, etcd)
	eventually(t, "the allowance is spent, and the past counts", func() bool {
		return first.queue("metered").Allowance.IsSpent && *first.queue("metered").PastUse > 0
	})
	expect(t, revision(t, etcd), before)

	must(first.Cancel(t.Context(), 1))(t)
	first.submit("had", `, "queue": "heavy"`+allGPUs)
	eventually(t, "heavy has a past", func() bool { return *first.queue("heavy").PastUse > 0 })
	first.drain(api.DrainRequest{Evict: true}, "n1")
	first.submit("waits", `, "queue": "metered"`+allGPUs)
	first.submit("fresh", `, "queue": "light"`+allGPUs)
	meters := first.stored().Meters
	expect(t, len(meters), 3)

	toEtcd.cut()
	eventually(t, "the standby leads", second.leads)
	expect(t, second.stored().Meters, meters)
	second.resume("n1") // With no past, the older job would go first.
	expect(t, second.states(), []string{"1 spends cancelled", "2 had pending", "3 waits pending", "4 fresh running"})
	expect(t, second.job("waits").Reason, schema.ReasonAllowance)

	second.apply(`"queues": {"heavy": {}, "light": {}, "metered": {}}`)
	expect(t, second.stored().Meters, nil)
}

// sharing starts a cluster with two GPU types, an allowance in use, and a window of each kind ahead.
func sharing(t *testing.T) *harness {
	h := start(t, options(t, gpuNode("big", 8), gpuNode("small", 4)))
	h.apply(fmt.Sprintf(`"cluster": {"fair_share": {}, "time_zone": %q}, "gpu_types": {%s, %s},
		"queues": {"q": {"guarantee": {"gpu:h100": 4}, "limit": {"gpu:l4": 1}, "total_limit": {"gpu": 6}, "allowance": {"gpu_hours": 1, "period": "week"}}},
		"maintenance": {"firmware": {"hosts": ["big"], %s}}, "reservations": {"exam": {"hosts": ["small"], "resources": {"gpu": 2}, "queues": ["q"], %s}}`,
		farFromMidnight(), typeOf("h100", "big"), typeOf("l4", "small"), between(48*time.Hour, 50*time.Hour), between(-time.Hour, time.Hour)))
	h.submit("train", `, "resources": {"gpu": 2}`)
	return h
}

func TestSharingShowsInTheAPIAndTheMetrics(t *testing.T) {
	t.Parallel()
	h := sharing(t)
	queue, placed := h.queue("q"), h.job("train").Tasks[0].StartedAt
	expect(t, queue.TotalLimit, schema.Amount{schema.GPU: 6000})
	expect(t, queue.Used["gpu:h100"], 2000)
	if lasts := queue.Allowance.RunsOutAt.Sub(placed); (lasts - 30*time.Minute).Abs() > time.Second {
		t.Errorf("an hour lasts two GPUs for %s", lasts)
	}
	small, windows := h.node("small"), must(h.Status(t.Context()))(t).Windows
	expect(t, fmt.Sprint(small.GPUType, " ", small.Windows[0].Address, " ", small.Windows[0].HasBegun, " ", small.Windows[0].Part[schema.GPU]), "l4 reservation.exam true 2000")
	expect(t, fmt.Sprint(len(windows), " ", windows[1].Address, " ", windows[1].HasBegun, " ", windows[1].Nodes), "2 maintenance.firmware false 1")

	page := h.scrape()
	page.expect(t, map[string]float64{
		"queue_allocated resource=gpu:h100": 2, "queue_guarantee resource=gpu:h100": 4, "queue_total_limit": 6, "partition_capacity resource=gpu:l4": 4,
		"partition_available resource=gpu:h100": 6, "node_info gpu_type=l4": 1, "queue_allowance_gpu_seconds": 3600,
		"queue_allowance_exhaustion_timestamp_seconds":   float64(queue.Allowance.RunsOutAt.Unix()),
		"window_start_timestamp_seconds window=firmware": float64(windows[1].Start.Unix()), "window_nodes": 2, "window_broken": 0,
		"jobs_waiting reason=allowance": 0,
	})
	if _, series := page.sum("node_capacity resource=gpu:l4"); series > 0 {
		t.Error("a node has series for each type")
	}
}

func TestAReservationKeepsItsNodeOverARestart(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 2)))
	h.apply(`"queues": {"q": {}}, "reservations": {"exam": {"resources": {"gpu": 2}, "queues": ["q"], ` + between(48*time.Hour, 50*time.Hour) + `}}`)
	h = h.restart(func(o *Options) { o.SimulatedNodes = append(o.SimulatedNodes, gpuNode("n2", 2)) }) // A new choice would take the last name.
	expect(t, [2]int{len(h.node("n1").Windows), len(h.node("n2").Windows)}, [2]int{1, 0})
}

func TestSharingShowsOnThePage(t *testing.T) {
	t.Parallel()
	tab := sharing(t).signedIn()
	tab.mentions("#queues", "h100 2", "guarantee 4", "l4 0", "limit 1", "past use 0%", "total limit 6 gpu", "of 1 GPU hours left this week", "at the present rate")
	tab.mentions("#calendar", "reservation.exam", "begun", "maintenance.firmware", "ahead")
	tab.mentions("[data-node=big]", "h100", "maintenance from")
	tab.activate("[data-node=small]", "")
	tab.mentions("#details", "GPU type", "reservation.exam", "2 gpu", "has begun")
}

func TestAJobShowsItsGPUNeedsAndTheWindowThatWillEvictIt(t *testing.T) {
	t.Parallel()
	node := gpuNode("n1", 2)
	node.Attributes = schema.Attributes{schema.GPUMemoryAttribute: "81920"}
	h := start(t, options(t, node))
	h.apply(`"gpu_types": {` + typeOf("h100", "n1") + `}, "maintenance": {"firmware": {` + between(48*time.Hour, 50*time.Hour) + `}}`)
	h.submit("endless", `, "gpu_types": ["h100"], "gpu_memory": 21474836480`)
	h.submit("short", `, "time_limit": "1h"`)

	job, window := h.job("endless"), must(h.Status(t.Context()))(t).Windows[0]
	expect(t, job.GPUNeeds, api.GPUNeeds{GPUTypes: []schema.GPUTypeName{"h100"}, GPUMemory: 20 << 30})
	expect(t, job.Tasks[0].Charge[schema.GPU], schema.Whole/4)
	expect(t, job.DueEviction.Message, "maintenance.firmware has node n1 from "+window.Start.Format(time.RFC3339))
	expect(t, window.Start.Sub(job.DueEviction.At), 30*time.Second)
	expect(t, h.job("short").DueEviction, nil)

	tab := h.signedIn()
	tab.mentions("#jobs", "20 GiB GPU memory · h100")
	tab.activate(listedJobs, "endless")
	tab.mentions("#details", "20 GiB GPU memory", "charged 0.25 gpu", "if it still runs: maintenance.firmware")
}
