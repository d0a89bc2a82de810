package simulate

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// Report is the outcome of a run. Times are in seconds.
type Report struct {
	FormatVersion string    `json:"format_version"`
	EndTime       float64   `json:"end_time"`
	Jobs          JobCounts `json:"jobs"`
	// Start is the date of time 0, or zero if the run has none.
	Start time.Time `json:"start,omitzero"`
	// MissedWindows are the addresses of the maintenance and reservation blocks that lie outside the run.
	MissedWindows []string `json:"missed_windows,omitempty"`
	// WaitP50 and WaitP95 are as for a Queue, over all of them.
	WaitP50 float64 `json:"wait_p50"`
	WaitP95 float64 `json:"wait_p95"`
	// Evictions counts tasks.
	Evictions int `json:"evictions"`
	// GPUCapacity is how many GPUs the nodes that take work offer. GPUAllocation is the part of
	// it that is allocated at the end, and GPUAllocationMean its mean over time.
	GPUCapacity       float64 `json:"gpu_capacity"`
	GPUAllocation     float64 `json:"gpu_allocation"`
	GPUAllocationMean float64 `json:"gpu_allocation_mean"`
	// Queues are the leaves, by name.
	Queues []Queue `json:"queues"`
	// Pending are the live jobs that have no task on a node at the end, in the order of arrival.
	Pending []Pending `json:"pending"`
	// Rejections has the commonest cause first.
	Rejections []Rejection `json:"rejections"`
	// UnusedNodes take no work for a reason other than a drain, by name.
	UnusedNodes []UnusedNode `json:"unused_nodes"`
}

// JobCounts counts the jobs that have arrived. Submitted is the sum of the next five.
type JobCounts struct {
	Submitted int `json:"submitted"`
	Finished  int `json:"finished"`
	Running   int `json:"running"`
	Pending   int `json:"pending"`
	Rejected  int `json:"rejected"`
	Expired   int `json:"expired"`
	// TimedOut, Failed and Cancelled are among the finished. A job fails only by on_evict = "fail".
	TimedOut  int `json:"timed_out"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
}

// Queue is what the jobs of one queue had.
type Queue struct {
	Name schema.QueueName `json:"name"`
	// Jobs counts those that were not rejected.
	Jobs    int `json:"jobs"`
	Started int `json:"started"`
	Expired int `json:"expired"`
	// A wait runs from a job's arrival to its first start. One that never started has none.
	WaitP50   float64 `json:"wait_p50"`
	WaitP95   float64 `json:"wait_p95"`
	WaitMax   float64 `json:"wait_max"`
	Evictions int     `json:"evictions"`
	// GPUHoursLost is the part of GPUHours that evicted tasks had used.
	GPUHours     float64 `json:"gpu_hours"`
	GPUHoursLost float64 `json:"gpu_hours_lost"`
}

// Pending is a job that still waits.
type Pending struct {
	Job     string            `json:"job"`
	ID      schema.JobID      `json:"id"`
	Queue   schema.QueueName  `json:"queue"`
	Reason  schema.ReasonCode `json:"reason"`
	Message string            `json:"message"`
}

// Rejection counts the jobs that were rejected for one cause.
type Rejection struct {
	Message  string `json:"message"`
	Jobs     int    `json:"jobs"`
	FirstJob string `json:"first_job"`
	// Queues counts those of them that were meant for each queue, which need not exist.
	Queues map[schema.QueueName]int `json:"queues"`
}

// UnusedNode says why a node takes no work.
type UnusedNode struct {
	Node    schema.NodeName `json:"node"`
	Message string          `json:"message"`
}

func (s *simulation) report(end time.Time) *Report {
	report := &Report{
		FormatVersion: "1.0", EndTime: secondsBetween(s.origin, end), Jobs: s.ledger.jobs,
		Pending: s.pending(), Rejections: s.ledger.rejections, MissedWindows: s.missedWindows(end),
	}
	if !s.Start.IsZero() {
		report.Start = s.origin
	}
	report.Jobs.Pending, report.Jobs.Running = len(report.Pending), len(s.jobs)-len(report.Pending)
	slices.SortStableFunc(report.Rejections, func(a, b Rejection) int { return cmp.Compare(b.Jobs, a.Jobs) })
	var allocated, used, capacity float64
	var waits []float64
	for _, name := range s.Spec.Leaves() {
		queue := s.ledger.queues[name]
		report.Queues = append(report.Queues, queue.close(name, end))
		report.Evictions += queue.evictions
		allocated, used = allocated+float64(queue.gpus), used+queue.used
		waits = append(waits, queue.waits...)
	}
	slices.Sort(waits)
	report.WaitP50, report.WaitP95 = percentile(waits, 50), percentile(waits, 95)
	if capacity, report.UnusedNodes = s.surveyNodes(); capacity == 0 {
		return report
	}
	report.GPUCapacity, report.GPUAllocation = capacity/float64(schema.Whole), allocated/capacity
	if report.GPUAllocationMean = report.GPUAllocation; report.EndTime > 0 {
		report.GPUAllocationMean = used / (capacity * report.EndTime)
	}
	return report
}

func (s *simulation) pending() []Pending {
	pending, explainer := []Pending{}, s.scheduler.Explainer(s.now)
	for _, job := range s.scheduler.Jobs() {
		if job.State() == schema.JobPending {
			reason, _ := explainer.Reason(job.ID)
			pending = append(pending, Pending{Job: job.Label(), ID: job.ID, Queue: job.Spec.Queue, Reason: reason.Code, Message: reason.Message})
		}
	}
	return pending
}

func (s *simulation) surveyNodes() (gpuQuantity float64, unused []UnusedNode) {
	unused = []UnusedNode{}
	for _, node := range s.scheduler.Nodes() {
		if node.Message != "" {
			unused = append(unused, UnusedNode{node.Node.Name, node.Message})
		} else if node.State == schema.NodeReady {
			gpuQuantity += float64(node.Offered[schema.GPU])
		}
	}
	return gpuQuantity, unused
}
