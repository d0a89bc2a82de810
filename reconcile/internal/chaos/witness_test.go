//go:build linux && cgo

package chaos

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	jobPrefix  = "/clusterctl/records/jobs/"
	taskPrefix = "/clusterctl/records/tasks/"
)

type taskID struct {
	job   schema.JobID
	index int
}

// storedEnd is a task's last attempt, and a moment by which etcd had its end.
type storedEnd struct {
	attempt int
	state   schema.TaskState
	seenAt  time.Time
}

// spell is the time from an attempt's start, or from one return of its lost node, to its next end.
type spell struct {
	attempt schema.AttemptID
	from    int64
}

type placement struct{ decidedAt, seenAt time.Time }

// witness watches every write to a job or a task in etcd. It asks each member, so that it is
// never behind while one of them is well.
type witness struct {
	t *testing.T

	mutex sync.Mutex
	// revisions holds the newest write that it has seen of each key.
	revisions map[string]int64
	// finished holds the submitted jobs that have ended, and serviceRuns all declared ones.
	finished, serviceRuns map[schema.JobID]bool
	liveGangs             map[schema.JobID]bool
	ends                  map[taskID]storedEnd
	attempts              map[schema.AttemptID]schema.Attempt
	// everLost also holds the attempts that were reinstated since.
	everLost    map[schema.AttemptID]bool
	exitsSeenAt map[schema.AttemptID]time.Time
	// gpuMicroseconds holds what each spell that has ended must be charged.
	gpuMicroseconds map[spell]int64
	placements      []placement
	archivedJobs    int
}

func newWitness(c *cluster) *witness {
	w := &witness{
		t: c.t, revisions: map[string]int64{}, finished: map[schema.JobID]bool{}, liveGangs: map[schema.JobID]bool{},
		ends: map[taskID]storedEnd{}, attempts: map[schema.AttemptID]schema.Attempt{}, gpuMicroseconds: map[spell]int64{},
		serviceRuns: map[schema.JobID]bool{}, everLost: map[schema.AttemptID]bool{}, exitsSeenAt: map[schema.AttemptID]time.Time{},
	}
	var watchers sync.WaitGroup
	c.t.Cleanup(watchers.Wait)
	for _, member := range c.members {
		watchers.Go(func() { w.watch(c.t.Context(), memberURL(member)) })
	}
	return w
}

func (w *witness) watch(ctx context.Context, url string) {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
	if err != nil {
		w.t.Error(err)
		return
	}
	defer func() { _ = etcd.Close() }()
	for from := int64(1); ctx.Err() == nil; {
		for response := range etcd.Watch(ctx, "/clusterctl/records/", clientv3.WithPrefix(), clientv3.WithRev(from)) {
			from = max(from, response.CompactRevision) // Another member has shown what this one compacted.
			for _, event := range response.Events {
				from = event.Kv.ModRevision + 1
				w.see(string(event.Kv.Key), event.Kv.ModRevision, event.Kv.Value)
			}
		}
	}
}

func (w *witness) see(key string, revision int64, value []byte) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if revision <= w.revisions[key] {
		return
	}
	w.revisions[key] = revision
	switch {
	case len(value) == 0: // A finished job's records are deleted as it is archived.
		if strings.HasPrefix(key, jobPrefix) {
			w.archivedJobs++
		}
	case strings.HasPrefix(key, jobPrefix):
		job := decode[schema.Job](w.t, key, value)
		w.liveGangs[job.ID] = job.Spec.IsGang() && !job.Finished()
		if job.Declared {
			w.serviceRuns[job.ID] = true
		} else if job.Finished() {
			w.finished[job.ID] = true
		}
	case strings.HasPrefix(key, taskPrefix):
		record := decode[struct {
			Job schema.JobID
			schema.Task
		}](w.t, key, value)
		w.seeTask(taskID{record.Job, record.Index}, record.Task)
	}
}

func decode[Record any](t *testing.T, key string, value []byte) Record {
	var sealed struct{ Record Record }
	if err := json.Unmarshal(value, &sealed); err != nil {
		t.Errorf("%s: %v", key, err)
	}
	return sealed.Record
}

func (w *witness) seeTask(id taskID, task schema.Task) {
	for _, attempt := range append(task.Earlier, task.Attempt) {
		if attempt.Number == 0 { // The task has never been placed.
			continue
		}
		attemptID := schema.AttemptID{Job: id.job, Task: id.index, Number: attempt.Number}
		if _, known := w.attempts[attemptID]; !known {
			w.placements = append(w.placements, placement{attempt.PlacedAt, time.Now()})
		}
		if attempt.Exit != nil && w.attempts[attemptID].Exit == nil {
			w.exitsSeenAt[attemptID] = time.Now()
		}
		if attempt.Exit != nil && attempt.Exit.Kind == schema.ExitLost {
			w.everLost[attemptID] = true
		}
		w.attempts[attemptID] = attempt
		if attempt.Exit != nil && !attempt.StartedAt.IsZero() {
			from := max(attempt.StartedAt.UnixMilli(), attempt.ReinstatedAt.UnixMilli())
			w.gpuMicroseconds[spell{attemptID, from}] = int64(attempt.Resources[schema.GPU]) * max(attempt.Exit.At.UnixMilli()-from, 0)
		}
	}
	isOver := task.State != schema.TaskPending && !task.State.HoldsRoom()
	switch end, hasEnded := w.ends[id]; {
	case !isOver && w.liveGangs[id.job]: // A gang that lost one task runs again whole.
		delete(w.ends, id)
	case hasEnded && (!isOver || task.Attempt.Number != end.attempt):
		w.t.Errorf("task %v ended with attempt %d, and is now stored as %s in attempt %d", id, end.attempt, task.State, task.Attempt.Number)
	case !hasEnded && isOver:
		w.ends[id] = storedEnd{task.Attempt.Number, task.State, time.Now()}
	}
}

func (w *witness) finishedJobs() int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return len(w.finished)
}

// awaitPlacement returns how long after a moment etcd first had a placement that was decided since.
func (w *witness) awaitPlacement(since time.Time) (delay time.Duration) {
	w.t.Helper()
	await(w.t, "a new placement", func() bool {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		for index := len(w.placements) - 1; index >= 0 && w.placements[index].seenAt.After(since); index-- {
			if next := w.placements[index]; next.decidedAt.After(since) {
				delay = next.seenAt.Sub(since)
			}
		}
		return delay > 0
	})
	return delay
}
