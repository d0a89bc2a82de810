package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// resolveApply prepares and resolves an apply, while nothing else happens.
func resolveApply(live Live, request api.ApplyRequest) (Actions, error) {
	outcome, err := Prepare(live, request).Resolve(Commit{Live: live, Scheduler: scheduler.New(live.Snapshot), IsScheduling: true})
	return outcome.Actions, err
}

func tryApply(live Live, request api.ApplyRequest) error {
	_, err := resolveApply(live, request)
	return err
}

func expectRefusal(t *testing.T, err error, code api.ErrorCode, text string) {
	t.Helper()
	if refusal, refused := errors.AsType[*api.Error](err); !refused || refusal.Code != code || !strings.Contains(refusal.Message, text) {
		t.Errorf("got %v, and want the refusal %s with %q", err, code, text)
	}
}

// expectApprovalNeeded checks that a change takes one job's approval, or none if job is empty.
func expectApprovalNeeded(t *testing.T, live Live, desired, job string) {
	t.Helper()
	unattended := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, desired)}}
	approved, counted := unattended, unattended
	approved.Approve(plan(t, live, desired))
	counted.MaxEvictions, counted.MaxStops = len(approved.MayEvict), len(approved.MayStop)
	allowed := []api.ApplyRequest{approved, counted}
	if job == "" {
		allowed = append(allowed, unattended)
	} else {
		expectRefusal(t, tryApply(live, unattended), api.WouldEvict, ": "+job)
	}
	for _, request := range allowed {
		if err := tryApply(live, request); err != nil {
			t.Error(err)
		}
	}
}

// guardCase is a change, its impact, and the job for which it needs approval.
type guardCase struct {
	live    Live
	desired string
	want    []string
	needs   string
}

func runGuardCases(t *testing.T, cases map[string]guardCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			expect(t, impactLines(plan(t, test.live, test.desired)), test.want)
			expectApprovalNeeded(t, test.live, test.desired, test.needs)
		})
	}
}

// withTasks ends the attempts of a job's first tasks, and leaves them in some states.
func withTasks(live Live, job int, states ...schema.TaskState) Live {
	for index, state := range states {
		task := &live.Snapshot.Jobs[job].Tasks[index]
		task.State, task.Attempt.Exit = state, &schema.Exit{Kind: schema.ExitOwn, At: noon}
	}
	return live
}

func TestAStopNeedsApprovalUnlessTheChangeNamesIt(t *testing.T) {
	const gone, array = "stop j (default) 1 [n1] 0h removed from the configuration", `, "gang": false, "replicas": 3, "max_parallel": 1`
	const guaranteed = `"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`
	borrower := busy(t, `"queues": {"a": {}, "b": {}}, `+oneJob(", "+gpusIn("a", 16)), gpusIn("b", 8))
	borrower.Snapshot.Spec.Queues = parse(t, guaranteed).Queues
	runGuardCases(t, map[string]guardCase{
		"its block has gone":      {busy(t, oneJob("")), "", []string{gone + " (approve)"}, "1 (j)"},
		"a removed block":         {busy(t, oneJob("")), `"removed": ["j", "long-gone"]`, []string{gone}, ""},
		"another's removed block": {busy(t, oneJob("")), `"removed": ["J"]`, []string{gone + " (approve)"}, "1 (j)"},
		"it is renamed": {busy(t, oneJob("")), strings.Replace(oneJob(""), `"j"`, `"k"`, 1),
			[]string{"start k (default) 1 [n1] 0h ", gone + " (approve)"}, "1 (j)"},
		"it is replaced": {busy(t, oneJob("")), oneJob(`, "workdir": "/w"`),
			[]string{"start j (default) 1 [n1] 0h ", "stop j (default) 1 [n1] 0h replaced by a new run"}, ""},
		"it has never started": {cluster(t, oneJob("")), "", nil, ""},
		"it waits to resume": {withTasks(busy(t, oneJob("")), 0, schema.TaskPending), "",
			[]string{"stop j (default) 1 [] 0h removed from the configuration before it could resume (approve)"}, "1 (j)"},
		"an array is between tasks": {withTasks(busy(t, oneJob(array)), 0, schema.TaskSucceeded), "",
			[]string{"stop j (default) 2 [] 0h removed from the configuration after 1 of its 3 tasks (approve)"}, "1 (j)"},
		"an array loses a task that waits to resume": {withTasks(busy(t, oneJob(`, "gang": false, "replicas": 2`)), 0, schema.TaskSucceeded, schema.TaskPending),
			oneJob(`, "gang": false`), []string{"stop j (default) 1 [] 0h replicas was lowered to 1 before it could resume"}, ""},
		"it would be evicted anyway": {borrower, guaranteed, []string{"stop j (a) 1 [n1] 32h removed from the configuration (approve)"}, "1 (j)"},
	})
}

func TestAJobThatStartsAfterThePlanIsNotApproved(t *testing.T) {
	request := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, "")}}
	request.Approve(plan(t, cluster(t, oneJob("")), ""))
	expectRefusal(t, tryApply(busy(t, oneJob("")), request), api.WouldEvict, "it would stop 1 job without approval: 1 (j)")
}

func TestMaxStopsIsABound(t *testing.T) {
	live := busy(t, `"jobs": {"j": {"command": ["a"]}, "k": {"command": ["a"]}}`)
	request := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, "")}, MaxStops: 1, MaxEvictions: 9, MayEvict: []schema.JobID{1, 2}}
	expectRefusal(t, tryApply(live, request), api.WouldEvict, "it would stop 2 jobs that the change does not name, and may stop 1: 1 (j), 2 (k)")
}

func TestGuardsCountWhatATimerPutsOff(t *testing.T) {
	const two, guaranteed = `"queues": {"a": {}, "b": {}}`, `"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`
	const enforced, takenBack = `"cluster": {"on_violation": "evict"}, `, "b takes back its guarantee for job 101"
	shield := func(length string) string { return `"cluster": {"preemption": {"min_runtime": "` + length + `"}}, ` }
	shielded := func(queues string) Live { return busy(t, shield("3h")+queues, gpusIn("a", 16), gpusIn("b", 8)) }
	declared := func(arguments string) string { return oneJob(`, "resources": {"gpu": 16}` + arguments) }
	backingOff := withTasks(busy(t, two, gpusIn("b", 8)), 0, schema.TaskPending)
	backingOff.Snapshot.Jobs[0].ID, backingOff.Snapshot.Jobs[0].Tasks[0].NotBefore = 101, noon.Add(time.Minute)
	backingOff.Snapshot.Jobs = append(busy(t, two, gpusIn("a", 16)).Snapshot.Jobs, backingOff.Snapshot.Jobs...)
	waiting := func(wait string) Live {
		return busy(t, two, gpusIn("a", 16)+`, "time_limit": "3h"`, gpusIn("b", 8)+`, "max_wait": "`+wait+`"`)
	}
	defaultLimit := func(limit string) string { return `"queues": {"default": {"default_time_limit": "` + limit + `"}}, ` }
	const cutTo3h = "in 1h: stop j (default) 1 [n1] 48h it reaches its new time limit of 3h"
	const paused = `"queues": {"a": {}, "b": {"state": "paused"}}`
	runGuardCases(t, map[string]guardCase{
		"min_runtime":            {shielded(two), shield("3h") + guaranteed, []string{"in 1h: evict 100 (a) 1 [n1] 48h " + takenBack}, "100"},
		"it would happen anyway": {shielded(guaranteed), shield("3h") + guaranteed + `, "placements": {"p": {}}`, nil, ""},
		"it comes sooner":        {shielded(guaranteed), shield("150m") + guaranteed, []string{"in 30m: evict 100 (a) 1 [n1] 40h " + takenBack}, "100"},
		"it comes later":         {shielded(guaranteed), shield("4h") + guaranteed, nil, ""},
		"the victim ends first":  {busy(t, two, gpusIn("a", 16)+`, "time_limit": "150m"`, gpusIn("b", 8)), shield("3h") + guaranteed, nil, ""},
		"a back-off":             {backingOff, guaranteed, []string{"in 1m: evict 100 (a) 1 [n1] 32.267h " + takenBack}, "100"},
		"the claimant's queue frees its guarantee": {busy(t, two, gpusIn("a", 12), gpusIn("b", 4)+`, "time_limit": "3h"`, gpusIn("b", 8)), guaranteed,
			[]string{"in 1h: evict 100 (a) 1 [n1] 36h b takes back its guarantee for job 102"}, "100"},
		"max_in_grace": {busy(t, two, gpusIn("a", 8), gpusIn("a", 8), gpusIn("b", 8), gpusIn("b", 8)), `"queues": {"a": {}, "b": {"guarantee": {"gpu": 16}}}`, []string{
			"start 102 (b) 1 [n1] 0h ", "start 103 (b) 1 [n1] 0h ",
			"evict 100 (a) 1 [n1] 16h b takes back its guarantee for job 103, once other tasks have stopped",
			"evict 101 (a) 1 [n1] 16h b takes back its guarantee for job 102"}, "100, 101"},
		"a queue's limit, enforced": {busy(t, two, gpusIn("a", 1)), enforced + `"queues": {"a": {"max_time_limit": "3h"}}`,
			[]string{"in 1h: stop 100 (a) 1 [n1] 3h it reaches its new time limit of 3h (approve)"}, "100"},
		"a queue's limit, not enforced": {busy(t, two, gpusIn("a", 1)), `"queues": {"a": {"default_time_limit": "3h"}}`,
			[]string{"job.100 runs on n1, but it started before its queue had a time limit of 3h"}, ""},
		"a job's own limit": {busy(t, declared(`, "time_limit": "9h"`)), declared(`, "time_limit": "150m"`),
			[]string{"in 30m: stop j (default) 1 [n1] 40h it reaches its new time limit of 2h30m"}, ""},
		"a job's own limit goes": {busy(t, enforced+defaultLimit("3h")+declared(`, "time_limit": "9h"`)), enforced + defaultLimit("3h") + declared(""), []string{cutTo3h}, ""},
		"it goes, and the default falls": {busy(t, enforced+defaultLimit("9h")+declared(`, "time_limit": "9h"`)), enforced + defaultLimit("3h") + declared(""),
			[]string{cutTo3h + " (approve)"}, "1 (j)"},
		"a longer limit":          {busy(t, declared(`, "time_limit": "3h"`)), declared(`, "time_limit": "9h"`), nil, ""},
		"max_wait":                {waiting("4h"), paused, []string{"in 2h: stop 101 (b) 1 [] 0h it does not start within its max_wait of 4h (approve)"}, "101"},
		"it would expire anyway":  {waiting("150m"), paused, nil, ""},
		"a new job may wait":      {busy(t, "", gpusIn("default", 1)), declared(`, "max_wait": "1h"`), nil, ""},
		"a new job must not wait": {busy(t, "", gpusIn("default", 1)), declared(`, "max_wait": "0s"`), []string{"stop j (default) 1 [] 0h it does not start within its max_wait of 0s"}, ""},
	})
}

func TestAPlanSaysHowFarItFollowedTheTimers(t *testing.T) {
	const shield, two = `"cluster": {"preemption": {"min_runtime": "3h"}}, `, `"queues": {"a": {}, "b": {}}`
	const guaranteed = `"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`
	// Beside a victim and a claimant, it has an array whose tasks reach their limit in a minute, or one after another.
	crowded := func(queues string, apart time.Duration) Live {
		live := busy(t, shield+queues, gpusIn("a", 16), gpusIn("b", 8),
			`"queue": "a", "resources": {"cpu": 0.01}, "gang": false, "replicas": 600, "time_limit": "121m"`)
		for index := range live.Snapshot.Jobs[2].Tasks {
			live.Snapshot.Jobs[2].Tasks[index].Attempt.Frozen = schema.Duration(time.Duration(index) * apart)
		}
		return live
	}
	hurried := crowded(two, time.Second)
	hurried.OutOfTime = func() bool { return true }
	const evicts = "in 1h: evict 100 (a) 1 [n1] 48h b takes back its guarantee for job 101"
	for name, test := range map[string]struct {
		live           Live
		desired, ahead string
		want           []string
	}{
		"one after another":      {crowded(two, time.Second), shield + guaranteed, "9m20s", []string{evicts}},
		"all at once":            {crowded(two, 0), shield + guaranteed, "1m", []string{evicts}},
		"out of time":            {hurried, shield + guaranteed, "1m", []string{evicts}},
		"it would happen anyway": {crowded(guaranteed, 0), shield + guaranteed + `, "placements": {"p": {}}`, "1m", nil},
		"only access and words": {crowded(guaranteed, 0),
			shield + `"groups": {"g": {"members": ["u"]}}, "queues": {"a": {"description": "d", "submit": ["u"]}, "b": {"guarantee": {"gpu": 8}}}`, "<nil>", nil},
		"no job could evict": {crowded(two, 0), two, "<nil>", nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := plan(t, test.live, test.desired)
			expect(t, fmt.Sprint(got.Impact.LooksAhead), test.ahead)
			expect(t, impactLines(got), test.want)
			if test.want != nil {
				expectApprovalNeeded(t, test.live, test.desired, "100")
			}
		})
	}
}

// The job with a max_wait would start just in time, but only if each of the 20 before it ran for its whole limit.
func TestAPlanDoesNotGuessAtABusyClustersFarFuture(t *testing.T) {
	const two = `"queues": {"a": {}, "b": {}}`
	backlog := slices.Repeat([]string{gpusIn("a", 16) + `, "time_limit": "3h"`}, 20)
	live := busy(t, two, append(backlog, gpusIn("a", 16)+`, "max_wait": "3630m"`)...)
	withOneMore := two + ", " + oneJob(", "+gpusIn("a", 1)+`, "time_limit": "1h", "priority": 1`)
	runGuardCases(t, map[string]guardCase{
		"one more job": {live, withOneMore, nil, ""},
		"a pause": {live, `"queues": {"a": {"state": "paused"}, "b": {}}`,
			[]string{"in 2d10h30m: stop 120 (a) 1 [] 0h it does not start within its max_wait of 2d12h30m (approve)"}, "120"},
	})
	expect(t, fmt.Sprint(plan(t, live, withOneMore).Impact.LooksAhead), "1d7h")

	// A queue of short jobs passes the bound at once, and hides nothing that min_runtime puts off.
	const shield = `"cluster": {"preemption": {"min_runtime": "9h"}}, `
	short := slices.Repeat([]string{`"queue": "a", "resources": {"cpu": 60}, "time_limit": "10m"`}, 20)
	live = busy(t, shield+two, append([]string{gpusIn("a", 16), gpusIn("b", 8)}, short...)...)
	expectApprovalNeeded(t, live, shield+`"queues": {"a": {}, "b": {"guarantee": {"gpu": 8}}}`, "100")
}
