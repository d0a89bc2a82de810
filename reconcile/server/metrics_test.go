package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func gpusIn(queue string, gpus float64) string {
	return fmt.Sprintf(`, "queue": %q, "resources": {"gpu": %v, "cpu": 1.5}`, queue, gpus)
}

func TestMetricsOfQueuesAndPartitions(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 8), gpuNode("n2", 8), gpuNode("apart", 4)))
	h.apply(`"node_pools": {"own": {"hosts": ["apart"], "partition": true}}, "queues": {
		"lab": {"guarantee": {"gpu": "50%"}, "limit": {"gpu": 10}},
		"a": {"parent": "lab", "guarantee": {"gpu": 2}},
		"b": {"parent": "lab", "partition": {"own": {"limit": {"gpu": 3}}}},
		"rest": {"state": "paused"}}`)
	h.submit("", gpusIn("a", 4))
	h.submit("", gpusIn("b", 3))
	h.submit("", gpusIn("b", 2)+`, "pool": "own"`)
	h.submit("", gpusIn("a", 2)+`, "replicas": 2`)
	h.submit("", gpusIn("rest", 1))
	must(h.Cancel(t.Context(), h.submit("", gpusIn("rest", 1)).ID))(t)
	page := h.scrape()
	page.expect(t, map[string]float64{
		"partition_capacity partition= resource=gpu": 16, "partition_capacity partition=own resource=memory": 1 << 40,
		"partition_allocated resource=gpu": 9, "partition_allocated resource=cpu": 4.5, "partition_available resource=gpu": 11,
		"partition_waiting resource=gpu": 5, "partition_held": 0,
		"queue_guarantee queue=lab resource=gpu": 8, "queue_limit queue=lab resource=gpu": 10, "queue_limit queue=a": noSeries,
		"queue_allocated queue=lab partition= resource=gpu": 7, "queue_allocated queue=b partition=own resource=gpu": 2,
		"queue_allocated queue=a partition=own": noSeries, "queue_waiting queue=lab resource=gpu": 4,
		"queue_available queue=a resource=gpu": 3, "queue_available queue=rest resource=gpu": 9, "queue_available partition=own resource=gpu": 1,
		"queue_info queue=a parent=lab leaf=true": 1, "queue_state state=paused queue=rest": 1, "queue_state state=open": 3,
		"jobs state=running": 3, "jobs state=pending": 2, "jobs queue=lab": noSeries,
		"jobs_waiting": 2, "jobs_waiting queue=a reason=queue_limit": 1, "jobs_waiting queue=rest reason=queue_paused": 1,
		"jobs_submitted_total": 6, "jobs_finished_total": 1, "jobs_finished_total queue=rest state=cancelled": 1,
		"job_wait_seconds_count queue=b": 2, "job_wait_seconds_bucket le=60": 3, "job_oldest_wait_seconds queue=b": 0,
		"node_info node=apart pool=own partition=own simulated=true": 1, "config_version": 1, "sync_state": noSeries,
	})
	if oldest, _ := page.sum("job_oldest_wait_seconds queue=a"); oldest <= 0 || oldest > 600 {
		t.Errorf("the oldest wait is %v", oldest)
	}
	// Reads are rounds too, but neither schedule nor commit.
	passes, _ := page.sum("scheduler_pass_duration_seconds_count")
	commits, _ := page.sum("store_commit_duration_seconds_count")
	must(h.Cancel(t.Context(), 5))(t)
	h.states()
	h.scrape().expect(t, map[string]float64{"scheduler_pass_duration_seconds_count": passes + 1, "store_commit_duration_seconds_count": commits + 1})
}

func TestMetricsOfAHoldAClaimAndEvictions(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	h.apply(`"cluster": {"reserve_after": "0s", "preemption": {"min_runtime": "0s"}}, "queues": {"owner": {"guarantee": {"gpu": 8}}, "guest": {}}`)
	node := h.join(gpuNode("n1", 8))
	h.submit("", gpusIn("guest", 6))
	borrower := node.sync().Assignments[0].ID
	node.sync(running(borrower))
	holder := h.submit("", gpusIn("guest", 7))
	must(h.Cancel(t.Context(), h.submit("", gpusIn("guest", 2)).ID))(t) // It would have passed the holder.
	h.scrape().expect(t, map[string]float64{
		"node_allocated resource=gpu": 6, "node_waiting resource=gpu": 7, "node_held resource=gpu": 2, "node_available resource=gpu": 0,
		"node_held resource=cpu": 1.5, "node_available resource=cpu": 61, "node_tasks": 1,
		"queue_held queue=guest resource=gpu": 2, "queue_held queue=owner": 0, "partition_held resource=gpu": 2, "tasks_evicted_total": 0,
	})

	must(h.Cancel(t.Context(), holder.ID))(t)
	h.submit("", gpusIn("owner", 8))
	h.scrape().expect(t, map[string]float64{
		"node_waiting resource=gpu": 8, "queue_held queue=owner resource=gpu": 2, "queue_waiting queue=owner resource=gpu": 8,
		"jobs_waiting reason=evicting": 1, "tasks_evicted_total": 1, "tasks_evicted_total queue=guest cause=preemption": 1,
	})

	node.sync(exited(borrower, schema.ExitStopped, 143))
	must(h.DrainNodes(t.Context(), api.DrainRequest{Nodes: []schema.NodeName{"n1"}, Evict: true}))(t)
	h.scrape().expect(t, map[string]float64{
		"tasks_evicted_total": 2, "tasks_evicted_total queue=owner cause=enforcement": 1, "job_wait_seconds_count": 2,
		"node_state state=draining": 1, "node_state": 1, "node_schedulable": 0, "node_available": 0, "node_held": 0,
	})
}

// joinMeasured adds a node whose GPUs are one in use, one with a fault, and one that is not measured.
func (h *harness) joinMeasured(name schema.NodeName) *agent {
	hardware := gpuNode(name, 3)
	hardware.Devices[1].Xids = []int{79}
	hardware.Devices[2].ID = `odd"\id`
	hardware.Providers = []schema.ProviderStatus{{Name: "host"}, {Name: "nvidia", Error: "broken"}}
	node := h.agent(protocol.AgentID("agent-of-"+name), hardware)
	node.report.Usage = schema.Amount{schema.CPU: 2500, schema.Memory: 1 << 30}
	node.report.Devices = []protocol.DeviceUsage{{Type: schema.GPU, ID: hardware.Devices[0].ID, MemoryUsed: new(schema.Quantity(4096)), Utilization: new(0.75)}}
	node.sync()
	return node
}

func TestMetricsFollowANodeAndAQueueUntilTheyAreRemoved(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	const queues = `"queues": {"kept": {}, "doomed": {}}, "device_types": {"acme.com/fpga": {}}`
	h.apply(queues)
	h.joinMeasured("n1")
	job := h.submit("", gpusIn("doomed", 1)+`, "gpu_indexes": [0]`)
	h.scrape().expect(t, map[string]float64{
		"node_capacity resource=gpu": 2, "node_capacity resource=acme.com/fpga": noSeries, "partition_capacity resource=acme.com/fpga": 0,
		"node_used resource=cpu": 2.5, "node_used resource=memory": 1 << 30, "node_failing_providers": 1, "node_schedulable": 1,
		"device_faulty": 1, "device_faulty node=n1 resource=gpu index=1 device=GPU-n1-1": 1, "device_excluded index=1": 1,
		`device_excluded device=odd"\id`: 0, "device_allocated_ratio": 1, "device_allocated_ratio index=0": 1,
		"device_utilization_ratio": 0.75, "device_utilization_ratio index=2": noSeries, "device_memory_used_bytes": 4096,
	})

	h.apply(queues + `, "cluster": {"node_lost_after": "1s"}`)
	eventually(t, "the node is lost", func() bool { return h.node("n1").State == schema.NodeLost })
	h.scrape().expect(t, map[string]float64{
		"node_state state=lost": 1, "node_capacity": 0, "node_used": noSeries, "device_faulty": noSeries, "tasks_lost_total queue=doomed": 1,
	})

	must(h.Cancel(t.Context(), job.ID))(t)
	expect(t, h.RemoveNodes(t.Context(), api.RemoveRequest{Nodes: []schema.NodeName{"n1"}}), nil)
	h.apply(`"queues": {"kept": {}}`)
	for _, gone := range []string{`"n1"`, "doomed", "fpga"} {
		if strings.Contains(string(h.scrape()), gone) {
			t.Errorf("a series still has %s", gone)
		}
	}
	h.apply(queues)
	h.scrape().expect(t, map[string]float64{"jobs_submitted_total queue=doomed": 0})
}

func TestSharedAnswersAreCompressedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	for offer, want := range map[string]string{"gzip": "gzip", "zstd, GZIP;q=0.5": "gzip", "identity": "", "br, gzip; q=0": ""} {
		for path, start := range map[string]string{"/metrics": "# HELP", "/ui/data/overview": `{"taken_at"`} {
			_, header, body := h.ask(http.MethodGet, path, adminToken, offer)
			if header.Get("Content-Encoding") != want || strings.HasPrefix(body, start) != (want == "") {
				t.Errorf("%s of %s gets %v and %.20q", offer, path, header, body)
			}
		}
	}
	status, _, _ := h.ask(http.MethodGet, "/metrics?name=x", adminToken, "")
	expect(t, status, http.StatusBadRequest)
}

func (h *harness) expectHealth(want int) {
	h.t.Helper()
	for _, method := range []string{http.MethodGet, http.MethodHead} {
		if status, _, body := h.ask(method, "/healthz", "", ""); status != want {
			h.t.Errorf("%s /healthz answers %d: %s", method, status, body)
		}
	}
}

func TestOnlyOneOfSeveralServersShowsTheCluster(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t, gpuNode("n1", 8))
	external.Etcd.NoUpkeep = true
	first := start(t, external)
	token := first.as(api.ViewerRole, "prometheus").Token()
	first.submit("", "")
	second := start(t, external)
	first.holding(token).scrape().expect(t, map[string]float64{"server_leader": 1, "store_full": 0, "jobs": 1})
	standby := second.holding(token).scrape()
	standby.expect(t, map[string]float64{"server_leader": 0, "store_full": 0, "jobs": noSeries, "node_info": noSeries})
	expect(t, strings.Contains(string(standby), "\ngo_goroutines "), true)
	second.expectHealth(http.StatusOK)
	for refused, want := range map[api.Token]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, first.as(api.JoinRole, "rack").Token(): http.StatusForbidden} {
		status, _, _ := second.ask(http.MethodGet, "/metrics", refused, "")
		expect(t, status, want)
	}

	expect(t, first.server.Close(), nil)
	eventually(t, "the standby leads", second.leads)
	second.holding(token).scrape().expect(t, map[string]float64{"server_leader": 1, "jobs": 1, "jobs_submitted_total": 0})

	third := start(t, external)
	must(pb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(t.Context(), &pb.AlarmRequest{Action: pb.AlarmRequest_ACTIVATE, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}))(t)
	expectRefusal(t, errorOf(second.trySubmit(second.submission("", ""))), api.NoSpace, "")
	for server, jobs := range map[*harness]float64{second: 1, third: noSeries} {
		var page scraped
		eventually(t, "it says that the store is full", func() bool {
			page = server.holding(token).tryScrape()
			full, _ := page.sum("store_full")
			return full == 1
		})
		page.expect(t, map[string]float64{"server_leader": 0, "jobs": jobs})
		server.expectHealth(http.StatusOK)
	}
}

func TestAServerWithNoLeaderFailsItsScrapeAndItsHealthCheck(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	distant, toEtcd := behindWire(t, external)
	h := start(t, distant)
	viewer := h.as(api.ViewerRole, "prometheus")
	toEtcd.cut()
	h.awaitRefusal("cannot use etcd")
	h.expectHealth(http.StatusServiceUnavailable)
	status, _, _ := h.ask(http.MethodGet, "/metrics", viewer.Token(), "")
	expect(t, status, http.StatusServiceUnavailable)
	toEtcd.mend()
	eventually(t, "it is scraped again", func() bool { return viewer.tryScrape() != "" })
}

func TestASyncThatHasStoppedIsStillSilentAfterARestart(t *testing.T) {
	t.Parallel()
	h := withEveryMetric(t).restart(unchanged)
	page := h.scrape()
	page.expect(t, map[string]float64{"sync_state state=invalid": 1})
	if silence, _ := page.sum("sync_silence_seconds"); silence <= 0 || silence > 600 {
		t.Errorf("the silence is %v", silence)
	}
}

func TestACancelledDeclaredJobShowsInMetricsUntilItRunsAgain(t *testing.T) {
	t.Parallel()
	h := start(t, options(t, gpuNode("n1", 0)))
	const declared = `"jobs": {"web": {"command": ["serve"], "restart": "always"}}`
	h.apply(declared)
	must(h.Cancel(t.Context(), h.submit("", "").ID))(t)
	h.scrape().expect(t, map[string]float64{"config_drifted_jobs": 0})
	must(h.Cancel(t.Context(), h.job("web").ID))(t)
	h.scrape().expect(t, map[string]float64{"config_drifted_jobs": 1})
	h.apply(declared, "web")
	h.scrape().expect(t, map[string]float64{"config_drifted_jobs": 0})
}
