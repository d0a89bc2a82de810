package scheduler_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// habit is the jobs of one queue. Each runs for between half and one and a half times as long.
type habit struct {
	tasks, gpus int
	runs        time.Duration
}

// TestEqualQueuesGetEqualHours plays a month on 64 GPUs. With -v it also prints how that goes without a half-life.
func TestEqualQueuesGetEqualHours(t *testing.T) {
	const day = 24 * time.Hour
	for name, habits := range map[string][]habit{
		"small and large":           {{1, 1, 4 * time.Hour}, {1, 8, 4 * time.Hour}, {1, 4, 4 * time.Hour}},
		"small and gangs":           {{1, 1, 4 * time.Hour}, {3, 8, 4 * time.Hour}},
		"short and long":            {{1, 2, time.Hour}, {1, 2, 2 * day}, {1, 2, 6 * time.Hour}},
		"small short, large long":   {{1, 1, 2 * time.Hour}, {3, 8, day}},
		"small long, large short":   {{1, 1, day}, {3, 8, 2 * time.Hour}},
		"four queues of every kind": {{1, 1, time.Hour}, {1, 2, day}, {1, 8, 2 * time.Hour}, {3, 8, 12 * time.Hour}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			with := playMonth(habits, new(schema.NewFairShare()))
			if gap := gapOf(with); gap > 5 {
				t.Errorf("the queues got %.0f GPU-hours, %.1f%% apart", with, gap)
			}
			if testing.Verbose() {
				without := playMonth(habits, nil)
				t.Logf("%.0f, %.1f%% apart; without a half-life %.0f, %.1f%% apart", with, gapOf(with), without, gapOf(without))
			}
		})
	}
}

// gapOf returns by how many percent the least is below the most.
func gapOf(hours []float64) float64 { return 100 * (1 - slices.Min(hours)/slices.Max(hours)) }

// playMonth keeps enough jobs of each queue waiting to fill the cluster, and returns each queue's GPU-hours.
func playMonth(habits []habit, fair *schema.FairShare) []float64 {
	spec, d := schema.NewSpec(), dice.New(1)
	spec.Cluster.FairShare, spec.Queues = fair, map[schema.QueueName]schema.Queue{}
	for index := range habits {
		spec.Queues[schema.QueueName(fmt.Sprint("q", index))] = schema.NewQueue()
	}
	s, now, end := scheduler.New(schema.Snapshot{Spec: spec}), epoch, epoch.AddDate(0, 0, 30)
	for index := range 8 {
		s.SetNode(now, schema.Node{Name: schema.NodeName(fmt.Sprint("n", index)), Resources: schema.Amount{schema.CPU: 64 * schema.Whole, schema.Memory: 1 << 40}, Devices: dice.Devices(schema.GPU, 8)})
	}
	var queueOf []int
	submit := func(queue int) {
		job := schema.NewJobSpec()
		job.Queue, job.Replicas = schema.QueueName(fmt.Sprint("q", queue)), habits[queue].tasks
		job.Resources = schema.Amount{schema.GPU: schema.Quantity(habits[queue].gpus) * schema.Whole}
		queueOf = append(queueOf, queue)
		s.Submit(schema.Job{ID: schema.JobID(len(queueOf)), Spec: new(spec.CanonicalJob(job)), SubmittedAt: now})
	}
	for queue, jobs := range habits {
		for range 1 + 64/(jobs.tasks*jobs.gpus) {
			submit(queue)
		}
	}
	hours, ends := make([]float64, len(habits)), map[schema.JobID]time.Time{}
	for now.Before(end) {
		s.Schedule(now)
		_, events := s.TakeChanges()
		for _, event := range events {
			if id := event.Attempt; event.Kind == scheduler.Placed && id.Task == 0 {
				queue := queueOf[id.Job-1]
				ends[id.Job] = now.Add(time.Duration((0.5 + d.Float64()) * float64(habits[queue].runs)))
				hours[queue] += math.Min(ends[id.Job].Sub(now).Hours(), end.Sub(now).Hours()) * float64(habits[queue].tasks*habits[queue].gpus)
				submit(queue)
			}
		}
		next, first := end, schema.JobID(0)
		for id, at := range ends {
			if at.Before(next) {
				next, first = at, id
			}
		}
		if timer, isSet := s.NextTimer(); isSet && timer.Before(next) {
			next, first = timer, 0
		}
		now = next
		if first != 0 {
			delete(ends, first)
			for task := range habits[queueOf[first-1]].tasks {
				s.Ended(now, schema.AttemptID{Job: first, Task: task, Number: 1}, schema.Exit{Kind: schema.ExitOwn, At: now})
			}
		}
	}
	return hours
}
