//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func BenchmarkLargeCluster(b *testing.B) { serveLargeCluster(b, alike) }

// BenchmarkVariedLargeCluster has waiting jobs that all differ.
func BenchmarkVariedLargeCluster(b *testing.B) { serveLargeCluster(b, inEverything) }

// serveLargeCluster takes one server process, with its embedded etcd, through a day's work.
// Its parts build on each other.
func serveLargeCluster(b *testing.B, v variety) {
	s := startServerProcess(b, simulatedNodes(b, int(largeCluster), 8))
	s.configure(largeCluster.configuration())
	running, waiting := largeCluster.jobs(v)
	var jobs []api.Job
	b.Run("submit", func(b *testing.B) { reportStall(b, s, func() { jobs = s.submitAll(slices.Concat(running, waiting)) }) })
	counts := must(s.Status(b.Context()))(b).Jobs
	if counts[schema.JobRunning] < len(running)*99/100 || counts[schema.JobPending] < len(waiting)*99/100 {
		b.Fatalf("the jobs are %v", counts)
	}
	part := func(name string, run func(*testing.B)) {
		b.Run(name, func(part *testing.B) {
			s.b = part
			defer func() { s.b = b }()
			before := s.cpuSeconds()
			run(part)
			report(part, map[string]float64{"s-of-server-CPU": s.cpuSeconds() - before, "MiB-peak": s.peakMebibytes()})
		})
	}
	part("free", func(b *testing.B) { freeGPUs(b, s, jobs) })
	for _, view := range []struct {
		arguments []string
		shows     string
	}{
		{[]string{"status"}, "10000"}, {[]string{"queues"}, "team-35"}, {[]string{"nodes"}, "node-009999"},
		{[]string{"jobs"}, "room is held"}, {[]string{"explain", jobs[len(jobs)-1].ID.String()}, "In line"},
	} {
		part(view.arguments[0], func(b *testing.B) {
			reportStall(b, s, func() {
				if shown := must(output(s.command(view.arguments...)))(b); !bytes.Contains(shown, []byte(view.shows)) {
					b.Fatalf("%q is missing in:\n%.2000s", view.shows, shown)
				}
			})
		})
	}
	part("page", func(b *testing.B) {
		reportStall(b, s, func() {
			if page := fetch(b, s, "/ui/data/jobs"); !bytes.Contains(page, []byte(`"unexplained":0,`)) {
				b.Errorf("some jobs have no reason:\n%s", page[max(len(page)-500, 0):])
			}
		})
	})
	part("metrics", func(b *testing.B) {
		reportStall(b, s, func() {
			if unknown := regexp.MustCompile(`reason="unknown"[^}]*} [1-9].*`).Find(fetch(b, s, "/metrics")); unknown != nil {
				b.Errorf("some jobs have no reason: %s", unknown)
			}
		})
	})
	changed := loadSpec(b, largeCluster.changed())
	part("plan", func(b *testing.B) {
		reportStall(b, s, func() { checkImpact(b, must(s.Plan(b.Context(), api.PlanRequest{Spec: changed}))(b)) })
	})
	part("four-plans", func(b *testing.B) {
		reportStall(b, s, func() {
			var plans errgroup.Group
			for range 4 {
				plans.Go(func() error {
					_, err := s.Plan(b.Context(), api.PlanRequest{Spec: changed})
					return err
				})
			}
			check(b, plans.Wait())
		})
	})
	plan, request := s.approved(changed)
	// As seconds pass, other jobs may backfill a hold, and under fair share that moves a few victims.
	request.MaxEvictions = len(plan.Impact.Evictions) / 20
	part("apply", func(b *testing.B) {
		reportStall(b, s, func() { must(s.Apply(b.Context(), request))(b) })
		if job := must(s.Job(b.Context(), "launch"))(b); job.State != schema.JobRunning {
			b.Fatalf("the new job is %s: %s", job.State, job.Message)
		}
	})
	part("drain", func(b *testing.B) { reportStall(b, s, func() { drainAndResume(b, s, int(largeCluster/100)) }) })
	part("submit-and-expire", func(b *testing.B) { reportStall(b, s, func() { submitToExpire(b, s, slices.Clone(waiting[:10_000])) }) })
	part("idle", func(b *testing.B) { report(b, map[string]float64{"%-of-a-core": idlePercent(10*time.Second, s)[0]}) })
	b.Run("restart", func(b *testing.B) { restartAfterKill(b, s) })
}

// freeGPUs times cancels. A simulated task ends at once, so the commit that the answer waits for
// also holds the next placement.
func freeGPUs(b *testing.B, s *serverProcess, jobs []api.Job) {
	tasks := map[schema.JobID]api.Task{}
	var ids []schema.JobID
	for _, job := range jobs {
		if job.State == schema.JobRunning && job.Resources[schema.GPU] == schema.Whole {
			ids, tasks[job.ID] = append(ids, job.ID), job.Tasks[0]
		}
	}
	report(b, timeFrees(b, ids, func(id schema.JobID) (seconds float64, isPlaced bool) {
		seconds = secondsOf(func() { must(s.Cancel(b.Context(), id))(b) })
		holders := must(s.Node(b.Context(), tasks[id].Node))(b).Devices[tasks[id].GPUs[0]].Jobs
		return seconds, len(holders) > 0 && holders[0] != id
	}))
}

// fetch reads what a browser or Prometheus would.
func fetch(b *testing.B, s *serverProcess, path string) []byte {
	request := must(http.NewRequestWithContext(b.Context(), http.MethodGet, s.url+path, nil))(b)
	request.Header.Set("Authorization", "Bearer "+string(s.token))
	response, err := http.DefaultClient.Do(request)
	check(b, err)
	body := must(io.ReadAll(response.Body))(b)
	check(b, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s", response.Status, body)
	}
	return body
}

// drainAndResume empties some nodes, and has them filled again.
func drainAndResume(b *testing.B, s *serverProcess, count int) {
	nodes := make([]schema.NodeName, count)
	for index := range nodes {
		nodes[index] = schema.NodeName(fmt.Sprintf("node-%06d", 5000+index))
	}
	must(s.DrainNodes(b.Context(), api.DrainRequest{Nodes: nodes, Evict: true}))(b)
	must(s.ResumeNodes(b.Context(), api.ResumeRequest{Nodes: nodes}))(b)
}

// submitToExpire sends jobs that get no room in one request, and waits until all have expired.
func submitToExpire(b *testing.B, s *serverProcess, jobs []table.Job) {
	for index := range jobs {
		jobs[index].Spec.MaxWait = new(schema.Duration(time.Second))
	}
	accepted := s.submitAll(jobs)
	for _, job := range accepted[len(accepted)-10:] {
		for job.State == schema.JobPending {
			time.Sleep(10 * time.Millisecond)
			job = must(s.Job(b.Context(), client.JobRef(job.ID.String())))(b)
		}
	}
}

// reportStall times work, and also the slowest of the small requests that are sent meanwhile.
func reportStall(b *testing.B, s *serverProcess, work func()) {
	done, slowest := make(chan struct{}), make(chan float64, 1)
	go func() {
		for longest := 0.0; ; {
			select {
			case <-done:
				slowest <- longest
				return
			case <-time.After(10 * time.Millisecond):
				longest = max(longest, secondsOf(func() {
					if _, err := s.Node(b.Context(), "node-000000"); err != nil {
						b.Error(err)
					}
				}))
			}
		}
	}()
	defer func() {
		close(done)
		report(b, map[string]float64{"ms-stall": <-slowest * 1000})
	}()
	report(b, map[string]float64{"s": secondsOf(work)})
}

// idlePercent returns how much of a core each server uses while no one calls it.
func idlePercent(window time.Duration, servers ...*serverProcess) []float64 {
	used := make([]float64, len(servers))
	for index, s := range servers {
		used[index] = s.cpuSeconds()
	}
	time.Sleep(window)
	for index, s := range servers {
		used[index] = 100 * (s.cpuSeconds() - used[index]) / window.Seconds()
	}
	return used
}

func restartAfterKill(b *testing.B, s *serverProcess) {
	s.b = b
	before := must(s.Status(b.Context()))(b)
	s.kill()
	var after api.Status
	seconds := secondsOf(func() {
		s.start()
		after = must(s.Status(b.Context()))(b)
	})
	if after.Jobs[schema.JobRunning] != before.Jobs[schema.JobRunning] || after.Jobs[schema.JobPending] != before.Jobs[schema.JobPending] {
		b.Fatalf("the jobs were %v, and are %v", before.Jobs, after.Jobs)
	}
	report(b, map[string]float64{"s": seconds, "s-of-server-CPU": s.cpuSeconds(), "MiB-peak": s.peakMebibytes()})
}
