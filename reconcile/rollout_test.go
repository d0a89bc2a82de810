package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// web declares a service of four tasks, with more arguments that may override those.
func web(version, more string) string {
	return fmt.Sprintf(`"jobs": {"web": {"command": [%q], "restart": "always", "gang": false, "replicas": 4, "resources": {"gpu": 1}, `+
		`"ready": {"command": ["test"]} %s}}`, version, more)
}

// serving has one node of four GPUs, and a configuration whose tasks are all ready.
func serving(t *testing.T, members string) *world {
	node := gpuNode("n1", 4)
	node.Features = schema.Features()
	w := worldOf(Live{Snapshot: schema.Snapshot{Spec: schema.NewSpec(), Nodes: []schema.Node{node}}, Now: noon, NextJob: 1})
	for _, id := range w.commit(t, members) {
		w.Started(id, w.now)
		w.Ready(w.now, id)
	}
	w.step()
	return w
}

func (w *world) declare(name schema.JobName, spec schema.JobSpec, rolls bool) {
	job := schema.Job{ID: w.nextJob, Name: name, Declared: true, Spec: new(w.Spec().CanonicalJob(spec)), SubmittedAt: w.now}
	if rolls {
		job.Rolling = &schema.Rolling{Since: w.now}
	}
	w.Submit(job)
	w.runs[name] = job.ID
	w.nextJob++
}

// commit applies a configuration as a leader does, and returns the attempts that are placed at once.
func (w *world) commit(t *testing.T, members string) []schema.AttemptID {
	t.Helper()
	live := w.live()
	live.Mark = w.Mark()
	prepared := Prepare(live, api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, members)}, MaxStops: 9})
	outcome, err := prepared.Resolve(Commit{Live: live, Scheduler: w.Scheduler, IsScheduling: true})
	if err != nil {
		t.Fatal(err)
	}
	w.Become(outcome.Scheduler)
	for _, job := range outcome.Created {
		w.runs[job.Name], w.nextJob = job.ID, job.ID+1
	}
	return w.note(outcome.Changes, outcome.Events)
}

// step ends the tasks that are stopping, and returns the attempts that are then placed.
func (w *world) step() []schema.AttemptID {
	for id := range w.stops {
		w.Ended(w.now, id, schema.Exit{Kind: schema.ExitStopped, At: w.now})
	}
	w.Schedule(w.now)
	return w.note(w.TakeChanges())
}

func (w *world) note(changes []scheduler.Change, events []scheduler.Event) (placed []schema.AttemptID) {
	for _, change := range changes {
		w.jobs[change.Job.ID] = change.Job
	}
	for _, event := range events {
		switch id := event.Attempt; event.Kind {
		case scheduler.Placed:
			placed = append(placed, id)
		case scheduler.StopAsked:
			w.stops[id] = w.jobs[id.Job].Tasks[id.Task].Attempt
		}
	}
	return placed
}

// tasks has a word for each task that holds room and is not stopping: its version and its index.
func (w *world) tasks() string {
	var words []string
	for _, job := range w.Jobs() {
		for _, task := range job.Tasks {
			if task.State.HoldsRoom() && task.Attempt.Stop == nil {
				words = append(words, fmt.Sprintf("%s.%d", job.Spec.Command[0], task.Index))
			}
		}
	}
	return strings.Join(words, " ")
}

// stuck is a rollout to v2 whose first task has not become ready in time.
func stuck(t *testing.T) *world {
	w := serving(t, web("v1", ""))
	w.commit(t, web("v2", ""))
	w.Started(w.step()[0], w.now)
	w.now = w.now.Add(time.Hour)
	w.step()
	expect(t, w.tasks(), "v1.1 v1.2 v1.3 v2.0")
	return w
}

func startsAndStops(plan api.Plan) (lines []string) {
	for _, entry := range plan.Impact.Starts {
		lines = append(lines, fmt.Sprintf("start %d", entry.Tasks))
	}
	for _, entry := range plan.Impact.Stops {
		lines = append(lines, fmt.Sprintf("stop %d of job %s", entry.Tasks, entry.ID))
	}
	return lines
}

func TestAPlanSaysHowAServiceIsReplaced(t *testing.T) {
	for _, test := range []struct{ before, after, reason, left string }{
		{"", "", "it rolls, 1 task at a time", "v1.1 v1.2 v1.3"},
		{"", `, "rollout": {"max_unavailable": 2}`, "it rolls, 2 tasks at a time", "v1.2 v1.3"},
		{`, "gang": true`, `, "gang": true`, "it is a gang, so it stops whole; with gang = false it would roll", ""},
		{`, "gang": true`, "", "it stops whole this time, since its old run cannot roll", ""},
		{"", `, "max_parallel": 2`, "it has after_task or max_parallel, so it stops whole", ""},
		{"", `, "indexes": "1-4"`, "it stops whole this time, since its indexes change", ""},
	} {
		w := serving(t, web("v1", test.before))
		planned := plan(t, w.live(), web("v2", test.after))
		expect(t, planned.ResourceChanges[0].Change.Reason, test.reason)
		w.commit(t, web("v2", test.after))
		expect(t, w.tasks(), test.left)
	}
}

func TestALargeServiceRollsInLargerSteps(t *testing.T) {
	planned := plan(t, serving(t, web("v1", "")).live(), web("v2", `, "replicas": 2001`))
	expect(t, planned.ResourceChanges[0].Change.Reason, "it rolls, 3 tasks at a time")
}

func TestAPlanSeesARolloutToItsEnd(t *testing.T) {
	w := serving(t, web("v1", ""))
	planned := plan(t, w.live(), web("v2", ""))
	expect(t, startsAndStops(planned), []string{"start 4", "stop 4 of job 1"})
	expect(t, len(planned.Warnings), 0)

	w.commit(t, web("v2", ""))
	expect(t, startsAndStops(plan(t, w.live(), `"cluster": {"description": "unrelated"}, `+web("v2", ""))), nil)
	expect(t, startsAndStops(plan(t, w.live(), "")), []string{"stop 3 of job 1"})
	w.step()
	w.settle()
	expect(t, w.tasks(), "v2.0 v2.1 v2.2 v2.3")
}

func TestAPlanWarnsOfARolloutThatRunsOutOfRoom(t *testing.T) {
	planned := plan(t, serving(t, web("v1", `, "replicas": 3`)).live(), web("v2", `, "replicas": 3, "resources": {"gpu": 2}`))
	expect(t, startsAndStops(planned), []string{"start 1", "stop 2 of job 1"})
	if !slices.ContainsFunc(planned.Warnings, func(w api.Warning) bool { return strings.HasPrefix(w.Message, "its rollout gets only to 1 of 3 tasks") }) {
		t.Errorf("the warnings are %v", planned.Warnings)
	}
}

func TestAStoppedRolloutIsDrift(t *testing.T) {
	expect(t, plan(t, stuck(t).live(), web("v2", "")).Drift, []api.Drift{{
		Address: "job.web",
		Message: "has stopped its rollout (job 2): task 0 is not ready after 10m. The old tasks that are left run on. Mend its block, or roll back",
	}})
}

func TestWaysOutOfAStoppedRollout(t *testing.T) {
	for name, test := range map[string]struct {
		members, atOnce, atLast string
		impact                  []string
	}{
		"a rollback":       {web("v1", ""), "v1.1 v1.2 v1.3", "v1.0 v1.1 v1.2 v1.3", []string{"start 4", "stop 3 of job 1", "stop 1 of job 2"}},
		"a new test":       {web("v2", `, "ready": {"command": ["other"]}`), "v1.1 v1.2 v1.3 v2.0", "v2.0 v2.1 v2.2 v2.3", []string{"start 3", "stop 3 of job 1"}},
		"no way to roll":   {web("v2", `, "ready": null, "restart": "never"`), "", "v2.0 v2.1 v2.2 v2.3", []string{"start 4", "stop 3 of job 1", "stop 1 of job 2"}},
		"the block is cut": {"", "", "", []string{"stop 3 of job 1", "stop 1 of job 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := stuck(t)
			planned := plan(t, w.live(), test.members)
			expect(t, startsAndStops(planned), test.impact)
			expect(t, []int{len(planned.Drift), len(planned.MendedDrift)}, []int{0, 1})
			w.commit(t, test.members)
			expect(t, w.tasks(), test.atOnce)
			w.step()
			w.settle()
			expect(t, w.tasks(), test.atLast)
		})
	}
}

func TestCancellingTheNewestRunEndsTheOlderOnes(t *testing.T) {
	for id, left := range map[schema.JobID]string{1: "v2.0", 2: ""} {
		w := stuck(t)
		w.Cancel(w.now, id, "cancelled")
		expect(t, w.tasks(), left)
	}
}

func TestAViewersPlanDoesNotCompareAReadyCommand(t *testing.T) {
	with := func(secret string) string { return web("v1", `, "ready": {"command": ["curl", "`+secret+`"]}`) }
	planned, err := PlanForViewer(serving(t, with("right")).live(), api.PlanRequest{Spec: parse(t, with("wrong"))})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, outline(planned), []string{"[update] job.web cannot compare ready.command"})
}

// dropStalledRollouts takes out of stopped the old runs that this plan, or an earlier one, has only warned of.
func dropStalledRollouts(live Live, plan api.Plan, named, stopped map[schema.JobID]time.Duration) {
	for id := range stopped {
		job := live.job(id)
		isWarnedOf := slices.ContainsFunc(plan.Warnings, func(warning api.Warning) bool {
			return warning.Address == jobAddress(job.Name).String() && strings.HasPrefix(warning.Message, "its rollout gets only")
		})
		if _, isNamed := named[id]; !isNamed && job.Declared && (isWarnedOf || live.Runs[job.Name].ID != id && !isReplacedIn(plan, job.Name)) {
			delete(stopped, id)
		}
	}
}

func isReplacedIn(plan api.Plan, name schema.JobName) bool {
	return slices.ContainsFunc(plan.ResourceChanges, func(change api.ResourceChange) bool {
		return change.Address == jobAddress(name).String() && slices.Contains(change.Change.Actions, api.Delete)
	})
}

// TestRolloutsDoWhatThePlanNamed is TestTimersDoWhatThePlanNamed for changes that replace services.
func TestRolloutsDoWhatThePlanNamed(t *testing.T) {
	rolled := 0
	for seed := range *seeds {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			d := dice.New(seed)
			w := newWorld(d)
			for _, node := range w.Snapshot().Nodes {
				node.Features = schema.Features()
				w.SetNode(w.now, node)
			}
			w.settle()
			for version := range 6 {
				spec := w.changed(d)
				service := d.Service(spec)
				service.Command = []string{fmt.Sprint("v", version)}
				if spec.Jobs == nil {
					spec.Jobs = map[schema.JobName]schema.JobSpec{}
				}
				spec.Jobs["web"] = service
				spec.Canonicalize()
				_, actions := decideRuns(w.live(), api.PlanRequest{Spec: spec})
				rolled += len(actions.Roll)
				w.checkChange(t, spec, map[string]int{})
				w.churn(d)
			}
		})
	}
	t.Log(rolled, "rollouts")
	if rolled < *seeds {
		t.Error("that shows too little")
	}
}

func TestARolloutWaitsWhileAWindowKeepsItsNewTasksOut(t *testing.T) {
	maintenance := `"maintenance": {"m": {"hosts": ["n1"], ` + window(25*time.Hour) + `}}, `
	waiting := func() *world {
		w := serving(t, maintenance+web("v1", `, "replicas": 2`))
		w.now = w.now.Add(2 * time.Hour)
		w.step()
		next := maintenance + web("v2", `, "replicas": 2, "rollout": {"max_unavailable": 2}`)
		planned := plan(t, w.live(), next)
		expect(t, startsAndStops(planned), nil)
		const why = "old task 0 runs on, since a new one may not start on n1 and has no room elsewhere: maintenance.m starts at"
		if !strings.Contains(fmt.Sprint(planned.Warnings), why) {
			t.Errorf("the warnings are %v", planned.Warnings)
		}
		w.commit(t, next)
		w.now = w.now.Add(time.Hour)
		w.step()
		reason, _ := w.Explainer(w.now).Reason(2)
		expect(t, reason.Code, schema.ReasonMaintenance)
		expect(t, w.tasks(), "v1.0 v1.1")
		return w
	}

	w, other := waiting(), gpuNode("n2", 1)
	other.Features = schema.Features()
	w.SetNode(w.now, other)
	w.settle()
	expect(t, w.tasks(), "v1.1 v2.0")

	w = waiting()
	w.commit(t, web("v2", `, "replicas": 2`))
	w.step()
	w.settle()
	expect(t, w.tasks(), "v2.0 v2.1")
}

func TestAPlanThatMakesRoomForAStoppedRolloutSeesItToItsEnd(t *testing.T) {
	limited := func(gpus int, version, more string) string {
		return fmt.Sprintf(`"queues": {"default": {"limit": {"gpu": %d}}}, `, gpus) + web(version, more)
	}
	const small, large = `, "replicas": 2, "resources": {"gpu": 0.5}`, `, "replicas": 2`
	w := serving(t, limited(1, "v1", small))
	w.commit(t, limited(1, "v2", large))
	w.step()
	w.now = w.now.Add(time.Hour)
	w.step()
	expect(t, w.Job(2).Rolling.Failure, "task 0 has not started after 10m")

	planned := plan(t, w.live(), limited(4, "v2", large))
	expect(t, startsAndStops(planned), []string{"start 2", "stop 1 of job 1"})
	expect(t, []int{len(planned.Drift), len(planned.MendedDrift)}, []int{0, 1})

	// The tasks that are placed at last have the whole timeout.
	w.commit(t, limited(4, "v2", `, "replicas": 3`))
	expect(t, w.Job(2).Rolling.Failure, "")
	w.now = w.now.Add(10 * time.Minute)
	w.step()
	expect(t, w.Job(2).Rolling.Failure, "task 0 is not ready after 10m")
}
