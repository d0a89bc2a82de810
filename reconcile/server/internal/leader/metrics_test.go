package leader

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/clock"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/metrics"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/packed"
	"github.com/clusterctl/clusterctl/schema"
)

// showing returns a leader of a busy cluster, which has no store and so takes only reads. Two jobs
// fill each node, and the waiting ones make so many different requests.
func showing(nodes, waiting, requests int) *Leader {
	stored := &store.State{Live: store.Version{Spec: schema.NewSpec()}}
	spec := stored.Live.Spec
	spec.Queues = map[schema.QueueName]schema.Queue{}
	for index := range 50 {
		spec.Queues[schema.QueueName(fmt.Sprint("team-", index))] = schema.NewQueue()
	}
	for index := range nodes {
		node := schema.Node{Name: schema.NodeName(fmt.Sprintf("gpu-%04d", index)), Resources: schema.Amount{schema.CPU: 96_000, schema.Memory: 1 << 40}}
		for gpu := range 8 {
			id := fmt.Sprintf("GPU-%08x-5e1f-4c3a-9b7d-%012x", uint32(index*8+gpu)*2654435761, uint64(index*8+gpu)*0x9e3779b97f4a7c15>>16)
			node.Devices = append(node.Devices, schema.Device{Type: schema.GPU, ID: schema.DeviceID(id), Index: gpu, Healthy: true})
		}
		stored.Nodes = append(stored.Nodes, store.Node{Node: node})
	}
	l := newIdle(nil)
	l.state = newState(stored, 1, clock.New(clock.System), Options{Logger: slog.New(slog.DiscardHandler)})
	for index := range 2*nodes + waiting {
		job := schema.NewJobSpec()
		job.Command, job.Queue = []string{"work"}, schema.QueueName(fmt.Sprint("team-", index/7%50))
		job.Resources = schema.Amount{schema.GPU: 4 * schema.Whole, schema.CPU: schema.Quantity(1000 + index%requests)}
		l.state.scheduler.Submit(schema.Job{ID: schema.JobID(index + 1), Spec: new(spec.CanonicalJob(job)), SubmittedAt: l.state.round.Now})
	}
	l.state.scheduler.Schedule(l.state.round.Now)
	return l
}

func TestScrapesThatOverlapShareOnePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, pages := showing(1, 1, 1), make([]packed.Body, 20)
		first, leave := context.WithCancel(t.Context())
		var scrapers sync.WaitGroup
		scrapers.Go(func() { _, _ = l.Metrics(first) })
		synctest.Wait()
		for index := range pages {
			scrapers.Go(func() { pages[index], _ = l.Metrics(t.Context()) })
		}
		leave()
		synctest.Wait()
		go l.serveReads(t.Context())
		scrapers.Wait()
		for _, page := range pages {
			if len(page) == 0 || &page[0] != &pages[0][0] {
				t.Fatal("a scrape got no page, or one of its own")
			}
		}
	})
}

func TestReasonsAreUnknownOnlyOnceTheTimeIsUp(t *testing.T) {
	l := showing(1, 3, 3)
	cohorts := l.state.scheduler.Read().Cohorts
	go l.serveReads(t.Context())
	for limit, reason := range map[time.Duration]schema.ReasonCode{time.Hour: schema.ReasonResources, 0: metrics.ReasonUnknown} {
		got, err := l.CountReasons(t.Context(), cohorts, limit)
		if want := (map[metrics.Wait]int{{Queue: "team-0", Reason: reason}: 3}); err != nil || !maps.Equal(got, want) {
			t.Errorf("within %v, the counts are %v, %v", limit, got, err)
		}
	}
}

func TestAJobThatHasLeftItsCohortDoesNotSpeakForIt(t *testing.T) {
	s := showing(1, 3, 1).state
	cohort := s.scheduler.Read().Cohorts[0]
	s.scheduler.Cancel(s.round.Now, cohort.Jobs[0], "cancelled")
	if reason, jobs := s.scheduler.Explainer(s.round.Now).CohortReason(cohort); reason != schema.ReasonResources || jobs != 2 {
		t.Errorf("%d jobs wait for %q", jobs, reason)
	}
}

func TestAServerThatStartsOnAFullStoreShowsTheClusterOnlyIfItIsAlone(t *testing.T) {
	_, records := newLeader(t)
	term, stored, err := records.Observe(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer term.Resign()
	for _, alone := range []bool{true, false} {
		l, err := NewReadOnly(term, stored, store.ErrNoSpace, Options{Alone: alone, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		go l.serveReads(t.Context())
		var text strings.Builder
		page, err := l.Metrics(t.Context())
		if err = errors.Join(err, page.Unpack(&text)); err != nil || strings.Contains(text.String(), "clusterctl_jobs{") != alone {
			t.Errorf("with alone=%t, the page is %.500s, %v", alone, &text, err)
		}
	}
}

// BenchmarkScrape has 5,000 nodes of 8 measured GPUs, 10,000 running jobs and 100,000 waiting ones.
func BenchmarkScrape(b *testing.B) {
	l := showing(5000, 100_000, 100)
	for name := range l.state.nodes.Names() {
		n := l.state.nodes.Get(name)
		n.Usage = nodes.UsageOf(protocol.Report{Usage: schema.Amount{schema.CPU: 12_345, schema.Memory: 1 << 37}, Devices: measuredDevices(n.Devices)})
	}
	l.state.renewReader()
	cluster := l.state.reader.Metrics()
	b.Run("copy", func(b *testing.B) {
		for b.Loop() {
			l.state.reader.Metrics()
		}
	})
	go l.serveReads(b.Context())
	b.Run("reasons", func(b *testing.B) {
		for b.Loop() {
			cluster.Waiting, _ = l.CountReasons(b.Context(), cluster.Cohorts, time.Hour)
		}
	})
	b.Run("render", func(b *testing.B) {
		var page packed.Body
		for b.ReportAllocs(); b.Loop(); {
			page, _ = metrics.Render(metrics.Server{Leads: true, Cluster: cluster})
		}
		var text strings.Builder
		if err := page.Unpack(&text); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(strings.Count(text.String(), "\nclusterctl_")), "series")
		b.ReportMetric(float64(text.Len())/1e6, "text-MB")
		b.ReportMetric(float64(len(page))/1e6, "gzip-MB")
	})
}

// BenchmarkMeter counts all that happens to one job.
func BenchmarkMeter(b *testing.B) {
	s := showing(1, 0, 1).state
	job, id := *s.scheduler.Job(1), schema.AttemptID{Job: 1, Number: 1}
	job.Verdict, job.EndedAt, job.Tasks[0].Attempt.Exit = schema.JobSucceeded, s.round.Now, &schema.Exit{Kind: schema.ExitOwn}
	for b.Loop() {
		s.meter.NextJob = 1
		s.meter.JobChanged(&job, true)
		for _, kind := range []scheduler.EventKind{scheduler.Placed, scheduler.Started, scheduler.Ended} {
			s.meter.Happened(scheduler.Event{Kind: kind, Attempt: id, Record: &job.Tasks[0].Attempt}, s.jobs.Get(id.Job), s.round.Now)
		}
	}
}

func measuredDevices(devices []schema.Device) (measured []protocol.DeviceUsage) {
	for _, device := range devices {
		measured = append(measured, protocol.DeviceUsage{Type: device.Type, ID: device.ID, MemoryUsed: new(schema.Quantity(rand.N(80<<10) << 20)), Utilization: new(float64(rand.N(101)) / 100)})
	}
	return measured
}
