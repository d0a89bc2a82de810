package reconcile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// withRoles is a job with arguments of its own, and of its role "worker".
func withRoles(job, worker string) string {
	return fmt.Sprintf(`"jobs": {"j": {%s "role": {"head": {"command": ["lead"], "leader": true, "resources": {"gpu": 0}}, "worker": {%s}}}}`, job, worker)
}

func TestWhatReplacesAJobWithRoles(t *testing.T) {
	const work = `"command": ["work"]`
	before := withRoles(`"resources": {"gpu": 1},`, work)
	for name, test := range map[string]struct {
		after string
		want  []string
	}{
		"a role's replicas": {withRoles(`"resources": {"gpu": 1},`, work+`, "replicas": 2`),
			[]string{"[delete create] job.j", "replicas: 2 -> 3 !", "role.worker.replicas: 1 -> 2 !"}},
		"what a role gets from the job": {withRoles(`"resources": {"gpu": 2},`, work), []string{"[delete create] job.j", "role.worker.resources.gpu: 1 -> 2 !"}},
		"a role's env": {withRoles(`"resources": {"gpu": 1},`, work+`, "env": {"A": "hunter1"}`),
			[]string{"[delete create] job.j", "role.worker.env.A:  -> (sensitive) !"}},
		"a description":           {withRoles(`"resources": {"gpu": 1},`, work+`, "description": "d"`), []string{"[update] job.j", `role.worker.description:  -> "d"`}},
		"a request that is moved": {withRoles("", work+`, "resources": {"gpu": 1}`), nil},
		"memory at its default": {withRoles(`"resources": {"gpu": 1},`, work+`, "resources": {"memory": 67108864}`),
			[]string{"[update] job.j", `role.worker.resources.memory:  -> "64MiB"`}},
	} {
		t.Run(name, func(t *testing.T) {
			made := plan(t, cluster(t, before), test.after)
			expect(t, outline(made), test.want)
			expectNoSecret(t, made)
			expectExportIsExact(t, parse(t, test.after))
		})
	}
}

func TestARolesSensitiveCommandIsHidden(t *testing.T) {
	job := func(secret string) string {
		return withRoles("", fmt.Sprintf(`"command": ["work", %q]`, secret)) + `, "sensitive": {"job.j": ["command"]}`
	}
	made := plan(t, cluster(t, job("hunter1")), job("hunter2"))
	expect(t, outline(made), []string{"[delete create] job.j", `role.worker.command: ["work", (sensitive)] -> ["work", (sensitive)] !`})
	expectNoSecret(t, made)
	expectExportIsExact(t, parse(t, job("hunter1")))
}

func TestAViewerCannotConfirmAGuessAtARolesSecrets(t *testing.T) {
	job := func(secret string) string {
		return withRoles("", fmt.Sprintf(`"command": ["work", %q], "env": {"KEY": %[1]q}`, secret))
	}
	seen := func(secret string) string {
		made, err := PlanForViewer(cluster(t, job(secret)), api.PlanRequest{Spec: parse(t, job("guess"))})
		text, _ := json.Marshal(made)
		if err != nil || !strings.Contains(string(text), "role.worker.env.KEY") {
			t.Fatalf("got %s, %v", text, err)
		}
		return string(text)
	}
	expect(t, seen("hunter1"), seen("guess"))
}

func TestTheImpactOfUnlikeTasksIsTheirSum(t *testing.T) {
	node := gpuNode("n", 8)
	node.Features = schema.Features()
	made := plan(t, cluster(t, "", node), withRoles(`"resources": {"gpu": 2},`, `"command": ["work"], "replicas": 3`))
	if len(made.Impact.Starts) != 1 {
		t.Fatalf("it starts %+v", made.Impact.Starts)
	}
	start := made.Impact.Starts[0]
	expect(t, start.Tasks, 4)
	expect(t, start.Total[schema.GPU], 6*schema.Whole)
}
