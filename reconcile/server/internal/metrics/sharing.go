package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
)

// writeSharing writes what limits queues over all partitions and over time. The queues and their shares are in order.
func (w *writer) writeSharing(c *Cluster) {
	w.gauge("queue_total_limit", "The queue's own limit over all partitions, where it has one."+units, func(f *family) {
		for _, queue := range slices.Sorted(maps.Keys(c.TotalLimits)) {
			limit := c.TotalLimits[queue]
			for _, resource := range limit.Resources() {
				f.gauge(labels{label("queue", queue), label("resource", resource)}, inUnits(resource, limit[resource]))
			}
		}
	})
	w.gauge("queue_past_use_ratio", "The part of the partition that the queue has had of late, as fair share counts it.", func(f *family) {
		for _, p := range c.Partitions {
			for _, share := range p.Shares {
				if share.PastUse != nil {
					f.gauge(labels{label("queue", share.Queue), label("partition", p.Name)}, *share.PastUse)
				}
			}
		}
	})
	w.writeAllowances(c.Queues)
	w.writeWindows(c.Windows)
}

func (w *writer) writeAllowances(queues []scheduler.QueueReading) {
	each := func(name, help string, add func(*family, labels, *scheduler.Allowance)) {
		w.gauge("queue_allowance_"+name, help, func(f *family) {
			for _, q := range queues {
				if q.Allowance != nil {
					add(f, labels{label("queue", q.Name)}, q.Allowance)
				}
			}
		})
	}
	each("gpu_seconds", "The GPU time that the queue may use in each period.", func(f *family, of labels, a *scheduler.Allowance) {
		f.gauge(of, a.GPUHours*time.Hour.Seconds())
	})
	each("left_gpu_seconds", "What is left of it in this period.", func(f *family, of labels, a *scheduler.Allowance) {
		f.gauge(of, a.Left*time.Hour.Seconds())
	})
	each("renewal_timestamp_seconds", "When the next period begins.", func(f *family, of labels, a *scheduler.Allowance) {
		f.gauge(of, float64(a.RenewsAt.Unix()))
	})
	each("exhaustion_timestamp_seconds", "When it runs out at the present rate, if that is in this period.", func(f *family, of labels, a *scheduler.Allowance) {
		if !a.RunsOutAt.IsZero() {
			f.gauge(of, float64(a.RunsOutAt.Unix()))
		}
	})
}

func (w *writer) writeWindows(windows []scheduler.WindowStatus) {
	each := func(name, help string, value func(scheduler.WindowStatus) int64) {
		w.gauge("window_"+name, help, func(f *family) {
			for _, window := range windows {
				f.gauge(labels{label("kind", window.Address.Type), label("window", window.Address.Name)}, float64(value(window)))
			}
		})
	}
	each("start_timestamp_seconds", "When the maintenance or the reservation starts.", func(window scheduler.WindowStatus) int64 { return window.Start.Unix() })
	each("end_timestamp_seconds", "When it ends.", func(window scheduler.WindowStatus) int64 { return window.End.Unix() })
	each("nodes", "The nodes that it has, wholly or in part.", func(window scheduler.WindowStatus) int64 { return int64(len(window.Nodes)) })
	each("broken", "1 for a reservation that cannot be kept.", func(window scheduler.WindowStatus) int64 { return int64(min(len(window.Fault), 1)) })
}
