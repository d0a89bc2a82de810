package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// A workload always has the first columns, then its device types, then those of the others that a job needs.
var (
	workloadColumns     = []string{"name", "submit", "duration", "queue", "user", "priority", "replicas", "gang", "cpu", "memory", "gpu"}
	rareWorkloadColumns = []string{
		"indexes", "paused", "max_parallel", "gpu_indexes", "gpu_types", "gpu_memory", "gpu_link", "pool", "require", "placement", "tags", "ports", "time_limit", "max_wait",
		"grace", "on_evict", "on_time_limit", "depends_on", "after_any", "after_failure", "after_task", "begin",
		"cancel_after", "declared", "nodes", "launcher", "constraints", "roles", "task_durations",
	}
)

// WorkloadCSV returns jobs as simulate reads them, and warns of what is only an estimate there.
func WorkloadCSV(workload api.Workload) (content string, warnings []string) {
	var sheet csvSheet
	var estimated, unknown []string
	typical, readable := typicalDurations(workload.Jobs), make(map[string]bool)
	names := rowNames(workload.Jobs)
	for index, job := range workload.Jobs {
		cells, name := requestCells(&job.Spec, readable), names[schema.JobRef(job.ID.String())]
		addOrderCells(cells, &job, names)
		addTimeCells(cells, &job)
		cells["name"] = csvName(name)
		place := fmt.Sprintf("%s in row %d", name, index+2) // Names repeat, and the header is row 1.
		if job.Declared {
			cells["declared"] = map[bool]string{false: "current", true: "former"}[job.Former]
		}
		if job.State == schema.JobExpired && len(job.Durations) == 0 {
			cells["duration"] = csvDuration(cmp.Or(typical[job.Spec.Queue], typical[""]))
			unknown = append(unknown, place)
		} else if job.Estimated {
			estimated = append(estimated, place)
		}
		sheet.add(cells, job.Spec.Resources)
	}
	return sheet.csv(workloadColumns, rareWorkloadColumns), slices.Concat(
		caveat("job", estimated, "timed out, restarted or lost work, so the duration is an estimate"),
		caveat("job", unknown, "expired without running, so the duration is the median of the others, if any has one"))
}

// WorkloadFooter says how to end a replay at the moment of the export. It is empty if no job is live.
func WorkloadFooter(workload api.Workload) string {
	live, start := 0, workload.At
	for _, job := range workload.Jobs {
		if !job.State.Finished() {
			live++
		}
		if !job.SubmittedAt.IsZero() && job.SubmittedAt.Before(start) {
			start = job.SubmittedAt
		}
	}
	if live == 0 {
		return ""
	}
	span := schema.Duration(workload.At.Sub(start).Truncate(time.Second) + time.Second)
	return fmt.Sprintf("%s not ended, and will not end in a replay. `simulate --until %s` stops it at the present.",
		Count(live, "job")+map[bool]string{false: " have", true: " has"}[live == 1], span)
}

func addTimeCells(cells csvCells, job *api.WorkloadJob) {
	if !job.SubmittedAt.IsZero() {
		cells["submit"] = job.SubmittedAt.UTC().Format("2006-01-02T15:04:05.000Z07:00")
	}
	cells["cancel_after"] = csvDuration(job.CancelAfter)
	if !slices.ContainsFunc(job.Durations, func(duration *schema.Duration) bool { return duration != nil }) {
		return
	}
	if len(job.Durations) == job.Spec.Replicas && !slices.Contains(job.Durations, nil) {
		compare := func(a, b *schema.Duration) int { return cmp.Compare(*a, *b) }
		shortest, longest := slices.MinFunc(job.Durations, compare), slices.MaxFunc(job.Durations, compare)
		cells["duration"] = csvDuration(longest)
		if csvDuration(shortest) == cells["duration"] || job.Spec.Gang && time.Duration(*longest-*shortest) < time.Second {
			return
		}
	}
	words := make([]string, len(job.Durations))
	for task, duration := range job.Durations {
		words[task] = cmp.Or(csvDuration(duration), "never")
	}
	cells["task_durations"] = strings.Join(words, " ")
}

// csvDuration writes a measured time in seconds, which a spreadsheet can sort and sum. It keeps
// two decimals: with three, "1.024" could be thousands.
func csvDuration(duration *schema.Duration) string {
	if duration == nil {
		return ""
	}
	const hundredth = 10 * time.Millisecond
	return strconv.FormatFloat(float64(time.Duration(*duration).Round(hundredth)/hundredth)/100, 'f', -1, 64)
}

// typicalDurations returns the median duration of the tasks of each queue, and of all under "".
func typicalDurations(jobs []api.WorkloadJob) map[schema.QueueName]*schema.Duration {
	known := make(map[schema.QueueName][]schema.Duration)
	for _, job := range jobs {
		for _, duration := range job.Durations {
			if duration != nil && *duration > 0 {
				known[job.Spec.Queue], known[""] = append(known[job.Spec.Queue], *duration), append(known[""], *duration)
			}
		}
	}
	medians := make(map[schema.QueueName]*schema.Duration)
	for queue, durations := range known {
		slices.Sort(durations)
		medians[queue] = &durations[len(durations)/2]
	}
	return medians
}

// requestCells leaves out the defaults of the rare columns.
func requestCells(spec *schema.JobSpec, readable map[string]bool) csvCells {
	cells := csvCells{
		"queue": csvText(spec.Queue), "user": csvText(spec.User), "priority": strconv.Itoa(spec.Priority),
		"replicas": strconv.Itoa(spec.Replicas), "gang": strconv.FormatBool(spec.Gang), "pool": csvText(spec.Pool),
		"placement": csvText(joinTexts(spec.Placements, " ")), "tags": csvText(joinTexts(spec.Tags, " ")), "ports": csvText(portWords(spec.Ports)),
		"gpu_indexes": strings.Trim(fmt.Sprint(spec.GPUIndexes), "[]"),
	}
	// With commas, a spreadsheet would take "1,200" for one number.
	cells["indexes"] = strings.ReplaceAll(spec.Indexes.String(), ",", " ")
	if spec.Paused {
		cells["paused"] = "true"
	}
	if spec.MaxParallel > 0 {
		cells["max_parallel"] = strconv.Itoa(spec.MaxParallel)
	}
	if spec.Nodes > 0 {
		cells["nodes"] = strconv.Itoa(spec.Nodes)
	}
	cells["gpu_types"] = csvText(joinTexts(spec.GPUTypes, " "))
	if spec.GPUMemory > 0 {
		cells["gpu_memory"] = schema.Memory.Format(spec.GPUMemory)
	}
	if spec.Launcher {
		cells["launcher"] = "true"
	}
	if len(spec.Roles) > 0 {
		cells["roles"] = csvJSON(spec.Roles)
	}
	if spec.GPULink != schema.AnyLink {
		cells["gpu_link"] = csvText(spec.GPULink)
	}
	if spec.OnEvict != schema.Requeue {
		cells["on_evict"] = csvText(spec.OnEvict)
	}
	if spec.OnTimeLimit != "" {
		cells["on_time_limit"] = csvText(spec.OnTimeLimit)
	}
	if spec.TimeLimit > 0 {
		cells["time_limit"] = spec.TimeLimit.String()
	}
	for column, duration := range map[string]*schema.Duration{"max_wait": spec.MaxWait, "grace": spec.Grace} {
		if duration != nil {
			cells[column] = duration.String()
		}
	}
	addConstraintCells(cells, spec.Constraints, readable)
	return cells
}

func portWords(ports map[schema.PortName]schema.PortRequest) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		word, port := string(name), ports[name]
		if port.Number != 0 {
			word += fmt.Sprint("=", port.Number)
		}
		if port.Count > 1 || strings.Trim(string(name), "0123456789") == "" { // Digits alone would pass for a number.
			word += fmt.Sprint(":", max(port.Count, 1))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// addConstraintCells writes those that only require as one condition, and the others as JSON.
// readable remembers whether a condition's text reads back as itself, as one at the limits may not.
func addConstraintCells(cells csvCells, constraints []schema.Placement, readable map[string]bool) {
	required, others := schema.Condition{Operator: schema.And}, []schema.Placement(nil)
	for _, rule := range constraints {
		if rule.Require != nil && rule.Prefer == nil && rule.Same == "" && len(rule.Affinity)+len(rule.AntiAffinity)+len(rule.Cardinality) == 0 {
			required.Terms = append(required.Terms, *rule.Require)
		} else {
			others = append(others, rule)
		}
	}
	if len(required.Terms) > 0 {
		text := required.Canonical().String()
		if _, known := readable[text]; !known {
			again, err := config.ParseCondition(text)
			readable[text] = err == nil && again.String() == text
		}
		if readable[text] {
			cells["require"] = csvText(text)
		} else {
			others = constraints
		}
	}
	if len(others) > 0 {
		cells["constraints"] = csvJSON(others)
	}
}
