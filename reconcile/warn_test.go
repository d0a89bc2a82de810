package reconcile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func comparing(attribute, kind, text string) string {
	return fmt.Sprintf(`{"operator": "==", "attribute": %q, "operands": [{"kind": %q, "text": %q}]}`, attribute, kind, text)
}

func requiring(condition string) string { return `"placements": {"p": {"require": ` + condition + `}}` }

// repeated has 100 objects, as for_each makes them. Each # in the object is its number.
func repeated(kind, object string) string {
	var members []string
	for number := 100; number < 200; number++ {
		members = append(members, strings.ReplaceAll(`"o#": `+object, "#", fmt.Sprint(number)))
	}
	return fmt.Sprintf(`%q: {%s}`, kind, strings.Join(members, ","))
}

func warningsOf(t *testing.T, live Live, desired string) (lines []string) {
	t.Helper()
	for _, warning := range plan(t, live, desired).Warnings {
		lines = append(lines, warning.Address+": "+warning.Message)
	}
	return lines
}

func rackedNode() schema.Node {
	node := gpuNode("n1", 8)
	node.Attributes = schema.Attributes{"rack": "r1"}
	return node
}

func TestWarningsThatNeedNodes(t *testing.T) {
	const typo = `no node has the attribute "rak" (did you mean "rack"?)`
	rak, null := comparing("rak", "text", "r1"), comparing("rak", "null", "")
	for name, test := range map[string]struct {
		desired string
		want    []string
	}{
		"require":       {requiring(`{"operator": "!", "terms": [` + rak + `]}`), []string{"placement.p: " + typo}},
		"right side":    {requiring(comparing("rack", "attribute", "rak")), []string{"placement.p: " + typo}},
		"nothing near":  {requiring(comparing("colour", "text", "red")), []string{`placement.p: no node has the attribute "colour"`}},
		"another value": {requiring(comparing("rack", "text", "r9")), nil},
		"null":          {requiring(null), nil},
		"null or":       {requiring(`{"operator": "||", "terms": [` + null + `,` + rak + `]}`), nil},
		"simulated":     {requiring(comparing("simulated", "text", "true")), nil},
		"declared":      {requiring(rak) + `, "node_pools": {"all": {"attributes": {"rak": "r1"}}}`, nil},
		"the node":      {`"placements": {"p": {"same": "node", "affinity": [{"scope": "node", "among": "all"}]}}`, nil},
		"every use": {`"placements": {"a": {"same": "rak"}, "b": {"affinity": [{"scope": "rak", "among": "all"}]}, "c": {"anti_affinity": [{"scope": "rak", "among": "all"}]},
			"d": {"cardinality": [{"scope": "rak", "among": "all", "max": 2}]}}, ` + oneJob(`, "constraint": [{"prefer": `+rak+`}]`),
			[]string{"placement.a: " + typo + ". Likewise placement.b, placement.c, placement.d, job.j"}},
		"match": {`"node_pools": {"all": {"attributes": {"rak": "r1"}}, "p": {"match": ` + rak + `}}`, []string{
			`node_pool.p: no node has the attribute "rak" before it is in a pool, and match does not see what pools declare`,
			"node_pool.p: it matches no node, or only nodes that another pool's hosts name",
		}},
		"hosts": {`"node_pools": {"a": {"hosts": ["n*"]}, "b": {"hosts": ["m*"]}, "rest": {}}`, []string{"node_pool.b: it matches no node: none has a name that fits its hosts"}},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, warningsOf(t, cluster(t, "", rackedNode()), test.desired), test.want)
			expect(t, warningsOf(t, cluster(t, test.desired, rackedNode()), test.desired), test.want)
			expect(t, warningsOf(t, cluster(t, test.desired), test.desired), nil)
		})
	}
}

func TestWarningsThatNeedNoNodes(t *testing.T) {
	const ports = "port_range.r: it overlaps the kernel's default ephemeral range 32768-60999 in %s, where an outgoing connection can take a task's port"
	const percentage = "queue.c: its guarantee is a percentage of that of queue.b, which is guaranteed "
	tree := func(a, b, c string) string {
		return fmt.Sprintf(`"queues": {"a": {"guarantee": %s}, "b": {"parent": "a", "guarantee": %s}, "c": {"parent": "b", "guarantee": %s}}`, a, b, c)
	}
	for desired, want := range map[string]string{
		`"port_ranges": {"r": {"ports": ["20000-60000"]}}`:                             fmt.Sprintf(ports, "32768-60000"),
		`"port_ranges": {"r": {"ports": ["30000-32768", "60999-62000"]}}`:              fmt.Sprintf(ports, "32768, 60999"),
		`"port_ranges": {"r": {"ports": ["20000-65535"], "exclude": ["32768-60999"]}}`: "",
		tree(`"50%"`, `{}`, `"50%"`):                                                   percentage + "nothing",
		tree(`{"gpu": 8}`, `"50%"`, `{"cpu": "50%"}`):                                  percentage + "no cpu",
		tree(`{"gpu": 8}`, `"50%"`, `"50%"`):                                           "",
		`"node_pools": {"p": {"partition": true}}, "queues": {"a": {"guarantee": "50%", "partition": {"p": {}}}, "b": {"parent": "a"},
			"c": {"parent": "b", "partition": {"p": {"guarantee": "50%"}}}}`: "queue.c: its guarantee in the partition p is a percentage of that of queue.a, which is guaranteed nothing",
		`"node_pools": {"p": {"partition": true}}, "queues": {"a": {}, "c": {"parent": "a", "partition": {"p": {"guarantee": "50%"}}}}`: "",
		`"queues": {"a": {}, "b": {}}, "moved": [{"from": "a", "to": "b"}, {"from": "gone", "to": "b"}]`:                                "moved.a: queue.a is still a leaf, so its jobs stay there and none goes to queue.b",
	} {
		expect(t, strings.Join(warningsOf(t, cluster(t, desired), desired), "\n"), want)
	}
}

func TestARepeatedMistakeIsOneWarning(t *testing.T) {
	for _, desired := range []string{
		repeated("placements", `{"same": "rak"}`),
		repeated("node_pools", `{"hosts": ["m#-*"]}`),
		repeated("port_ranges", `{"ports": ["40#"]}`),
		repeated("queues", `{"guarantee": {"gpu": #}}`),
		repeated("queues", `{"preemptible": false}`),
		strings.Replace(repeated("queues", `{"parent": "top", "guarantee": "1%"}`), "{", `{"top": {},`, 1),
		repeated("jobs", `{"command": ["a"], "resources": {"gpu": 9}}`),
	} {
		got := warningsOf(t, cluster(t, "", rackedNode()), desired)
		if len(got) != 1 || !strings.Contains(got[0], ".o100: ") || !strings.HasSuffix(got[0], " and 79 more") {
			t.Errorf("%.60s gave %q", desired, got)
		}
	}
	partitions := repeated("node_pools", `{"hosts": ["m#-*"], "partition": true}`) + "," + repeated("queues", `{"partition": {"o#": {"guarantee": {"gpu": 1}}}}`)
	got := warningsOf(t, cluster(t, "", rackedNode()), partitions)
	if len(got) != 2 || !strings.Contains(got[1], "Likewise queue.o101 (1 gpu in o101), ") {
		t.Errorf("100 empty partitions gave %q", got)
	}
	got = warningsOf(t, cluster(t, "", rackedNode()), repeated("placements", `{"same": "row#"}`))
	if len(got) != 11 || !strings.Contains(got[10], "90 more attributes that no node has: row110, ") {
		t.Errorf("100 unknown attributes gave %q", got)
	}
}
