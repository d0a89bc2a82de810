package scheduler_test

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// weekOfChecks has a gang of 128 GPUs borrow 8, whose owner runs a job of a minute each hour.
// A backlog of so many 8-GPU jobs, of half an hour each, waits beside it.
func weekOfChecks(t *testing.T, backlog int) (evictions, othersFinished int, gangRan time.Duration) {
	s := &scenario{world: newWorld(t)}
	s.play(`> apply
| queue "big" { guarantee = { gpu = 120 } }
| queue "owner" { guarantee = { gpu = 8 } }
| queue "adhoc" {}
> nodes n*16 gpu=8
> submit train: queue = "big"; gpu = 8; replicas = 16`)
	gang, runtimes := s.Job(s.lastID), map[schema.QueueName]time.Duration{"owner": time.Minute, "adhoc": 30 * time.Minute}
	if found, _ := s.Borrows(gang.ID); found.Queue != "big" || found.Beyond != 8*schema.Whole {
		t.Errorf("the gang borrows %+v", found)
	}
	others := 0
	for minute := 1; minute < 7*24*60; minute++ {
		s.now = s.now.Add(time.Minute)
		for _, id := range s.holding(func(job *schema.Job, task *schema.Task) bool {
			return job != gang && !task.Attempt.PlacedAt.Add(runtimes[job.Spec.Queue]).After(s.now)
		}) {
			if s.Job(id.Job).Spec.Queue == "adhoc" {
				others--
				othersFinished++
			}
			s.exit(id, schema.ExitOwn, 0)
		}
		for ; others < backlog; others++ {
			s.submit("", gpuJob("adhoc", 8), false)
		}
		if minute%60 == 0 {
			s.submit("", gpuJob("owner", 8), false)
		}
		s.Schedule(s.now)
		if gang.Tasks[0].State == schema.TaskStopping {
			evictions++
		}
		for _, id := range s.holding(func(_ *schema.Job, task *schema.Task) bool { return task.State == schema.TaskStopping }) {
			s.exit(id, schema.ExitStopped, 143)
		}
		s.Schedule(s.now)
		s.TakeChanges()
		if gang.State() == schema.JobRunning {
			gangRan += time.Minute
		}
	}
	t.Logf("%d evictions, %d other jobs finished, and the gang ran for %s", evictions, othersFinished, gangRan)
	return evictions, othersFinished, gangRan
}

func TestAGangThatIsEvictedEachHourLetsOthersRun(t *testing.T) {
	t.Parallel()
	const mostThatFit = 16 * 2 * 7 * 24
	if evictions, finished, ran := weekOfChecks(t, 20); evictions > 30 || finished < mostThatFit*2/3 || ran == 0 {
		t.Errorf("%d evictions, %d of %d other jobs finished, and the gang ran for %s", evictions, finished, mostThatFit, ran)
	}
}

func TestAGangThatBacksOffLeavesNoRoomIdle(t *testing.T) {
	t.Parallel()
	if _, _, ran := weekOfChecks(t, 0); ran < 165*time.Hour {
		t.Errorf("alone in the cluster, the gang ran for only %s of a week", ran)
	}
}
