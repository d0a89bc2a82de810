package scheduler_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// update fails the test if a refusal leaves a trace, or if a move passes a limit.
func (w *world) update(update scheduler.Update) error {
	before, queue := w.Snapshot(), w.Job(update.ID).Spec.Queue
	refusal := w.Update(w.now, update)
	if refusal != nil {
		w.expectSame("a refused update has changed something", before.Jobs, w.Snapshot().Jobs)
	} else if update.Spec.Queue != queue {
		if err := invariant.CheckMove(before, w.Snapshot(), update.ID); err != nil {
			w.t.Fatal(err)
		}
	}
	return refusal
}

// changeAJob does to a random job what update, requeue and cancel --task do. It may be refused.
func (w *world) changeAJob(d dice.Dice) {
	jobs := slices.DeleteFunc(w.Jobs(), func(job *schema.Job) bool { return job.Verdict != "" || job.Declared })
	if len(jobs) == 0 {
		return
	}
	job := dice.Pick(d, jobs...)
	spec := *job.Spec
	switch d.IntN(6) {
	case 0:
		_ = w.Requeue(w.now, job.ID, nil, "requeued")
		return
	case 1:
		if !spec.IsGang() {
			w.CancelTasks(w.now, job.ID, []int{d.IntN(spec.Replicas)}, "cancelled")
		}
		return
	case 2:
		spec.Queue = dice.Pick[schema.QueueName](d, "a", "b", "c", "d")
	case 3:
		spec.TimeLimit = must(schema.ParseDuration(dice.Pick(d, "2m", "10m", "1h")))
	case 4:
		spec.Priority = d.IntN(3)
	default:
		spec.Paused = !spec.Paused
	}
	if len(w.Spec().ValidateJob("", &spec)) == 0 {
		_ = w.update(scheduler.Update{ID: job.ID, Spec: spec, MayDelayHolds: d.Chance(30)})
	}
}

// change runs the scenarios' commands update, requeue and cancel_tasks.
func (s *scenario) change(command string, words []string) {
	jobs := s.Jobs()
	job := jobs[slices.IndexFunc(jobs, func(job *schema.Job) bool { return string(job.Name) == words[0] })]
	var refusal error
	switch command {
	case "requeue":
		refusal = s.Requeue(s.now, job.ID, nil, "requeued")
	case "cancel_tasks":
		s.CancelTasks(s.now, job.ID, slices.Collect(must(schema.ParseIndexSet(words[1])).All()), "cancelled")
	default:
		refusal = s.update(updateOf(job, words[1:]))
	}
	if refusal != nil {
		s.print([]string{fmt.Sprint("refused: ", refusal)})
	}
}

func updateOf(job *schema.Job, words []string) scheduler.Update {
	update := scheduler.Update{ID: job.ID, Spec: *job.Spec}
	for _, word := range words {
		switch key, value, _ := strings.Cut(word, "="); key {
		case "time_limit":
			update.Spec.TimeLimit = must(schema.ParseDuration(value))
		case "priority":
			update.Spec.Priority = must(strconv.Atoi(value))
		case "queue":
			update.Spec.Queue = schema.QueueName(value)
		case "paused":
			update.Spec.Paused = must(strconv.ParseBool(value))
		case "as_admin":
			update.MayDelayHolds = true
		default:
			panic(word)
		}
	}
	return update
}
