package reconcile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func submitted(t *testing.T, live Live, count int, arguments string) Live {
	t.Helper()
	var spec schema.JobSpec
	if err := json.Unmarshal([]byte(`{"command": ["a"]`+arguments+`}`), &spec); err != nil {
		t.Fatal(err)
	}
	for index := range count {
		live.Snapshot.Jobs = append(live.Snapshot.Jobs, schema.Job{ID: schema.JobID(100 + index), Spec: new(live.Snapshot.Spec.CanonicalJob(spec))})
	}
	return live
}

func TestRefusals(t *testing.T) {
	const named, queue = `"cluster": {"name": "lab"}`, `"queues": {"q": {}}`
	const rivals = `"node_pools": {"a": {"hosts": ["n*"]}, "b": {"hosts": ["*1"]}}`
	lost := gpuNode("n1", 0)
	lost.Lost = true
	for name, test := range map[string]struct {
		live          Live
		desired, want string
		replace       []schema.JobName
	}{
		"another name":        {cluster(t, named), `"cluster": {"name": "prod"}`, `this is the cluster "lab", and the configuration is for "prod"`, nil},
		"no name":             {cluster(t, named), "", "sets no cluster.name", nil},
		"a first name":        {cluster(t, ""), named, "", nil},
		"an unknown replace":  {cluster(t, oneJob("")), "", `cannot replace "j"`, []schema.JobName{"j"}},
		"a queue removed":     {submitted(t, cluster(t, queue), 2, ""), "", "queue.q cannot be removed while it has 2 live jobs: 100, 101.", nil},
		"many jobs":           {submitted(t, cluster(t, queue), 25, ""), "", "119 and 5 more", nil},
		"children":            {submitted(t, cluster(t, queue), 1, ""), `"queues": {"q": {}, "c": {"parent": "q"}}`, "queue.q cannot be given children", nil},
		"the implicit queue":  {submitted(t, cluster(t, ""), 1, ""), queue, "queue.default cannot be removed", nil},
		"default is declared": {submitted(t, cluster(t, ""), 1, ""), `"queues": {"default": {}, "q": {}}`, "", nil},
		"declared jobs move":  {cluster(t, oneJob("")), queue + "," + oneJob(""), "", nil},
		"declared jobs leave": {cluster(t, queue+","+oneJob("")), "", "", nil},
		"a placement":         {submitted(t, cluster(t, `"placements": {"p": {}}`), 1, `, "placement": ["p"]`), "", "placement.p cannot be removed", nil},
		"a pool":              {submitted(t, cluster(t, `"node_pools": {"p": {}}`), 1, `, "pool": "p"`), "", "node_pool.p cannot be removed", nil},
		"a device type":       {submitted(t, cluster(t, `"device_types": {"a.b/c": {}}`), 1, `, "resources": {"a.b/c": 1}`), "", "device_type.a.b/c cannot be removed", nil},
		"rival pools":         {cluster(t, "", gpuNode("n1", 0), gpuNode("n2", 0)), rivals, "the node pools a, b have an equal claim to 1 node: n1.", nil},
		"rivals over nothing": {cluster(t, "", lost), rivals, "", nil},
	} {
		request := api.PlanRequest{Spec: parse(t, test.desired), Replace: test.replace}
		_, planErr := Plan(test.live, request)
		_, applyErr := resolveApply(test.live, api.ApplyRequest{PlanRequest: request})
		for _, err := range []error{planErr, applyErr} {
			refusal, refused := errors.AsType[*api.Error](err)
			if test.want == "" && err != nil || test.want != "" && (!refused || !strings.Contains(refusal.Message, test.want)) {
				t.Errorf("%s: got %v, want %q", name, err, test.want)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	const guarantees = `"queues": {"a": {"guarantee": {"gpu": 12}}, "b": {"guarantee": {"gpu": 4}}}`
	bigJobs := func(count int) string {
		var jobs []string
		for index := range count {
			jobs = append(jobs, fmt.Sprintf(`"j%d": {"command": ["a"], "resources": {"gpu": %d}}`, index, 9+index))
		}
		return `"jobs": {` + strings.Join(jobs, ",") + `}`
	}
	node := gpuNode("n1", 8)
	resting := node
	resting.Unavailable = "its agent has stopped"
	for name, test := range map[string]struct {
		live    Live
		desired string
		want    []string
	}{
		"overdrawn":         {cluster(t, "", node), guarantees, []string{"queue.a: may have to wait for its 12 gpu. Likewise queue.b (4 gpu)"}},
		"covered":           {cluster(t, "", node, gpuNode("n2", 8)), guarantees, nil},
		"never gives back":  {cluster(t, ""), `"queues": {"a": {"preemptible": false}, "b": {"preemptible": false, "limit": "50%"}}`, []string{"queue.a: not preemptible"}},
		"no nodes":          {cluster(t, ""), guarantees, nil},
		"no nodes for jobs": {cluster(t, ""), bigJobs(7), []string{"cluster: no nodes, so 7 declared jobs"}},
		"never fits":        {cluster(t, "", node), bigJobs(1), []string{"job.j0: never fits"}},
		"behind a pause":    {cluster(t, "", node), `"queues": {"q": {"state": "paused"}},` + bigJobs(1), []string{"job.j0: never fits"}},
		"unchanged":         {cluster(t, bigJobs(1), node), bigJobs(1), nil},
		"fits later":        {cluster(t, "", resting), oneJob(`, "resources": {"gpu": 8}`), nil},
		"many":              {cluster(t, "", node), bigJobs(7), []string{"job.j0: ", "job.j1: ", "job.j2: ", "job.j3: ", "job.j4: ", "job: j5, j6"}},
	} {
		got := plan(t, test.live, test.desired).Warnings
		matches := len(got) == len(test.want)
		for index := 0; matches && index < len(got); index++ {
			address, message, _ := strings.Cut(test.want[index], ": ")
			matches = got[index].Address == address && strings.Contains(got[index].Message, message)
		}
		if !matches {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
