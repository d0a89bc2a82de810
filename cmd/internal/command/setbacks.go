package command

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// tellSetbacks returns a function that takes one job's states in turn, and tells of each
// eviction, of each new reason why it waits, and of the progress of its pull.
func tellSetbacks(streams *console.Console) func(api.Job) {
	teller := &setbackTeller{streams: streams}
	return func(job api.Job) {
		teller.tellEvictions(job)
		teller.tellWhyWaiting(job)
		teller.tellPull(job)
	}
}

type setbackTeller struct {
	streams *console.Console
	reason  schema.ReasonCode
	// past maps a task's index to the newest of its attempts whose eviction is no news.
	past map[int]int
	// isBrief says that the first state lacked some tasks, whose earlier evictions are no news either.
	isBrief bool
	// pull is the last that was told of, at pullToldAt.
	pull       schema.Pull
	pullToldAt time.Time
}

// tellEvictions gives one line to the tasks that are evicted for one cause.
func (t *setbackTeller) tellEvictions(job api.Job) {
	isFirst := t.past == nil
	if isFirst {
		t.past, t.isBrief = make(map[int]int), job.Summary != nil
	}
	byCause := make(map[string][]int)
	for _, task := range job.Tasks {
		if task.Eviction == nil {
			continue
		}
		if _, isKnown := t.past[task.Index]; !isKnown && (isFirst || t.isBrief) {
			t.past[task.Index] = task.Attempt - 1
		}
		if eviction := task.Eviction; eviction.Attempt > t.past[task.Index] {
			t.past[task.Index] = eviction.Attempt
			byCause[eviction.Message] = append(byCause[eviction.Message], task.Index)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		subject := fmt.Sprintf("Task %d of job %s is", byCause[cause][0], render.JobLabel(job))
		if count := len(byCause[cause]); count > 1 {
			subject = fmt.Sprintf("%d tasks of job %s are", count, render.JobLabel(job))
		}
		t.streams.Notef("%s evicted: %s", subject, cause)
	}
}

func (t *setbackTeller) tellWhyWaiting(job api.Job) {
	if job.Reason == t.reason {
		return
	}
	switch t.reason = job.Reason; job.Reason {
	case "", schema.ReasonMaxParallel, schema.ReasonNoServer:
	case schema.ReasonNeverFits:
		warnNeverFits(t.streams, job)
	default:
		t.streams.Notef("Job %s waits (%s): %s", render.JobLabel(job), job.Reason, job.Message)
	}
}

// tellPull follows the first task that pulls, with at most a line a second.
func (t *setbackTeller) tellPull(job api.Job) {
	at := slices.IndexFunc(job.Tasks, func(task api.Task) bool {
		return task.Pull != nil && !task.Pull.IsDone && (task.Pull.Total > 0 || task.Pull.Trouble != "")
	})
	if at < 0 || *job.Tasks[at].Pull == t.pull || time.Since(t.pullToldAt) < time.Second {
		return
	}
	t.pull, t.pullToldAt = *job.Tasks[at].Pull, time.Now()
	t.streams.Notef("Job %s on %s is %s", render.JobLabel(job), job.Tasks[at].Node, t.pull)
}

func warnNeverFits(streams *console.Console, job api.Job) {
	streams.Warnf("job %s cannot run on the cluster as it is, and waits for that to change (%s): %s", render.JobLabel(job), job.Reason, job.Message)
}

// warnOfDisabledUser names the first job that waits for its user to be enabled.
func warnOfDisabledUser(streams *console.Console, jobs []api.Job) {
	for _, job := range jobs {
		if job.Reason == schema.ReasonUserDisabled {
			streams.Warnf("job %s waits until an admin runs `clusterctl user enable`: %s", render.JobLabel(job), job.Message)
			return
		}
	}
}
