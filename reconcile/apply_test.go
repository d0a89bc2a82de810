package reconcile

import (
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// resolveAfterArrival prepares an apply, and resolves it once job 200 has started with all of the GPUs in queue a.
func resolveAfterArrival(t *testing.T, desired string, mayEvict ...schema.JobID) (Outcome, error) {
	live := busy(t, `"queues": {"a": {}, "b": {}}`)
	prepared := Prepare(live, api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, desired)}, MayEvict: mayEvict})
	current := scheduler.New(live.Snapshot)
	arrival := submitted(t, live, 1, `, "queue": "a", "resources": {"gpu": 16}`).Snapshot.Jobs[0]
	arrival.ID, live.NextJob = 200, 201
	current.Submit(arrival)
	current.Schedule(live.Now)
	current.TakeChanges()
	outcome, err := prepared.Resolve(Commit{Live: live, Scheduler: current, IsScheduling: true})
	if job := current.Job(200); job.Spec.Queue != "a" || job.Tasks[0].State != schema.TaskStarting {
		t.Errorf("the live scheduler has changed: %+v", job)
	}
	return outcome, err
}

func TestAnApplyHeedsAJobThatArrivesWhileItIsPrepared(t *testing.T) {
	claiming := `"queues": {"a": {}, "b": {"guarantee": {"gpu": 16}}}, ` + oneJob(`, "queue": "b", "resources": {"gpu": 16}`)
	_, err := resolveAfterArrival(t, claiming)
	expectRefusal(t, err, api.WouldEvict, ": 200")
	if outcome, err := resolveAfterArrival(t, claiming, 200); err != nil || outcome.Scheduler.Job(200).Tasks[0].State != schema.TaskStopping {
		t.Errorf("an approved eviction does not begin: %v", err)
	}

	_, err = resolveAfterArrival(t, `"queues": {"b": {}}`)
	expectRefusal(t, err, api.Conflict, "queue.a cannot be removed")
	if outcome, err := resolveAfterArrival(t, `"queues": {"b": {}}, "moved": [{"from": "a", "to": "b"}]`); err != nil || outcome.Scheduler.Job(200).Spec.Queue != "b" {
		t.Errorf("the job is not moved: %v", err)
	}

	_, err = resolveAfterArrival(t, `"cluster": {"on_violation": "evict"}, "queues": {"a": {"max_time_limit": "1h"}, "b": {}}`)
	expectRefusal(t, err, api.WouldEvict, "would stop 1 job")
}

func TestAVictimIsNotAlsoCountedAsCutShort(t *testing.T) {
	live := busy(t, `"queues": {"a": {}, "b": {}}`, gpusIn("a", 16), gpusIn("b", 16))
	const desired = `"cluster": {"on_violation": "evict"}, "queues": {"a": {"max_time_limit": "3h"}, "b": {"guarantee": {"gpu": 16}}}`
	request := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, desired)}}
	request.Approve(plan(t, live, desired))
	expect(t, [2]int{len(request.MayEvict), len(request.MayStop)}, [2]int{1, 0})
	// With no server, the commit has no pass, so only the forecast shows the eviction.
	if _, err := Prepare(live, request).Resolve(Commit{Live: live, Scheduler: scheduler.New(live.Snapshot)}); err != nil {
		t.Error(err)
	}
}
