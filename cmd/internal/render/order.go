package render

import (
	"cmp"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// rowNames gives each job of a workload the name of its row, by its id as text. Names repeat, so where
// another job waits for one, all but the configuration's own job of that name get their id added.
func rowNames(jobs []api.WorkloadJob) map[schema.JobRef]string {
	names, count := make(map[schema.JobRef]string, len(jobs)), map[string]int{}
	for _, job := range jobs {
		name := cmp.Or(string(job.Name), job.ID.String())
		names[schema.JobRef(job.ID.String())] = name
		count[name]++
	}
	isAwaited := map[string]bool{}
	for index := range jobs {
		for _, reference := range jobs[index].Spec.Awaited() {
			isAwaited[names[reference]] = true
		}
	}
	for _, job := range jobs {
		id := schema.JobRef(job.ID.String())
		if name := names[id]; isAwaited[name] && count[name] > 1 && (!job.Declared || job.Former) {
			names[id] = name + "." + string(id)
		}
	}
	return names
}

// longestCell is the longest time that a workload can hold.
const longestCell = 100 * 365 * 24 * time.Hour

// addOrderCells leaves out the references to jobs that the workload lacks, which have ended before it.
func addOrderCells(cells csvCells, job *api.WorkloadJob, names map[schema.JobRef]string) {
	for _, requirement := range schema.Requirements() {
		var words []string
		for _, reference := range *job.Spec.References(requirement) {
			if name, isListed := names[reference]; isListed {
				words = append(words, name)
			}
		}
		cells[string(requirement)] = csvName(strings.Join(words, " "))
	}
	if !job.SubmittedAt.IsZero() && job.Spec.Begin.IsAfter(job.SubmittedAt) {
		cells["begin"] = csvDuration(new(schema.Duration(min(job.Spec.Begin.Time().Sub(job.SubmittedAt), longestCell))))
	}
}

// addOrder adds what a job waits or has waited for.
func (t *table) addOrder(job api.Job) {
	var conditions []string
	for _, dependency := range job.Dependencies {
		condition := dependency.Goal()
		if dependency.Outcome != "" {
			condition += " (it " + dependency.Outcome.Happened() + ")"
		}
		conditions = append(conditions, condition)
	}
	t.field("Waits for", strings.Join(conditions, ", "))
	t.field("Begin", moment(job.Begin))
	t.field("Eligible", moment(job.EligibleAt))
}
