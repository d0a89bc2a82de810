//go:build linux && cgo

package chaos

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// longRun is so many faults that every path must have been taken.
const longRun = 100

func (f *flow) auditJobs(out io.Writer) {
	stored, err := f.operator.AllJobs(f.t.Context())
	check(f.t, err)
	stored = slices.DeleteFunc(stored, func(job api.Job) bool { return job.Declared })
	acknowledged := map[schema.JobName]*job{}
	for position, j := range f.jobs {
		acknowledged[jobName(position)] = j
	}
	present, right := 0, 0
	for _, found := range stored {
		j := acknowledged[found.Name]
		if j == nil || j.id != found.ID {
			f.t.Errorf("job %d is stored as %s, and was not acknowledged as that", found.ID, found.Name)
			continue
		}
		present++
		if found.State != j.verdict {
			f.t.Errorf("job %d is %s and not %s: %s", found.ID, found.State, j.verdict, found.Message)
			continue
		}
		right++
	}
	if present != len(f.jobs) {
		f.t.Errorf("%d acknowledged jobs are gone", len(f.jobs)-present)
	}
	fmt.Fprintf(out, "Jobs: %d acknowledged, %d of them stored, %d ended as they must, %d stored twice\n", len(f.jobs), present, right, len(stored)-present)
}

func (f *flow) auditApplies(out io.Writer) {
	history, err := f.operator.History(f.t.Context())
	check(f.t, err)
	present := 0
	for _, applied := range history {
		acknowledged := f.versions[applied.Message]
		stored, err := f.operator.Spec(f.t.Context(), applied.Version)
		check(f.t, err)
		if acknowledged.number == applied.Version && reflect.DeepEqual(stored, acknowledged.spec) {
			present++
		}
	}
	if present != len(f.versions) || present != len(history) {
		f.t.Errorf("%d versions are as they were acknowledged; the history is %v", present, history)
	}
	fmt.Fprintf(out, "Applies: %d acknowledged, %d of them stored, %d stored twice\n", len(f.versions), present, len(history)-present)
}

// auditUsage compares each job's charges with the times of all the attempts that etcd has had.
func (f *flow) auditUsage(out io.Writer, w *witness) {
	usage, err := f.operator.Usage(f.t.Context(), api.UsageQuery{By: []api.UsageKey{api.ByJob}})
	check(f.t, err)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	gpuMicroseconds := map[schema.JobID]int64{}
	for spell, charge := range w.gpuMicroseconds {
		gpuMicroseconds[spell.attempt.Job] += charge
	}
	exact := 0
	for _, row := range usage.Rows {
		if want := float64(gpuMicroseconds[row.Job]) / 1e6; row.Seconds[schema.GPU] != want {
			f.t.Errorf("job %d is charged %v GPU-seconds, and its attempts ran for %v", row.Job, row.Seconds[schema.GPU], want)
			continue
		}
		exact++
		delete(gpuMicroseconds, row.Job)
	}
	for job, charge := range gpuMicroseconds {
		if charge > 0 {
			f.t.Errorf("job %d is not charged the %d GPU-microseconds of its attempts", job, charge)
		}
	}
	fmt.Fprintf(out, "Usage: %d jobs charged, %d of them exactly\n", len(usage.Rows), exact)
}

// auditRecords compares what the tasks say of themselves with what etcd has said of them.
func auditRecords(out io.Writer, w *witness, records map[recordKind][]record) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, clash := range records[clashed] {
		w.t.Errorf("attempt %s got %s while another task held it", clash.attempt, clash.place)
	}
	if len(records[held]) < 2*len(records[ended]) {
		w.t.Errorf("%d attempts ran to their end, each with a GPU and a port, but only %d were held", len(records[ended]), len(records[held]))
	}
	fmt.Fprintf(out, "GPUs and ports: %d held, %d held twice\n", len(records[held]), len(records[clashed]))

	repeated, late := auditStarts(w, records[started])
	auditEnds(w, records[ended])
	leased := slices.DeleteFunc(signsOfLife(records), func(sign record) bool { return w.serviceRuns[sign.attempt.Job] })
	overlaps := findOverlaps(leased, func(id schema.AttemptID) taskID { return taskID{id.Job, id.Task} })
	for _, found := range overlaps {
		w.t.Error(found)
	}
	lost, evicted, thawed := 0, 0, 0
	for _, attempt := range w.attempts {
		if attempt.Frozen > 0 {
			thawed++
		}
		if attempt.Exit != nil && attempt.Exit.Kind == schema.ExitLost {
			lost++
		} else if attempt.Stop != nil && attempt.Stop.Cause == schema.StopEvicted {
			evicted++
		}
	}
	if *faultCount >= longRun && (lost == 0 || evicted == 0 || thawed == 0) {
		w.t.Error("the run was too gentle: it must lose a node's tasks, thaw some, and evict some")
	}
	fmt.Fprintf(out, "Finished jobs: %d, of which %d were archived\n", len(w.finished)+len(w.serviceRuns), w.archivedJobs)
	fmt.Fprintf(out, "Tasks: %d, in %d attempts (%d lost with a node, %d frozen and thawed, %d evicted)\n", len(w.ends), len(w.attempts), lost, thawed, evicted)
	fmt.Fprintf(out, "Attempts: %d started twice, %d after their task's end was stored, %d ran after a later one had begun\n", repeated, late, len(overlaps))
}

// overlap is a record that an attempt wrote after its successor had begun.
type overlap struct{ earlier, later record }

func (o overlap) String() string {
	return fmt.Sprintf("attempt %s ran on %s at %s, and %s had begun at %s", o.earlier.attempt, o.earlier.place, o.earlier.at, o.later.attempt, o.later.at)
}

// findOverlaps takes records in the order of time. Attempts for which taskOf is the same must follow one another.
func findOverlaps(records []record, taskOf func(schema.AttemptID) taskID) (overlaps []overlap) {
	newest, isFound := map[taskID]record{}, map[schema.AttemptID]bool{}
	for _, next := range records {
		later := newest[taskOf(next.attempt)]
		switch order := cmp.Or(cmp.Compare(next.attempt.Job, later.attempt.Job), cmp.Compare(next.attempt.Number, later.attempt.Number)); {
		case order > 0:
			newest[taskOf(next.attempt)] = next
		case order < 0 && !isFound[next.attempt]:
			isFound[next.attempt] = true
			overlaps = append(overlaps, overlap{next, later})
		}
	}
	return overlaps
}

func auditStarts(w *witness, starts []record) (repeated, late int) {
	seen := map[schema.AttemptID]bool{}
	for _, start := range starts {
		if node, _, _ := strings.Cut(start.place, "/"); w.attempts[start.attempt].Node != schema.NodeName(node) {
			w.t.Errorf("attempt %s ran on %s, and etcd has it on %q", start.attempt, node, w.attempts[start.attempt].Node)
		}
		if seen[start.attempt] {
			repeated++
			w.t.Errorf("attempt %s started twice", start.attempt)
		}
		seen[start.attempt] = true
		if w.serviceRuns[start.attempt.Job] { // Its tasks have no end of their own.
			continue
		}
		if end := w.ends[taskID{start.attempt.Job, start.attempt.Task}]; start.at.After(end.seenAt) {
			late++
			w.t.Errorf("attempt %s started on %s at %s, and the end of attempt %d was stored by %s", start.attempt, start.place, start.at, end.attempt, end.seenAt)
		}
	}
	return repeated, late
}

// auditEnds checks that each task that is stored as having exited by itself really ran to its end.
func auditEnds(w *witness, ends []record) {
	completed := map[schema.AttemptID]bool{}
	for _, end := range ends {
		completed[end.attempt] = true
	}
	for task, end := range w.ends {
		last := schema.AttemptID{Job: task.job, Task: task.index, Number: end.attempt}
		exit := w.attempts[last].Exit
		if (end.state == schema.TaskSucceeded || exit != nil && exit.Kind == schema.ExitOwn) && !completed[last] {
			w.t.Errorf("attempt %s is stored as its task's last, and never ran to its end", last)
		}
	}
}
