package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// longestPlanList is how many entries of one kind a plan shows before it sums up the rest.
	longestPlanList = 20
	// longestSeries is how many names a sentence lists.
	longestSeries = 4
)

// effect is one kind of impact.
type effect struct {
	word  string
	color console.Color
}

var (
	startEffect     = effect{"start", console.Green}
	evictEffect     = effect{"evict", console.Red}
	distantEffect   = effect{"evict later", console.Yellow}
	stopEffect      = effect{"stop", console.Red}
	strandedEffect  = effect{"stranded", console.Yellow}
	violationEffect = effect{"violation", console.Yellow}
	moveEffect      = effect{"move", console.Yellow}
)

// impactRow is one line under "Impact on jobs".
type impactRow struct {
	effect
	subject, detail string
}

func impactLines(impact api.Impact) []planLine {
	label := jobLabeller(slices.Concat(impact.Starts, impact.Evictions, impact.DistantEvictions, impact.Stops, impact.Stranded))
	rows := slices.Concat(
		jobRows(startEffect, impact.Starts, label, footprint),
		jobRows(evictEffect, impact.Evictions, label, interruption),
		jobRows(distantEffect, impact.DistantEvictions, label, interruption),
		jobRows(stopEffect, impact.Stops, label, interruption),
		jobRows(strandedEffect, impact.Stranded, label, func(job api.JobImpact) string {
			return footprint(job) + ", can never start: " + job.Message
		}),
		firstRows(violationEffect, impact.Violations, func(violation api.Violation) (string, string) {
			return violation.Address, violation.Message
		}),
		firstRows(moveEffect, impact.Moves, func(move api.Move) (string, string) {
			return "queue." + string(move.From), fmt.Sprintf("%s to queue.%s", Count(len(move.Jobs), "job"), move.To)
		}),
	)
	var columns table
	for _, row := range rows {
		columns.add(row.word, row.subject, row.detail)
	}
	var lines []planLine
	for text := range strings.Lines(columns.String()) {
		row := rows[len(lines)]
		lines = append(lines, planLine{mark: row.word, color: row.color, text: strings.TrimSuffix(text[len(row.word):], "\n")})
	}
	if len(impact.UnreadFiles) > 0 {
		lines = append(lines, planLine{mark: "Not read", color: console.Yellow, text: " as a part of the configuration: " + FileNames(impact.UnreadFiles)})
	}
	return lines
}

// jobLabeller adds a job's id to a name that another of the jobs has too. A declared job's new
// run has no id yet, and is told from the old one by what happens to it.
func jobLabeller(jobs []api.JobImpact) func(api.JobImpact) string {
	owner, shared := map[string]schema.JobID{}, map[string]bool{}
	for _, job := range jobs {
		if job.ID != nil {
			owner[job.Job] = cmp.Or(owner[job.Job], *job.ID)
			shared[job.Job] = shared[job.Job] || owner[job.Job] != *job.ID
		}
	}
	return func(job api.JobImpact) string {
		if job.ID != nil && shared[job.Job] {
			return fmt.Sprintf("%s, job %s (%s)", job.Job, job.ID, job.Queue)
		}
		return fmt.Sprintf("%s (%s)", jobName(job), job.Queue)
	}
}

func jobName(job api.JobImpact) string {
	if job.ID != nil && job.Job == job.ID.String() {
		return "job " + job.Job
	}
	return job.Job
}

// JobNames returns the first few names of some jobs, as in "a, b and c".
func JobNames(jobs []api.JobImpact) string {
	names := make([]string, len(jobs))
	for index, job := range jobs {
		names[index] = console.Safe(jobName(job))
	}
	return series(names)
}

// FileNames returns the first of some files, and counts the rest.
func FileNames(files []string) string {
	names := console.Safe(strings.Join(files[:min(len(files), longestPlanList)], ", "))
	if rest := len(files) - longestPlanList; rest > 0 {
		return fmt.Sprintf("%s and %d more", names, rest)
	}
	return names
}

// jobRows shows, of a long list, those that lose the most work.
func jobRows(kind effect, jobs []api.JobImpact, label, detail func(api.JobImpact) string) (rows []impactRow) {
	var rest []api.JobImpact
	if len(jobs) > longestPlanList {
		jobs = slices.Clone(jobs)
		slices.SortStableFunc(jobs, func(a, b api.JobImpact) int { return cmp.Compare(b.GPUHoursLost, a.GPUHoursLost) })
		jobs, rest = jobs[:longestPlanList], jobs[longestPlanList:]
	}
	for _, job := range jobs {
		rows = append(rows, impactRow{kind, label(job), detail(job)})
	}
	if len(rest) > 0 {
		rows = append(rows, impactRow{kind, Count(len(rest), "more job"), jobsByQueue(rest) + "; --json lists all"})
	}
	return rows
}

func firstRows[Entry any](kind effect, entries []Entry, describe func(Entry) (subject, detail string)) (rows []impactRow) {
	for _, entry := range entries[:min(len(entries), longestPlanList)] {
		subject, detail := describe(entry)
		rows = append(rows, impactRow{kind, subject, detail})
	}
	if rest := len(entries) - len(rows); rest > 0 {
		rows = append(rows, impactRow{kind, fmt.Sprintf("%d more", rest), "--json lists all"})
	}
	return rows
}

// jobsByQueue is as in "30 in adhoc and 2 in vision".
func jobsByQueue(jobs []api.JobImpact) string {
	counts := map[schema.QueueName]int{}
	for _, job := range jobs {
		counts[job.Queue]++
	}
	queues := slices.SortedFunc(maps.Keys(counts), func(a, b schema.QueueName) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	var parts []string
	elsewhere := len(jobs)
	for _, queue := range queues[:min(len(queues), longestSeries-1)] {
		parts, elsewhere = append(parts, fmt.Sprintf("%d in %s", counts[queue], queue)), elsewhere-counts[queue]
	}
	if elsewhere > 0 {
		parts = append(parts, fmt.Sprintf("%d elsewhere", elsewhere))
	}
	return series(parts)
}

// footprint is as in "2 tasks, 8 gpu each, on gpu-03 and gpu-04". Devices stand for the whole amount.
func footprint(job api.JobImpact) string {
	scope := " each"
	if job.Total != nil {
		job.Resources, scope = job.Total, " in all"
	}
	devices := maps.Clone(job.Resources)
	delete(devices, schema.CPU)
	delete(devices, schema.Memory)
	each, where := cmp.Or(amount(devices), amount(job.Resources)), ""
	if len(job.Nodes) > 0 {
		where = "on " + series(job.Nodes)
	}
	if job.Tasks == 1 || each == "" {
		return joinSet(" ", cmp.Or(each, Count(job.Tasks, "task")), where)
	}
	return joinSet(", ", Count(job.Tasks, "task"), each+scope, where)
}

// interruption is as in "in 17s, 8 gpu on gpu-04, running 3h12m: ...".
func interruption(job api.JobImpact) string {
	due, state := "", "waiting"
	if job.DueIn > 0 {
		due = "in " + job.DueIn.String()
	}
	if len(job.Nodes) > 0 {
		state = "running " + age(time.Duration(job.RunningFor))
	}
	return joinSet(": ", joinSet(", ", due, footprint(job), state), job.Message)
}

// series is as in "a, b and c", or "a, b, c and 7 more".
func series[Name ~string](names []Name) string {
	switch last := len(names) - 1; {
	case last < 1:
		return joinTexts(names, "")
	case len(names) > longestSeries:
		return fmt.Sprintf("%s and %d more", joinTexts(names[:longestSeries-1], ", "), len(names)-longestSeries+1)
	default:
		return joinTexts(names[:last], ", ") + " and " + string(names[last])
	}
}

// impactSummary is as in "1 job starts, 2 are evicted (25.6 GPU-hours lost).", or empty.
func impactSummary(impact api.Impact) string {
	var clauses []string
	add := func(jobs int, ofOne, ofMany, note string) {
		subject, verb := strconv.Itoa(jobs), ofMany
		if len(clauses) == 0 {
			subject = Count(jobs, "job")
		}
		if jobs == 1 {
			verb = ofOne
		}
		if jobs > 0 {
			clauses = append(clauses, joinSet(" ", subject, verb, note))
		}
	}
	moved := 0
	for _, move := range impact.Moves {
		moved += len(move.Jobs)
	}
	add(len(impact.Starts), "starts", "start", "")
	add(len(impact.Evictions), "is evicted", "are evicted", remarks(impact.Evictions))
	add(len(impact.DistantEvictions), "is evicted if it still runs", "are evicted if they still run", "("+whenDue(impact.DistantEvictions)+")")
	add(len(impact.Stops), "is stopped", "are stopped", remarks(impact.Stops))
	add(len(impact.Stranded), "is stranded", "are stranded", "")
	add(moved, "moves", "move", "")
	if len(impact.Violations) > 0 {
		clauses = append(clauses, Count(len(impact.Violations), "violation")+" left")
	}
	summary := ""
	if len(clauses) > 0 {
		summary = strings.Join(clauses, ", ") + "."
	}
	if impact.LooksAhead != nil {
		return joinSet(" ", summary, fmt.Sprintf("It cannot tell of every eviction or stop beyond the next %s.", *impact.LooksAhead))
	}
	return summary
}

// remarks is as in "(2 of them later, within 10m, 25.6 GPU-hours lost)", or empty.
func remarks(jobs []api.JobImpact) string {
	if text := joinSet(", ", whenDue(jobs), lostWork(jobs)); text != "" {
		return "(" + text + ")"
	}
	return ""
}

func whenDue(jobs []api.JobImpact) string {
	later, last := 0, schema.Duration(0)
	for _, job := range jobs {
		if job.DueIn > 0 {
			later, last = later+1, max(last, job.DueIn)
		}
	}
	switch {
	case later == 0:
		return ""
	case len(jobs) == 1:
		return "in " + last.String()
	case later == len(jobs):
		return "within " + last.String()
	default:
		return fmt.Sprintf("%d of them later, within %s", later, last)
	}
}

func lostWork(jobs []api.JobImpact) string {
	hours, hasGPUs := 0.0, false
	for _, job := range jobs {
		hours, hasGPUs = hours+job.GPUHoursLost, hasGPUs || job.Resources[schema.GPU] > 0 && len(job.Nodes) > 0
	}
	switch {
	case hours >= 0.1:
		return fmt.Sprintf("%.1f GPU-hours lost", hours)
	case hasGPUs:
		return "under 0.1 GPU-hours lost"
	default:
		return ""
	}
}
