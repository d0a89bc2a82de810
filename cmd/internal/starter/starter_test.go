package starter

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func node(name schema.NodeName, model string, gpus int, state schema.NodeState) api.Node {
	node := api.Node{Name: name, State: state, Attributes: schema.Attributes{schema.GPUModelAttribute: model}}
	for range gpus {
		node.Devices = append(node.Devices, api.Device{Device: schema.Device{Type: schema.GPU}})
	}
	return node
}

func draft(t *testing.T, nodes ...api.Node) string {
	t.Helper()
	source, err := Configuration(nodes)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func load(t *testing.T, source string) *schema.Spec {
	t.Helper()
	filename := filepath.Join(t.TempDir(), "cluster.hcl")
	if err := os.WriteFile(filename, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	spec, err := config.Load(filename, config.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	if _, changed, err := config.Format(filename); changed || err != nil {
		t.Errorf("fmt would change it (%v):\n%s", err, source)
	}
	return spec
}

func TestAPoolForEachModel(t *testing.T) {
	const ready = schema.NodeReady
	nodes := []api.Node{
		node("a1", "NVIDIA A100", 8, ready), node("a2", "NVIDIA A100", 4, ready), node("a3", "nvidia/a100", 2, ready),
		node("cpu", "T4", 0, ready), node("gone", "V100", 8, schema.NodeLost), node("nameless", "", 1, ready),
		node("digit", "4090", 1, ready), node("decomposed", "e\u0301", 1, ready), node("kanji", "日本", 1, ready),
		node("odd", "x\"\n}\njob \"y\" {${file(\"z\")}\x1b[2J", 1, ready),
	}
	source := draft(t, nodes...)
	spec, got := load(t, source), map[schema.PoolName]string{}
	for name, pool := range spec.NodePools {
		members := pool.Hosts
		for _, node := range nodes {
			if pool.Match != nil && pool.Match.Holds(node.Attributes) {
				members = append(members, schema.HostPattern(node.Name))
			}
		}
		got[name] = fmt.Sprint(members, " ", pool.Expect)
	}
	if diff := cmp.Diff(map[schema.PoolName]string{
		"nvidia-a100": "[a1 a2] 4 gpu", "nvidia-a100-2": "[a3] 2 gpu", "gpu-4090": "[digit] 1 gpu",
		"e": "[decomposed] 1 gpu", "gpu": "[kanji] 1 gpu", "x-job-y-file-z-2j": "[odd] 1 gpu",
	}, got); diff != "" {
		t.Error(diff)
	}
	if len(spec.Jobs) > 0 || strings.ContainsFunc(source, func(character rune) bool { return character != '\n' && !unicode.IsPrint(character) }) {
		t.Errorf("a model did not stay text:\n%q", source)
	}
}

func TestTheCommentedExamplesAreValid(t *testing.T) {
	commentedCode := regexp.MustCompile(`(?m)^( *)# (name =|node_pool |job |  |})`)
	for _, source := range []string{draft(t), draft(t, node("a", "A100", 8, schema.NodeReady))} {
		if spec := load(t, commentedCode.ReplaceAllString(source, "$1$2")); spec.Cluster.Name == "" || len(spec.NodePools) != 1 || len(spec.Jobs) != 1 {
			t.Errorf("without its comment signs, this gives %+v:\n%s", spec, source)
		}
	}
}
