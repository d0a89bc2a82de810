package reconcile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// expectExportIsExact checks that what is written for a spec loads as that spec, and plans as empty.
func expectExportIsExact(t *testing.T, spec *schema.Spec) {
	t.Helper()
	source, err := config.Write(spec)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	filename := filepath.Join(t.TempDir(), "cluster.hcl")
	if err := os.WriteFile(filename, source, 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := config.Load(filename, config.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	expect(t, loaded, spec)
	planned, err := Plan(Live{Snapshot: schema.Snapshot{Spec: spec}}, api.PlanRequest{Spec: loaded})
	if err != nil || len(planned.ResourceChanges) > 0 {
		t.Errorf("the plan has %v, and the error %v", outline(planned), err)
	}
	if _, changed, err := config.Format(filename); changed || err != nil {
		t.Errorf("fmt would change it (%v):\n%s", err, source)
	}
}

func TestExportOfTheExamples(t *testing.T) {
	files, err := filepath.Glob("../examples/*/*.hcl")
	if err != nil || len(files) == 0 {
		t.Fatal("there are no examples:", err)
	}
	examples := map[string]bool{}
	for _, file := range files {
		examples[filepath.Dir(file)] = true
	}
	for example := range examples {
		t.Run(filepath.Base(example), func(t *testing.T) {
			spec, err := config.Load(example, config.Options{})
			if err != nil {
				t.Fatal(err)
			}
			expectExportIsExact(t, spec)
		})
	}
}

func TestExportOfRandomSpecs(t *testing.T) {
	for seed := range 150 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			spec := awkwardSpec(dice.New(seed))
			if problems := spec.Validate(); len(problems) > 0 {
				t.Fatal(problems)
			}
			spec.Canonicalize()
			expectExportIsExact(t, spec)
		})
	}
}

var (
	printablePieces = []string{"${", "$${", "%{", "%%{", "$", "%", "{", "}", "~}", `"`, `\`, `\n`, `\u0024`, "#", "/*", "<<EOT", "EOT", "for", "null", "a.b", "1", "é", "\u0301", "日本", "🙂"}
	otherPieces     = []string{"\n", "\n", "\n", "\nEOT\n", " ", "  ", "\t", "\r", "\r\n", "\x1b[2J", "\u00a0", "\u2028", "\u202e", "\ufeff", "\U000e0001"}
	awkwardNames    = []string{"0", "1e3", "a.b", "a-b", "a-", "for", "null", "true", "each", "default", "7.0"}
)

// awkwardText is in the form NFC, as is every text that the language reads.
func awkwardText(d dice.Dice, pieces ...[]string) string {
	var text strings.Builder
	for range 1 + d.IntN(8) {
		text.WriteString(dice.Pick(d, dice.Pick(d, pieces...)...))
	}
	return norm.NFC.String(text.String())
}

func awkwardSpec(d dice.Dice) *schema.Spec {
	word := func() string { return awkwardText(d, printablePieces) }
	text := func() string { return awkwardText(d, printablePieces, printablePieces, otherPieces) }
	script := func() string { return text() + "\n" + text() + "\n" }
	spec, name := d.Spec(), dice.Pick(d, awkwardNames...)
	spec.Cluster.Description, spec.Cluster.Preemption.Description = text(), script()
	spec.Nodes[schema.NodeName(name)] = schema.NodeSettings{Attributes: schema.Attributes{schema.AttributeName(word()): script(), schema.AttributeName(name): text()}}
	spec.Placements[schema.PlacementName(name)] = schema.Placement{Same: schema.AttributeName(word()), Require: &schema.Condition{
		Operator: schema.Or, Terms: []schema.Condition{
			{Operator: schema.Contains, Attribute: schema.AttributeName(word()), Operands: []schema.Operand{{Kind: schema.TextOperand, Text: text()}, {Kind: schema.NullOperand}}},
			{Operator: schema.Not, Terms: []schema.Condition{{Operator: schema.Less, Attribute: schema.AttributeName(name), Operands: []schema.Operand{dice.Pick(d,
				schema.Operand{Kind: schema.NumberOperand, Text: "-1.25"}, schema.Operand{Kind: schema.AttributeOperand, Text: word()})}}}},
		},
	}}
	queue := schema.NewQueue()
	queue.Weight, queue.Placements = 0.001+d.Float64(), []schema.PlacementName{schema.PlacementName(name)}
	spec.Queues[schema.QueueName(name)] = queue
	spec.Moved = []schema.Moved{{From: schema.QueueName(dice.Pick(d, "old", "0.ld")), To: schema.QueueName(name)}}
	spec.Jobs = map[schema.JobName]schema.JobSpec{}
	for range 3 {
		job := d.Job(spec)
		job.Description, job.Workdir = dice.Pick(d, text(), script()), "/"+text()
		job.Command = []string{word(), dice.Pick(d, text(), script()), dice.Pick(d, "", script())}
		job.Env = schema.Environment{text(): script(), word(): text()}
		job.Resources[schema.Memory] = schema.Quantity(d.IntN(1 << 30))
		spec.Jobs[schema.JobName(dice.Pick(d, awkwardNames...))] = job
	}
	return spec
}
