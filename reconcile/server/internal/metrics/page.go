// Package metrics counts what a leader does, and writes the page that Prometheus scrapes.
// docs/metrics.md describes each metric. Their names and labels are promised to users.
package metrics

import (
	"compress/gzip"
	"io"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/packed"
	"github.com/clusterctl/clusterctl/schema"
)

// ContentType is that of the page's text.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Server is what one server has to say.
type Server struct {
	Leads, StoreIsFull bool
	// Cluster is nil on all servers but one, so that sums over servers count everything once.
	Cluster *Cluster
}

// Cluster is a copy of what a leader knows.
type Cluster struct {
	scheduler.Reading
	At time.Time
	// Version is 0, and AppliedAt zero, before the first apply.
	Version   schema.Version
	AppliedAt time.Time
	// DriftedJobs is as in api.Status.
	DriftedJobs int
	// Sync is nil if none has ever reported. Its HeardAt is no earlier than the term's start.
	Sync  *api.SyncStatus
	Meter Meter
	// Usage has an entry for each of the Nodes, in their order.
	Usage []Usage
	// TotalLimits has those of the queues that have one.
	TotalLimits map[schema.QueueName]schema.Amount
	// Waiting counts the jobs of the Cohorts.
	Waiting map[Wait]int
}

// Usage is what a node has last measured.
type Usage interface {
	Machine() schema.Amount
	// Device returns nil for what is not known.
	Device(device *schema.Device) (memoryUsed *schema.Quantity, utilization *float64)
}

// Wait is where and why jobs wait.
type Wait struct {
	Queue  schema.QueueName
	Reason schema.ReasonCode
}

// ReasonUnknown stands for the reasons that a scrape had no time to work out.
const ReasonUnknown schema.ReasonCode = "unknown"

// process is not the default registry, which holds whatever etcd's packages have put there.
var process = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector(), collectors.NewBuildInfoCollector())
	return registry
})

// Render writes the page of a server and its process.
func Render(server Server) (packed.Body, error) {
	own, err := process().Gather()
	if err != nil {
		return nil, err
	}
	return packed.New(gzip.BestSpeed, func(text io.Writer) error {
		w := &writer{text: text}
		w.writeServer(server)
		for _, gathered := range own {
			w.write(gathered)
		}
		return w.err
	})
}

// writer keeps its first error.
type writer struct {
	text io.Writer
	err  error
}

func (w *writer) write(metric *dto.MetricFamily) {
	if w.err == nil && len(metric.Metric) > 0 {
		_, w.err = expfmt.MetricFamilyToText(w.text, metric)
	}
}

func (w *writer) family(kind dto.MetricType, name, help string, fill func(*family)) {
	var f family
	fill(&f)
	w.write(&dto.MetricFamily{Name: new("clusterctl_" + name), Help: &help, Type: &kind, Metric: f.series})
}

func (w *writer) gauge(name, help string, fill func(*family)) {
	w.family(dto.MetricType_GAUGE, name, help, fill)
}

func (w *writer) counter(name, help string, fill func(*family)) {
	w.family(dto.MetricType_COUNTER, name, help, fill)
}

func (w *writer) histogram(name, help string, fill func(*family)) {
	w.family(dto.MetricType_HISTOGRAM, name, help, fill)
}

func (w *writer) writeServer(server Server) {
	w.gauge("server_leader", "1 if this server leads the cluster.", func(f *family) { f.flag(nil, server.Leads) })
	w.gauge("store_full", "1 while this server refuses changes because etcd or its disk is full.", func(f *family) { f.flag(nil, server.StoreIsFull) })
	if cluster := server.Cluster; cluster != nil {
		w.writeLeader(cluster)
		w.writePartitions(cluster)
		w.writeQueues(cluster)
		w.writeSharing(cluster)
		w.writeNodes(cluster)
	}
}

func (w *writer) writeLeader(c *Cluster) {
	w.histogram("scheduler_pass_duration_seconds", "Time that the scheduler took to decide on one round's news.", func(f *family) {
		f.histogram(nil, &loopBounds, c.Meter.passes)
	})
	w.histogram("store_commit_duration_seconds", "Time that etcd took to make one round's changes durable.", func(f *family) {
		f.histogram(nil, &loopBounds, c.Meter.commits)
	})
	w.gauge("config_version", "The live version of the configuration, or 0 before the first apply.", func(f *family) { f.gauge(nil, float64(c.Version)) })
	if c.Version > 0 {
		w.gauge("config_applied_timestamp_seconds", "When the live version was applied.", func(f *family) { f.gauge(nil, float64(c.AppliedAt.Unix())) })
	}
	w.gauge("config_drifted_jobs", "Declared jobs that were cancelled, or have failed, timed out or expired.", func(f *family) { f.gauge(nil, float64(c.DriftedJobs)) })
	if c.Sync == nil {
		return
	}
	w.gauge("sync_state", "1 for the state in which the last round of sync ended.", func(f *family) {
		flagState(f, nil, []api.SyncState{api.Synced, api.SyncInvalid, api.SyncWouldEvict, api.SyncWouldStop, api.SyncRefused, api.SyncFetchFailed}, c.Sync.State)
	})
	w.gauge("sync_interval_seconds", "The pause between rounds of sync, or 0 after a single round.", func(f *family) {
		f.gauge(nil, time.Duration(c.Sync.Interval).Seconds())
	})
	w.gauge("sync_silence_seconds", "Time since sync last reported or, if that is less, since this server took over.", func(f *family) {
		f.gauge(nil, c.since(c.Sync.HeardAt))
	})
}

// since returns seconds, or 0 for the zero time and for one that a node's clock has put ahead.
func (c *Cluster) since(moment time.Time) float64 {
	if moment.IsZero() {
		return 0
	}
	return max(c.At.Sub(moment), 0).Seconds()
}
