package reconcile

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func oneJob(arguments string) string {
	return `"jobs": {"j": {"command": ["a"]` + arguments + `}}`
}

// fate says what an apply does to the one job, and checks that the plan agrees.
func fate(t *testing.T, live Live, desired string, replace ...schema.JobName) string {
	t.Helper()
	actions, err := resolveApply(live, api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: parse(t, desired), Replace: replace}})
	if err != nil {
		t.Fatal(err)
	}
	change := plan(t, live, desired, replace...).ResourceChanges[0].Change
	result := fmt.Sprint(change.Actions, len(actions.Cancel), len(actions.Update), len(actions.Start))
	if word, known := map[string]string{
		"[create] 0 0 1": "started", "[delete] 1 0 0": "cancelled", "[delete create] 1 0 1": "replaced",
		"[update] 0 1 0": "in place", "[update] 0 0 0": "left alone",
	}[result]; known && actions.Changed {
		result = word
	}
	if change.Reason != "" {
		result += ": " + change.Reason
	}
	return result
}

func TestWhatReplacesALiveJob(t *testing.T) {
	for _, test := range []struct{ before, after, want string }{
		{"", `, "command": ["b"]`, "replaced"},
		{"", `, "env": {"description": "x"}`, "replaced"},
		{"", `, "env": {"a.b": ""}`, "replaced"},
		{"", `, "env_file": "/e"`, "replaced"},
		{"", `, "workdir": "/w"`, "replaced"},
		{"", `, "resources": {"cpu": 2}`, "replaced"},
		{`, "gpu_indexes": [0]`, `, "gpu_indexes": [1]`, "replaced"},
		{`, "resources": {"gpu": 2}`, `, "resources": {"gpu": 2}, "gpu_link": "nvlink"`, "replaced"},
		{"", `, "port": {"description": {"count": 1}}`, "replaced"},
		{"", `, "user": "ada"`, "replaced"},
		{"", `, "on_lost": "continue"`, "in place"},
		{`, "replicas": 2`, `, "replicas": 2, "gang": false`, "replaced"},
		{"", `, "replicas": 2`, "replaced"},
		{`, "replicas": 2`, "", "replaced"},
		{`, "gang": false`, `, "gang": false, "replicas": 5`, "in place"},
		{"", `, "priority": 3, "time_limit": "1h", "restart": "always"`, "in place"},
		{`, "port": {"p": {"count": 1}}`, `, "port": {"p": {"count": 1, "description": "d"}}`, "in place"},
	} {
		if got := fate(t, cluster(t, oneJob(test.before)), oneJob(test.after)); got != test.want {
			t.Errorf("from {%s} to {%s}: %s, want %s", test.before, test.after, got, test.want)
		}
	}
}

func TestAddedRemovedAndNamedJobs(t *testing.T) {
	expect(t, fate(t, cluster(t, ""), oneJob("")), "started")
	expect(t, fate(t, cluster(t, ""), oneJob(""), "j"), "started")
	expect(t, fate(t, cluster(t, oneJob("")), ""), "cancelled")
	expect(t, fate(t, cluster(t, oneJob("")), oneJob(""), "j", "j"), "replaced: --replace names it")
	expect(t, outline(plan(t, cluster(t, oneJob("")), oneJob(`, "priority": 1`), "j")),
		[]string{"[delete create] job.j --replace names it", "priority:  -> 1"})
}
