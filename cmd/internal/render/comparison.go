package render

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

// Comparison is one workload under two configurations. In JSON it is what simulate --compare --json prints.
type Comparison struct {
	FormatVersion string `json:"format_version"`
	Base          Side   `json:"base"`
	Other         Side   `json:"other"`
	// Queues are the leaves of either side and the queues of rejected jobs, by name.
	Queues []queueComparison `json:"queues"`
}

// Side is the run under one configuration, which is a path.
type Side struct {
	Configuration string `json:"configuration"`
	*simulate.Report
}

type queueComparison struct {
	Name  schema.QueueName `json:"name"`
	Base  queueFigures     `json:"base"`
	Other queueFigures     `json:"other"`
}

type queueFigures struct {
	simulate.Queue
	// Exists is false where the configuration has no such leaf.
	Exists   bool `json:"exists"`
	Pending  int  `json:"pending"`
	Rejected int  `json:"rejected"`
}

// Compare matches the queues of two runs.
func Compare(base, other Side) Comparison {
	comparison := Comparison{FormatVersion: "1.0", Base: base, Other: other}
	before, after := base.figuresByQueue(), other.figuresByQueue()
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		queue := queueComparison{name, before[name], after[name]}
		queue.Base.Name, queue.Other.Name = name, name
		comparison.Queues = append(comparison.Queues, queue)
	}
	return comparison
}

func (s Side) figuresByQueue() map[schema.QueueName]queueFigures {
	byQueue, pending := make(map[schema.QueueName]queueFigures), make(map[schema.QueueName]int)
	for _, job := range s.Pending {
		pending[job.Queue]++
	}
	for _, queue := range s.Queues {
		byQueue[queue.Name] = queueFigures{Queue: queue, Exists: true, Pending: pending[queue.Name]}
	}
	for _, cause := range s.Rejections {
		for name, jobs := range cause.Queues {
			figures := byQueue[name]
			figures.Rejected += jobs
			byQueue[name] = figures
		}
	}
	return byQueue
}

func (s Side) totals() queueFigures {
	sum := queueFigures{Exists: true, Pending: s.Jobs.Pending, Rejected: s.Jobs.Rejected}
	sum.WaitP50, sum.WaitP95, sum.Expired, sum.Evictions = s.WaitP50, s.WaitP95, s.Jobs.Expired, s.Evictions
	for _, queue := range s.Queues {
		sum.Jobs, sum.Started = sum.Jobs+queue.Jobs, sum.Started+queue.Started
		sum.GPUHours, sum.GPUHoursLost = sum.GPUHours+queue.GPUHours, sum.GPUHoursLost+queue.GPUHoursLost
	}
	return sum
}

// figure is a number, and how it and a change of it are written.
type figure struct {
	value float64
	// format is nil where there is no such number.
	format func(float64) string
}

func counted(count int) figure {
	return figure{float64(count), func(value float64) string { return strconv.Itoa(int(value)) }}
}

// inTenths rounds first, so that a change is the difference of the two numbers shown.
func inTenths(value float64, unit string) figure {
	return figure{math.Round(value*10) / 10, func(value float64) string { return fmt.Sprintf("%.1f%s", value, unit) }}
}

func (f figure) String() string {
	if f.format == nil {
		return ""
	}
	return f.format(f.value)
}

// changeTo is "=" for a change that is too small to show.
func (f figure) changeTo(other figure) string {
	if f.format == nil || other.format == nil {
		return ""
	}
	sign, size := "+", other.value-f.value
	if size < 0 {
		sign, size = "-", -size
	}
	if f.format(size) == f.format(0) {
		return "="
	}
	return sign + f.format(size)
}

var figureLabels = []string{"Jobs", "Started", "Pending", "Expired", "Rejected", "Wait p50", "Wait p95", "Evictions", "GPU hours", "Hours lost"}

// figures are in the order of figureLabels. Jobs has the rejected ones too, so that both sides count the same.
func (q queueFigures) figures() []figure {
	var median, tail figure
	if q.Started > 0 {
		median, tail = figure{q.WaitP50, simulatedTime}, figure{q.WaitP95, simulatedTime}
	}
	return []figure{
		counted(q.Jobs + q.Rejected), counted(q.Started), counted(q.Pending), counted(q.Expired), counted(q.Rejected),
		median, tail, counted(q.Evictions), inTenths(q.GPUHours, ""), inTenths(q.GPUHoursLost, ""),
	}
}

// Labels returns what the two sides are called: their paths, if those differ.
func (c Comparison) Labels() (base, other string) {
	if c.Base.Configuration == c.Other.Configuration {
		return "base", "other"
	}
	return c.Base.Configuration, c.Other.Configuration
}

// String returns the totals side by side, and then each queue under both and its change.
func (c Comparison) String() string { return c.totals().String() + "\n" + c.queues().String() }

func (c Comparison) totals() table {
	baseLabel, otherLabel := c.Labels()
	rows := table{{"TOTAL", baseLabel, otherLabel, "CHANGE"}}
	add := func(label string, base, other figure) {
		rows.add(label, base.String(), other.String(), base.changeTo(other))
	}
	add("Simulated", figure{c.Base.EndTime, simulatedTime}, figure{c.Other.EndTime, simulatedTime})
	base, other := c.Base.totals().figures(), c.Other.totals().figures()
	for index, label := range figureLabels {
		add(label, base[index], other[index])
	}
	add("Timed out", counted(c.Base.Jobs.TimedOut), counted(c.Other.Jobs.TimedOut))
	if c.Base.GPUCapacity+c.Other.GPUCapacity > 0 {
		add("GPUs", counted(int(c.Base.GPUCapacity)), counted(int(c.Other.GPUCapacity)))
		add("Allocated", inTenths(100*c.Base.GPUAllocationMean, "%"), inTenths(100*c.Other.GPUAllocationMean, "%"))
	}
	return rows
}

func (c Comparison) queues() table {
	baseLabel, otherLabel := c.Labels()
	header := []string{"QUEUE", "UNDER"}
	for _, label := range figureLabels {
		header = append(header, strings.ToUpper(label))
	}
	rows := table{append(header, "NOTE")}
	for _, queue := range c.Queues {
		name := string(queue.Name)
		before, after, change := []string{name, baseLabel}, []string{name, otherLabel}, []string{name, "(change)"}
		base, other := queue.Base.figures(), queue.Other.figures()
		for index := range figureLabels {
			before, after = append(before, base[index].String()), append(after, other[index].String())
			change = append(change, base[index].changeTo(other[index]))
		}
		rows = append(rows, append(before, queue.Base.note()), append(after, queue.Other.note()), append(change, ""))
	}
	return rows.withoutBlank("NOTE")
}

func (q queueFigures) note() string {
	if !q.Exists {
		return "no such leaf queue"
	}
	return ""
}
