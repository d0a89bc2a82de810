package table

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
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
	// Spec has no command, and is not validated: that takes a configuration.
	Spec schema.JobSpec
}

// ReadWorkload reads jobs in the order of the file, from the columns that docs/simulate.md lists.
// The filename serves only in errors and warnings.
func ReadWorkload(filename string, r io.Reader) (jobs []Job, warnings []string, err error) {
	table, err := readSheet(filename, r, "name", maxJobs)
	if err != nil {
		return nil, nil, err
	}
	w := &workload{sheet: table, jobs: make([]Job, 0, len(table.rows)), conditions: make(map[string]*schema.Condition)}
	if err := w.classifyColumns(); err != nil {
		return nil, nil, err
	}
	for _, each := range w.rows {
		if err := w.addJob(each); err != nil {
			return nil, nil, err
		}
	}
	for index, moment := range w.timeline.moments {
		w.jobs[index].Submit = schema.Duration(moment.Sub(w.timeline.earliest))
	}
	w.warnOfUnixTimes()
	return w.jobs, w.warnings, nil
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
}

func (w *workload) classifyColumns() error {
	w.readers = make([]cellReader, len(w.header.cells))
	for column, name := range w.header.cells {
		resource := schema.Resource(name)
		switch {
		case name == "":
		case jobColumns[name] != nil:
			w.readers[column] = jobColumns[name]
		case namesDeviceType(resource):
			w.readers[column] = readResource(resource)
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
	w.warnings = append(w.warnings, w.errorAt(w.header, column, "the column is unknown, and is ignored%s", hint).Error())
	return nil
}

func (w *workload) addJob(each row) error {
	job := Job{Spec: schema.NewJobSpec()}
	for column, cell := range each.cells {
		if read := w.readers[column]; read != nil && cell != "" {
			if err := read(w, &job, cell); err != nil {
				return w.errorAt(each, column, "%v", err)
			}
		}
	}
	if w.tasks += max(job.Spec.Replicas, 0); w.tasks > maxTasks {
		return w.errorAt(each, w.column("replicas"), "a workload has at most %d tasks", maxTasks)
	}
	w.jobs = append(w.jobs, job)
	return nil
}

func (w *workload) readSubmit(job *Job, cell string) (err error) {
	index := len(w.jobs)
	line := w.rows[index].line
	if !datePattern.MatchString(cell) {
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

// warnOfUnixTimes catches seconds that count from 1970, after which any mean over time is near 0.
func (w *workload) warnOfUnixTimes() {
	const year2001 = schema.Duration(1e9 * time.Second)
	if len(w.jobs) > 0 && !slices.ContainsFunc(w.jobs, func(job Job) bool { return job.Submit < year2001 }) {
		w.warnings = append(w.warnings, w.errorAt(w.header, w.column("submit"),
			"seconds count from the start, so no job arrives for over 30 years: if these are Unix times, subtract the earliest").Error())
	}
}
