package metrics

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

const units = " In cores, bytes, GPUs or devices."

// holder is a partition, a queue's part of one, or a node.
type holder[Reading any] struct {
	reading *Reading
	// byAxis has the labels of each resource, or nil for one that has no series.
	byAxis []labels
}

func byResource(of labels, resources vector.Axes) []labels {
	byAxis := make([]labels, len(resources))
	for axis, resource := range resources {
		byAxis[axis] = of.with(label("resource", resource))
	}
	return byAxis
}

// amounts returns the function that writes a metric with a series for each holder and resource.
func amounts[Reading any](w *writer, resources vector.Axes, holders []holder[Reading]) func(name, help string, pick func(*Reading) vector.Vector) {
	return func(name, help string, pick func(*Reading) vector.Vector) {
		w.gauge(name, help+units, func(f *family) {
			for _, holder := range holders {
				for axis, quantity := range pick(holder.reading) {
					if of := holder.byAxis[axis]; of != nil && quantity != absent {
						f.gauge(of, inUnits(resources[axis], quantity))
					}
				}
			}
		})
	}
}

// absent stands in a vector for a quantity that has no series.
const absent schema.Quantity = -1

// limitsOf leaves out the resources that have none.
func limitsOf(share *scheduler.ShareReading) vector.Vector {
	limits := slices.Clone(share.Limit)
	for axis, limit := range limits {
		if limit == vector.Unlimited {
			limits[axis] = absent
		}
	}
	return limits
}

func (w *writer) writePartitions(c *Cluster) {
	type (
		partition = scheduler.PartitionReading
		share     = scheduler.ShareReading
	)
	var partitions []holder[partition]
	var shares []holder[share]
	for _, p := range c.Partitions {
		name := label("partition", p.Name)
		partitions = append(partitions, holder[partition]{&p, byResource(labels{name}, c.Resources)})
		slices.SortFunc(p.Shares, func(a, b share) int { return cmp.Compare(a.Queue, b.Queue) })
		for _, s := range p.Shares {
			shares = append(shares, holder[share]{&s, byResource(labels{label("queue", s.Queue), name}, c.Resources)})
		}
	}
	whole, part := amounts(w, c.Resources, partitions), amounts(w, c.Resources, shares)
	whole("partition_capacity", "What the partition's queues divide.", func(p *partition) vector.Vector { return p.Capacity })
	whole("partition_allocated", "What tasks hold in the partition.", func(p *partition) vector.Vector { return p.Allocated })
	whole("partition_held", "Free room in the partition that is kept for claims and holds.", func(p *partition) vector.Vector { return p.Held })
	whole("partition_available", "Free room in the partition that any task may take.", func(p *partition) vector.Vector { return p.Available })
	whole("partition_waiting", "What the partition's waiting tasks ask for.", func(p *partition) vector.Vector { return p.Waiting })
	part("queue_guarantee", "The queue's guarantee, with percentages resolved.", func(s *share) vector.Vector { return s.Guarantee })
	part("queue_limit", "The queue's own limit, where it has one.", limitsOf)
	part("queue_allocated", "What tasks of the queue and those below it hold.", func(s *share) vector.Vector { return s.Allocated })
	part("queue_held", "Free room that is kept for jobs of the queue and those below it.", func(s *share) vector.Vector { return s.Held })
	part("queue_available", "The partition's available room, as far as limits let the queue take it.", func(s *share) vector.Vector { return s.Available })
	part("queue_waiting", "What waiting tasks of the queue and those below it ask for.", func(s *share) vector.Vector { return s.Waiting })
}

var reasons = []schema.ReasonCode{
	schema.ReasonReplacing, schema.ReasonDependency, schema.ReasonBegin,
	schema.ReasonBackoff, schema.ReasonEvicting, schema.ReasonPaused, schema.ReasonUserDisabled, schema.ReasonQueuePaused, schema.ReasonNeverFits,
	schema.ReasonMaxParallel, schema.ReasonMaxRunningJobs, schema.ReasonQueueLimit, schema.ReasonUserLimit, schema.ReasonHeld,
	schema.ReasonAllowance, schema.ReasonMaintenance, schema.ReasonReserved,
	schema.ReasonNodeFailures, schema.ReasonResources, schema.ReasonPlacement, schema.ReasonPorts, schema.ReasonFragmented, schema.ReasonNoServer, ReasonUnknown,
}

// leaf is a queue that can hold jobs.
type leaf struct {
	scheduler.QueueReading
	queueCounts
	labels labels
}

func (w *writer) writeQueues(c *Cluster) {
	slices.SortFunc(c.Queues, func(a, b scheduler.QueueReading) int { return cmp.Compare(a.Name, b.Name) })
	w.gauge("queue_info", "Always 1. Its labels place the queue in the tree.", func(f *family) {
		for _, q := range c.Queues {
			f.gauge(labels{label("queue", q.Name), label("parent", q.Parent), label("leaf", strconv.FormatBool(q.IsLeaf))}, 1)
		}
	})
	w.gauge("queue_state", "1 for the queue's own state.", func(f *family) {
		for _, q := range c.Queues {
			flagState(f, labels{label("queue", q.Name)}, []schema.QueueState{schema.QueueOpen, schema.QueueClosed, schema.QueuePaused}, q.State)
		}
	})
	var leaves []leaf
	for _, q := range c.Queues {
		if q.IsLeaf {
			leaves = append(leaves, leaf{q, *c.Meter.queue(q.Name), labels{label("queue", q.Name)}})
		}
	}
	w.writeJobs(c, func(add func(*family, *leaf)) func(*family) {
		return func(f *family) {
			for index := range leaves {
				add(f, &leaves[index])
			}
		}
	})
}

func (w *writer) writeJobs(c *Cluster, eachLeaf func(func(*family, *leaf)) func(*family)) {
	w.gauge("jobs", "Live jobs. One is running while a task of it holds room.", eachLeaf(func(f *family, q *leaf) {
		f.gauge(q.labels.with(label("state", schema.JobPending)), float64(q.PendingJobs))
		f.gauge(q.labels.with(label("state", schema.JobRunning)), float64(q.RunningJobs))
	}))
	w.gauge("jobs_waiting", "Jobs that have a waiting task, by the reason.", eachLeaf(func(f *family, q *leaf) {
		for _, reason := range reasons {
			f.gauge(q.labels.with(label("reason", reason)), float64(c.Waiting[Wait{q.Name, reason}]))
		}
	}))
	w.gauge("jobs_idle_gpu", "Running jobs that their queue's idle_gpu block has flagged.", eachLeaf(func(f *family, q *leaf) {
		f.gauge(q.labels, float64(q.IdleJobs))
	}))
	w.counter("jobs_submitted_total", "Jobs that were submitted, or created by an apply.", eachLeaf(func(f *family, q *leaf) {
		f.counter(q.labels, q.submitted)
	}))
	w.counter("jobs_finished_total", "Jobs that have ended for good.", eachLeaf(func(f *family, q *leaf) {
		for index, verdict := range verdicts {
			f.counter(q.labels.with(label("state", verdict)), q.finished[index])
		}
	}))
	w.histogram("job_wait_seconds", "Time from a job's submission until its first task got room.", eachLeaf(func(f *family, q *leaf) {
		f.histogram(q.labels, &waitBounds, q.waits)
	}))
	w.gauge("job_oldest_wait_seconds", "The longest that a pending job has been pending, or 0 if none is.", eachLeaf(func(f *family, q *leaf) {
		f.gauge(q.labels, c.since(q.PendingSince))
	}))
	w.counter("tasks_evicted_total", "Tasks that were asked to give up their room.", eachLeaf(func(f *family, q *leaf) {
		f.counter(q.labels.with(label("cause", "preemption")), q.preempted)
		f.counter(q.labels.with(label("cause", "enforcement")), q.enforced)
	}))
	w.counter("tasks_lost_total", "Tasks whose end no one saw, because their node was lost or restarted.", eachLeaf(func(f *family, q *leaf) {
		f.counter(q.labels, q.lost)
	}))
}
