package view

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/metrics"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/replay"
	"github.com/clusterctl/clusterctl/schema"
)

// Workload returns the live jobs, or all, for a simulation. It always has the declared jobs: a
// simulation would run one that is left out for ever.
func (m Model) Workload(ctx context.Context, all bool) (api.Workload, error) {
	var window replay.Window
	var ids []schema.JobID
	var archive store.Archive
	s := &scan{model: m}
	s.visit(ctx, func(r *Reader) {
		window.End = r.Now
		if all {
			window.Start = r.Now.Add(-time.Duration(r.Jobs.KeepFinished()))
		}
		ids = r.Jobs.IDs(all)
		for _, job := range r.Jobs.CurrentRuns() {
			ids = append(ids, job.ID)
		}
	})
	slices.Sort(ids)
	workload := api.Workload{At: window.End, Jobs: make([]api.WorkloadJob, 0, len(ids))}
	scanEach(ctx, s, slices.Compact(ids), func(r *Reader, id schema.JobID) {
		switch job := r.Jobs.Get(id); {
		case job == nil: // It has expired or been archived since the first visit.
		case !job.Finished() || all && job.EndedAt.After(window.Start):
			workload.Jobs = append(workload.Jobs, window.Job(job, r.isFormer(job)))
		case r.Jobs.IsCurrentRun(job):
			workload.Jobs = append(workload.Jobs, replay.Bygone(job))
		}
	})
	s.visit(ctx, func(r *Reader) { archive = r.Jobs.Archive() })
	if s.err != nil || !all {
		return workload, s.err
	}
	err := m.Archived(ctx, archive, store.Search{EndedAfter: window.Start}, func(job *schema.Job) bool {
		if job.EndedAt.After(window.Start) && !job.SubmittedAt.After(window.End) {
			workload.Jobs = append(workload.Jobs, window.Job(job, job.Declared))
		}
		return true
	})
	slices.SortStableFunc(workload.Jobs, func(a, b api.WorkloadJob) int { return cmp.Compare(a.ID, b.ID) })
	workload.Jobs = slices.CompactFunc(workload.Jobs, func(a, b api.WorkloadJob) bool { return a.ID == b.ID })
	return workload, err
}

// JobWorkload returns the whole of the job with that id or name, for a simulation.
func (m Model) JobWorkload(ctx context.Context, caller auth.Caller, reference string) (api.Workload, error) {
	return readJob(ctx, m, caller, reference, func(r *Reader, job *schema.Job) (api.Workload, error) {
		return api.Workload{At: r.Now, Jobs: []api.WorkloadJob{replay.Window{End: r.Now}.Job(job, r.isFormer(job))}}, nil
	})
}

// isFormer reports whether a job is a run of a declared job that has been replaced or removed.
func (r *Reader) isFormer(job *schema.Job) bool { return job.Declared && !r.Jobs.IsCurrentRun(job) }

// Metrics copies what a scrape shows, but for the reasons of the waiting jobs.
func (r *Reader) Metrics() *metrics.Cluster {
	cluster := &metrics.Cluster{
		Reading: r.Scheduler.Read(), At: r.Now, Version: r.Live.Number, AppliedAt: r.Live.AppliedAt,
		Sync: r.gitSync(), Meter: r.Meter.Clone(), DriftedJobs: r.driftedJobs(), TotalLimits: r.totalLimits(),
	}
	if cluster.Sync != nil && cluster.Sync.HeardAt.IsZero() {
		cluster.Sync.HeardAt = r.Meter.Since
	}
	cluster.Usage = All(cluster.Nodes, func(reading scheduler.NodeReading) metrics.Usage { return r.Nodes.Get(reading.Machine.Node.Name).Usage })
	return cluster
}

// totalLimits looks at the queues only if one has such a limit, since that takes a look at each job.
func (r *Reader) totalLimits() map[schema.QueueName]schema.Amount {
	limits := map[schema.QueueName]schema.Amount{}
	for _, declared := range r.Live.Spec.Queues {
		if !declared.TotalLimit.IsZero() {
			for _, queue := range r.Scheduler.Queues() {
				limits[queue.Name] = queue.TotalLimit
			}
			break
		}
	}
	return limits
}

// CountReasons counts waiting jobs by queue and reason. Once the time limit has passed, reasons are unknown.
func (m Model) CountReasons(ctx context.Context, cohorts []*scheduler.Cohort, limit time.Duration) (map[metrics.Wait]int, error) {
	counts, s, deadline := map[metrics.Wait]int{}, &scan{model: m}, time.Now().Add(limit)
	scanEach(ctx, s, cohorts, func(r *Reader, cohort *scheduler.Cohort) {
		reason, count := metrics.ReasonUnknown, len(cohort.Jobs)
		if time.Now().Before(deadline) {
			reason, count = s.explain(r).CohortReason(cohort)
		}
		counts[metrics.Wait{Queue: cohort.Queue, Reason: reason}] += count
	})
	return counts, s.err
}
