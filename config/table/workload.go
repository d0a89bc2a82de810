package table

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxJobs  = 1_000_000
	maxTasks = 10_000_000
)

// Job is one row of a workload.
type Job struct {
	Name schema.JobName
	// Submit counts from the earliest timestamp, if the file has timestamps.
	Submit schema.Duration
	// Duration is nil for a job that never ends.
	Duration *schema.Duration
	// TaskDurations takes the place of Duration for the first tasks.
	TaskDurations []*schema.Duration
	// CancelAfter, if set, is how long after its arrival the job is cancelled.
	CancelAfter *schema.Duration
	// BeginAfter, if set, is how long after its arrival the job may begin.
	BeginAfter *schema.Duration
	// Declared is a run of a declared job, and Former one that has since been replaced or removed.
	Declared, Former bool
	// Spec has no command, and is not validated: that takes a configuration.
	Spec schema.JobSpec
}

// Workload is a file of jobs.
type Workload struct {
	Jobs []Job
	// Start is the earliest timestamp in the column submit. It is zero if there is none.
	Start Timestamp
}

// ReadWorkload reads jobs in the order of the file, from the columns that docs/formats.md lists.
// The filename serves only in errors and warnings.
func ReadWorkload(filename string, r io.Reader) (_ Workload, warnings []string, err error) {
	table, err := readSheet(filename, r, "name", maxJobs)
	if err != nil {
		return Workload{}, nil, err
	}
	w := &workload{sheet: table, jobs: make([]Job, 0, len(table.rows)), conditions: make(map[string]*schema.Condition), current: make(map[schema.JobName]int)}
	if err := w.classifyColumns(); err != nil {
		return Workload{}, nil, err
	}
	for _, each := range w.rows {
		if err := w.addJob(each); err != nil {
			return Workload{}, nil, err
		}
	}
	for index, moment := range w.timeline.moments {
		w.jobs[index].Submit = schema.Duration(moment.Sub(w.timeline.earliest))
	}
	if err := w.checkSeconds(); err != nil {
		return Workload{}, nil, err
	}
	return Workload{w.jobs, Timestamp{w.timeline.earliest, w.timeline.kind == zonedTime}}, w.warnings, nil
}

type workload struct {
	*sheet
	// readers has one for each column, which is nil if the column is ignored.
	readers  []cellReader
	jobs     []Job
	tasks    int
	warnings []string
	timeline timeline
	// conditions keeps each text of the column require from being parsed twice.
	conditions map[string]*schema.Condition
	// current has the line of each declared job's current run.
	current map[schema.JobName]int
}

func (w *workload) classifyColumns() error {
	w.readers = make([]cellReader, len(w.header.cells))
	for column, name := range w.header.cells {
		switch {
		case name == "":
		case jobColumns[literal(name)] != nil:
			w.readers[column] = jobColumns[literal(name)]
		case namesDeviceType(name):
			w.readers[column] = readResource(schema.Resource(literal(name)))
		default:
			if err := w.ignore(column); err != nil {
				return err
			}
		}
	}
	return nil
}

// ignore warns of an unknown column, unless it might hold times that would else be missing.
func (w *workload) ignore(column int) error {
	for _, needed := range []string{"submit", "duration"} {
		if w.column(needed) < 0 {
			return w.errorAt(w.header, column, "the column is unknown, and there is no column %q: give that name to the column that holds it, or add an empty one", needed)
		}
	}
	hint := ""
	if meant, found := schema.Nearest(w.header.cells[column], maps.Keys(jobColumns)); found && w.column(meant) < 0 {
		hint = fmt.Sprintf("; did you mean %q?", meant)
	}
	w.warn(w.header, column, "the column is unknown, and is ignored"+hint)
	return nil
}

func (w *workload) addJob(each row) error {
	job := Job{Spec: schema.NewJobSpec()}
	for column, cell := range each.cells {
		if read := w.readers[column]; read != nil && cell != "" {
			if err := read(w, &job, literal(cell)); err != nil {
				return w.errorAt(each, column, "%v", err)
			}
		}
	}
	if err := w.followIndexes(each, &job.Spec); err != nil {
		return err
	}
	if job.Spec.Replicas == 1 {
		job.Spec.Replicas = job.Spec.TaskCount()
	}
	if err := w.checkJob(each, &job); err != nil {
		return err
	}
	if w.tasks += max(job.Spec.Replicas, 0); w.tasks > maxTasks {
		return w.errorAt(each, w.column("replicas"), "a workload has at most %d tasks", maxTasks)
	}
	w.jobs = append(w.jobs, job)
	return nil
}

// checkJob refuses a row that is no job, or whose cells do not go together.
func (w *workload) checkJob(each row, job *Job) error {
	isCurrent := job.Declared && !job.Former
	switch name := w.column("name"); {
	case namesSum(each.cells[name]):
		return w.errorAt(each, name, "%q looks like a sum of other rows: remove the row, or rename the job", job.Name)
	case len(job.TaskDurations) > max(job.Spec.Replicas, 0):
		return w.errorAt(each, w.column("task_durations"), "there are %d, and replicas is %d: give at most one for each task", len(job.TaskDurations), job.Spec.Replicas)
	case isCurrent && w.current[job.Name] > 0:
		return w.errorAt(each, w.column("declared"), `row %d is the current run of %.80q too: make one of them "former"`, w.current[job.Name], job.Name)
	case isCurrent:
		w.current[job.Name] = each.line
	}
	return nil
}

func (w *workload) readSubmit(job *Job, cell string) (err error) {
	index := len(w.jobs)
	line := w.rows[index].line
	if !datePattern().MatchString(cell) {
		if job.Submit, err = w.duration(cell); err != nil {
			return fmt.Errorf("%w; or write a timestamp such as 2024-03-31 14:00:00", err)
		}
		return w.timeline.checkKind(offsetTime, line)
	}
	moment, kind, err := parseTimestamp(cell)
	if err != nil {
		return err
	}
	return cmp.Or(w.timeline.checkKind(kind, line), w.timeline.add(index, moment))
}

// A spreadsheet keeps a date as a number of days, which lies between these from 2000 to 2050.
const firstSerialDate, lastSerialDate = 36526, 54789

// checkSeconds catches a column submit whose bare numbers are probably not seconds from the start.
func (w *workload) checkSeconds() error {
	const unixYear2001 = 1e9
	column, first := w.column("submit"), -1
	least, most, fractional := math.Inf(1), 0.0, false
	for index, each := range w.rows {
		if column < 0 || each.cells[column] == "" {
			continue
		}
		if !secondsPattern().MatchString(strings.Replace(each.cells[column], ",", ".", 1)) {
			return nil
		}
		if first < 0 {
			first = index
		}
		seconds := time.Duration(w.jobs[index].Submit).Seconds()
		least, most, fractional = min(least, seconds), max(most, seconds), fractional || seconds != math.Floor(seconds)
	}
	switch {
	case first < 0:
	case least >= unixYear2001:
		w.warn(w.rows[first], column, "seconds count from the start, so no job arrives for over 30 years: if these are Unix times, subtract the earliest")
	case least < firstSerialDate || most > lastSerialDate:
	case fractional:
		return w.errorAt(w.rows[first], column, `%q and the rest may be seconds, or a spreadsheet's numbers for dates: format them as 2024-03-31 14:00:00, or add the unit "s" to one`, w.rows[first].cells[column])
	default:
		w.warn(w.rows[first], column, "these are read as seconds: if they are a spreadsheet's numbers for dates, format them as 2024-03-31")
	}
	return nil
}

func (w *workload) warn(at row, column int, message string) {
	w.warnings = append(w.warnings, w.errorAt(at, column, "%s", message).Error())
}
