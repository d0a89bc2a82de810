package format

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestASpecNeedsFormat2OnlyForWhatIsNew(t *testing.T) {
	const condition = `"attribute": "gpu_model", "operands": [{"kind": "text", "text": "A100"}]`
	for members, want := range map[string]Number{
		``: 1,
		`"queues": {"a": {"guarantee": "10%"}}, "gpu_policies": {"p": {}}`:                                                          1,
		`"jobs": {"j": {"replicas": 2, "env": {"A": "$(date)"}}}`:                                                                   1,
		`"jobs": {"j": {"env": {"MASTER_PORT": "1"}}}`:                                                                              1,
		`"cluster": {"enforce_default_request": false}`:                                                                             1,
		`"node_pools": {"p": {"match": {"operator": "==", ` + condition + `}}}`:                                                     1,
		`"cluster": {"enforce_default_request": true}`:                                                                              2,
		`"jobs": {"i": {}, "j": {"on_lost": "continue"}}`:                                                                           2,
		`"jobs": {"j": {"env": {"A": "$(CLUSTERCTL_TASK)"}}}`:                                                                       2,
		`"jobs": {"j": {"replicas": 2, "env": {"MASTER_PORT": "1"}}}`:                                                               2,
		`"node_pools": {"p": {"match": {"operator": "endswith", ` + condition + `}}}`:                                               2,
		`"jobs": {"j": {"constraint": [{"prefer": {"operator": "!", "terms": [{"operator": "strcontains", ` + condition + `}]}}]}}`: 2,
		`"queues": {"a": {"order": "a value that no file lists"}}`:                                                                  Newest,
	} {
		var spec schema.Spec
		if err := json.Unmarshal([]byte("{"+members+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		if got := Of(&spec); got != want {
			t.Errorf("{%s} has format %d, want %d", members, got, want)
		}
	}
}

type grownNode struct {
	schema.Node
	Racks []string `json:"racks,omitempty"`
}

func TestAMemberThatNoFileListsCountsAsTheNewest(t *testing.T) {
	node := grownNode{Racks: []string{}}
	node.Features = []schema.Feature{}
	if got := Of(&node); got != First {
		t.Errorf("with members that JSON leaves out, it has format %d", got)
	}
	node.Racks = []string{"r1"}
	if got := Of(&node); got != Newest {
		t.Errorf("with the member, it has format %d", got)
	}
	if got := Unlisted(reflect.TypeFor[[]*grownNode]()); !slices.Equal(got, []string{"format.grownNode racks"}) {
		t.Errorf("unlisted are %q", got)
	}
}

// A member that is always written would keep every record from being read by an older release.
func TestNewMembersAreLeftOutUnlessSet(t *testing.T) {
	for name, got := range map[string]Number{
		"spec": Of(schema.NewSpec()), "queue": Of(new(schema.NewQueue())), "gpu_policy": Of(new(schema.NewGPUPolicy())),
		"job":  Of(&schema.Job{Spec: new(schema.NewJobSpec()), Tasks: []schema.Task{{Attempt: schema.Attempt{Stop: &schema.Stop{}, Exit: &schema.Exit{}}}}}),
		"node": Of(&schema.Node{Devices: []schema.Device{{}}, Confinement: schema.Confinement{CPU: true}, Drain: &schema.Drain{}}),
	} {
		if got != First {
			t.Errorf("a default %s has format %d", name, got)
		}
	}
}
