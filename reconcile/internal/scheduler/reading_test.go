package scheduler_test

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// expectReading compares a reading with what the scheduler says of each job, node and queue alone.
func (w *world) expectReading() {
	if w.HasWork(w.now) {
		w.t.Fatal("a settled scheduler says that it has work")
	}
	reading := w.Read()
	w.expectCohorts(reading.Cohorts)
	w.expectNodeReadings(reading)
	w.expectShareReadings(reading)
}

func (w *world) expectCohorts(cohorts []*scheduler.Cohort) {
	explainer, want, got := w.Explainer(w.now), map[schema.JobID]schema.ReasonCode{}, map[schema.JobID]schema.ReasonCode{}
	for _, job := range w.Jobs() {
		_, hasQueue := w.Spec().EffectiveQueues()[job.Spec.Queue]
		if reason, waits := explainer.Reason(job.ID); waits && hasQueue {
			want[job.ID] = reason.Code
		}
	}
	for _, cohort := range cohorts {
		code, jobs := explainer.CohortReason(cohort)
		for _, id := range cohort.Jobs[:jobs] {
			got[id] = code
		}
	}
	if !maps.Equal(got, want) {
		w.t.Fatalf("the cohorts have the reasons %v, and their jobs %v", got, want)
	}
}

func (w *world) expectNodeReadings(reading scheduler.Reading) {
	reserved := map[schema.NodeName]schema.Quantity{}
	for _, job := range w.Jobs() {
		for _, allocation := range job.Reserved {
			reserved[allocation.Node] += allocation.Resources[schema.GPU]
		}
	}
	for _, node := range reading.Nodes {
		status, _ := w.Node(node.Machine.Node.Name)
		if !maps.Equal(reading.Resources.Amount(reading.Resources.Untyped(node.Allocated), 0), status.Allocated) || node.Waiting[vector.GPU] != reserved[status.Node.Name] {
			w.t.Fatalf("node %s reads as %+v", status.Node.Name, node.Balance)
		}
		for axis, offered := range node.Machine.Offered {
			free := max(offered-node.Allocated[axis], 0)
			if !node.TakesWork {
				free = 0
			}
			if node.Held[axis]+node.Available[axis] != free || node.Held[axis] != min(node.Waiting[axis], free) {
				w.t.Fatalf("node %s offers %v, and reads as %+v", status.Node.Name, node.Machine.Offered, node.Balance)
			}
		}
	}
}

func (w *world) expectShareReadings(reading scheduler.Reading) {
	queues := w.Queues()
	for _, partition := range reading.Partitions {
		for _, share := range partition.Shares {
			queue := queues[slices.IndexFunc(queues, func(queue scheduler.QueueStatus) bool { return queue.Name == share.Queue })]
			want := queue.Shared
			if partition.Name != "" {
				want = queue.Partitions[partition.Name]
			}
			amount := reading.Resources.Amount
			if !maps.Equal(amount(share.Allocated, 0), want.Used) || !maps.Equal(amount(share.Waiting, 0), want.Pending) ||
				share.Held[vector.GPU] > partition.Held[vector.GPU] || share.Held[vector.CPU] > share.Waiting[vector.CPU] {
				w.t.Fatalf("queue %s has %+v, and reads as %+v", share.Queue, want, share)
			}
		}
	}
}
