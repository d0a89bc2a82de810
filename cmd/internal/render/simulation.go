package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

// Simulation returns a run's totals, each queue's figures, and why jobs still wait.
func Simulation(report *simulate.Report) string {
	queues := table{{"QUEUE", "JOBS", "STARTED", "WAIT P50", "WAIT P95", "WAIT MAX", "EVICTIONS", "GPU HOURS"}}
	var used, lost float64
	for _, queue := range report.Queues {
		waits := make([]string, 3)
		if queue.Started > 0 {
			waits = []string{simulatedTime(queue.WaitP50), simulatedTime(queue.WaitP95), simulatedTime(queue.WaitMax)}
		}
		queues.add(string(queue.Name), strconv.Itoa(queue.Jobs), strconv.Itoa(queue.Started), waits[0], waits[1], waits[2],
			strconv.Itoa(queue.Evictions), fmt.Sprintf("%.1f", queue.GPUHours))
		used, lost = used+queue.GPUHours, lost+queue.GPUHoursLost
	}
	var totals table
	span := simulatedTime(report.EndTime)
	if !report.Start.IsZero() {
		span += " from " + report.Start.Format(time.RFC3339)
	}
	totals.field("Simulated", span)
	totals.field("Jobs", simulatedJobs(report.Jobs))
	totals.field("Evicted", Count(report.Evictions, "task"))
	if report.GPUCapacity > 0 {
		totals.field("GPUs", fmt.Sprintf("%.0f, of which %.1f%% were allocated on average and %.1f%% at the end",
			report.GPUCapacity, 100*report.GPUAllocationMean, 100*report.GPUAllocation))
		totals.field("GPU hours", fmt.Sprintf("%.1f, of which %.1f were lost to evictions", used, lost))
	}
	return totals.String() + "\n" + queues.String() + stillWaiting(report.Pending)
}

func simulatedJobs(jobs simulate.JobCounts) string {
	if jobs.Submitted == 0 {
		return "none"
	}
	counts := map[string]int{
		"finished": jobs.Finished - jobs.TimedOut - jobs.Failed - jobs.Cancelled, "timed out": jobs.TimedOut, "failed": jobs.Failed,
		"cancelled": jobs.Cancelled, "running": jobs.Running, "pending": jobs.Pending, "rejected": jobs.Rejected, "expired": jobs.Expired,
	}
	return fmt.Sprintf("%d submitted: %s", jobs.Submitted, tally(counts, "finished", "timed out", "failed", "cancelled", "running", "pending", "rejected", "expired"))
}

func simulatedTime(seconds float64) string {
	const year = 365 * 24 * 3600
	switch {
	case seconds > 100*year:
		return fmt.Sprintf("%.0f years", seconds/year)
	case seconds < 60:
		return fmt.Sprintf("%.3gs", seconds)
	default:
		return age(time.Duration(seconds * float64(time.Second)))
	}
}

// mostWaitingRows is how many jobs are listed one by one, and how many groups of them otherwise.
const mostWaitingRows = 20

func stillWaiting(pending []simulate.Pending) string {
	if len(pending) == 0 {
		return ""
	}
	if len(pending) > mostWaitingRows {
		return "\n" + waitingGroups(pending)
	}
	rows := table{{"WAITING", "QUEUE", "REASON", "MESSAGE"}}
	for _, job := range pending {
		rows.add(job.Job, string(job.Queue), string(job.Reason), job.Message)
	}
	return "\n" + rows.String()
}

// waitingGroups counts the jobs of each queue and reason, and shows the first of each.
func waitingGroups(pending []simulate.Pending) string {
	type group struct {
		queue  schema.QueueName
		reason schema.ReasonCode
	}
	var firsts []simulate.Pending
	sizes := make(map[group]int)
	size := func(job simulate.Pending) int { return sizes[group{job.Queue, job.Reason}] }
	for _, job := range pending {
		if sizes[group{job.Queue, job.Reason}]++; size(job) == 1 {
			firsts = append(firsts, job)
		}
	}
	slices.SortStableFunc(firsts, func(a, b simulate.Pending) int { return cmp.Compare(size(b), size(a)) })
	rows, rest := table{{"WAITING", "QUEUE", "REASON", "FOR EXAMPLE"}}, len(pending)
	for _, job := range firsts[:min(len(firsts), mostWaitingRows)] {
		rows.add(Count(size(job), "job"), string(job.Queue), string(job.Reason), job.Job+": "+job.Message)
		rest -= size(job)
	}
	if rest > 0 {
		return rows.String() + fmt.Sprintf("and %d more, which --json lists\n", rest)
	}
	return rows.String()
}
