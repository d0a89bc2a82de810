//go:build linux && cgo

package chaos

import (
	"fmt"
	"io"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	serviceName     = "service"
	serviceReplicas = 3
)

// awaitRollout returns once the service has only its newest run, and all of that serves.
func (f *flow) awaitRollout() {
	await(f.t, "the last rollout to end", func() bool {
		newest, err := f.operator.Job(f.t.Context(), serviceName)
		if err != nil || newest.Rollout != nil {
			return false
		}
		ready := 0
		for _, task := range newest.Tasks {
			if task.Ready != nil && *task.Ready {
				ready++
			}
		}
		return ready == serviceReplicas
	})
}

// auditRollouts checks that no index of the service ran twice at once, and that no rollout took down two.
func auditRollouts(out io.Writer, w *witness, records map[recordKind][]record) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	var own []record
	for _, next := range signsOfLife(records) {
		if w.serviceRuns[next.attempt.Job] {
			own = append(own, next)
		}
	}
	twice, excused := 0, 0
	for _, found := range findOverlaps(own, func(id schema.AttemptID) taskID { return taskID{index: id.Task} }) {
		if w.everLost[found.earlier.attempt] { // A service has no lease, so it runs on where its node is lost.
			excused++
			continue
		}
		twice++
		w.t.Error(found)
	}

	replaced, hasty := 0, 0
	for id, attempt := range w.attempts {
		if !w.serviceRuns[id.Job] || !wasReplaced(attempt) || attempt.ReadyAt.IsZero() || attempt.ReadyAt.After(attempt.Stop.At) {
			continue
		}
		replaced++
		if left := w.servingAfter(attempt.Stop.At); left < serviceReplicas-1 {
			hasty++
			w.t.Errorf("a rollout stopped attempt %s at %s, which left %d tasks to serve", id, attempt.Stop.At, left)
		}
	}
	if *faultCount >= longRun && replaced == 0 {
		w.t.Error("the run was too gentle: a rollout must replace a task that serves")
	}
	fmt.Fprintf(out, "Service: %d runs, %d serving tasks replaced, %d of them while another was down\n", len(w.serviceRuns), replaced, hasty)
	fmt.Fprintf(out, "Service's indexes: %d ran twice, and %d more while the older copy's node was lost\n", twice, excused)
}

func wasReplaced(attempt schema.Attempt) bool {
	return attempt.Stop != nil && attempt.Stop.Message == "replaced by a new run"
}

// servingAfter counts the indexes that served, as far as the leader knew, after it stopped a task for a rollout.
func (w *witness) servingAfter(stop time.Time) int {
	serving := map[int]bool{}
	for id, attempt := range w.attempts {
		wasReady := !attempt.ReadyAt.IsZero() && !attempt.ReadyAt.After(stop)
		// An eviction at the same moment was decided after the rollout's stop.
		wasStopped := attempt.Stop != nil && (attempt.Stop.At.Before(stop) || attempt.Stop.At.Equal(stop) && wasReplaced(attempt))
		hadEnded := attempt.Exit != nil && w.exitsSeenAt[id].Before(stop)
		if w.serviceRuns[id.Job] && wasReady && !wasStopped && !hadEnded {
			serving[id.Task] = true
		}
	}
	return len(serving)
}
