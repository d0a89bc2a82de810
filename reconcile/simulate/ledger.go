package simulate

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// ledger gathers the figures of a report as the run goes on.
type ledger struct {
	jobs   JobCounts
	queues map[schema.QueueName]*account
	// rejections are in the order of their first jobs, and causes finds them by message.
	rejections []Rejection
	causes     map[string]int
}

func newLedger(spec *schema.Spec, origin time.Time) *ledger {
	l := &ledger{queues: make(map[schema.QueueName]*account), rejections: []Rejection{}, causes: make(map[string]int)}
	for _, name := range spec.Leaves() {
		l.queues[name] = &account{since: origin}
	}
	return l
}

func (l *ledger) reject(label string, queue schema.QueueName, message string) {
	if _, known := l.causes[message]; !known {
		l.causes[message] = len(l.rejections)
		l.rejections = append(l.rejections, Rejection{Message: message, FirstJob: label, Queues: make(map[schema.QueueName]int)})
	}
	cause := &l.rejections[l.causes[message]]
	if cause.Jobs++; queue != "" {
		cause.Queues[queue]++
	}
	l.jobs.Rejected++
}

// account is what the jobs of one leaf queue have had.
type account struct {
	jobs, expired, evictions int
	// waits has the seconds from each job's arrival to its first start.
	waits []float64
	gpus  schema.Quantity
	// used and lost are quantities of GPU times seconds, which keeps usual sums exact.
	// used counts up to since.
	used, lost float64
	since      time.Time
}

func (a *account) allocate(now time.Time, change schema.Quantity) {
	a.used += float64(a.gpus) * secondsBetween(a.since, now)
	a.gpus, a.since = a.gpus+change, now
}

func (a *account) evict(gpus schema.Quantity, ranSeconds float64) {
	a.evictions++
	a.lost += float64(gpus) * ranSeconds
}

// close counts the GPUs up to the end of the run, and returns the queue's figures.
func (a *account) close(name schema.QueueName, end time.Time) Queue {
	const gpuHour = 3600 * float64(schema.Whole)
	a.allocate(end, 0)
	slices.Sort(a.waits)
	return Queue{
		Name: name, Jobs: a.jobs, Started: len(a.waits), Expired: a.expired, Evictions: a.evictions,
		WaitP50: percentile(a.waits, 50), WaitP95: percentile(a.waits, 95), WaitMax: percentile(a.waits, 100),
		GPUHours: a.used / gpuHour, GPUHoursLost: a.lost / gpuHour,
	}
}

// percentile returns the least value that so many percent do not exceed, or 0 if there is none.
func percentile(sorted []float64, percent int) float64 {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)*percent+99)/100-1]
}
