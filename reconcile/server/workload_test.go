package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestAWorkloadHasRequestsAndNoSecrets(t *testing.T) {
	h := start(t, options(t, gpuNode("n1", 2)))
	h.apply(`"jobs": {"web": {"command": ["secret-1"]}}`)
	h.apply(`"jobs": {"web": {"command": ["secret-2"]}}`)
	h.submit("train", `, "resources": {"gpu": 1}, "env": {"KEY": "secret"}, "env_file": "/secret", "workdir": "/secret", "description": "secret",
		"port": {"http": {"count": 2, "description": "secret"}},
		"constraint": [{"description": "secret", "anti_affinity": [{"description": "secret", "scope": "node", "among": "job"}]}]`)
	eventually(t, "the replaced run has ended", func() bool { return h.job("1").State.Finished() })

	outline := func(workload api.Workload) (jobs []string) {
		for _, job := range workload.Jobs {
			jobs = append(jobs, fmt.Sprint(job.Name, " ", job.Declared, " ", job.Former, " ", job.Spec.Resources))
		}
		return jobs
	}
	all := must(h.AllWorkload(t.Context()))(t)
	expect(t, outline(all), []string{"web true true ", "web true false ", "train false false 1 gpu"})
	expect(t, outline(must(h.LiveWorkload(t.Context()))(t)), outline(all)[1:])
	expect(t, outline(must(h.JobWorkload(t.Context(), "1"))(t)), outline(all)[:1])
	expect(t, strings.Contains(string(must(json.Marshal(all))(t)), "secret"), false)
	expect(t, h.stored().Jobs[2].Spec.Constraints[0].AntiAffinity[0].Description, "secret")
	expectRefusal(t, errorOf(h.JobWorkload(t.Context(), "")), api.NotFound, "no job")
}

func TestAFleetIsAsItsNodesDescribeThemselves(t *testing.T) {
	node := gpuNode("n1", 3)
	node.Attributes, node.Devices[2].ECCErrors = schema.Attributes{"rack": "own"}, true
	h := start(t, options(t, node, gpuNode("n2", 1)))
	h.apply(`"gpu_policies": {"p": {"allowed": ["0"]}}, "nodes": {"n1": {"gpu_policy": "p", "attributes": {"rack": "declared"}}}`)

	fleet := must(h.Fleet(t.Context()))(t)
	expect(t, len(fleet), 2)
	expect(t, fleet[0].Attributes, node.Attributes)
	expect(t, []bool{fleet[0].Devices[1].Healthy, fleet[0].Devices[2].Healthy}, []bool{true, false})
	expect(t, must(h.NodeFleet(t.Context(), "n2"))(t), fleet[1:])
	expectRefusal(t, errorOf(h.NodeFleet(t.Context(), "n3")), api.NotFound, "n3")
}
