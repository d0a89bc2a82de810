package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/schema"
)

// roundTrip writes a spec, and checks that the file is in the standard layout and gives the
// same spec. It does not validate.
func roundTrip(t *testing.T, spec *schema.Spec) string {
	t.Helper()
	source, err := Write(spec)
	if err != nil {
		t.Fatalf("%v\n%.4000s", err, source)
	}
	filename := filepath.Join(write(t, tree{"a.hcl": string(source)}), "a.hcl")
	l := newLoader()
	read, err := l.decode(filename, Options{})
	if err = errors.Join(err, l.diagnostics.asError()); err != nil {
		t.Fatal(err)
	}
	if read.Canonicalize(); !reflect.DeepEqual(spec, read) {
		t.Fatalf("%.4000s", cmp.Diff(spec, read))
	}
	if _, changed, err := Format(filename); changed || err != nil {
		t.Fatalf("fmt would change it (%v):\n%.4000s", err, source)
	}
	return string(source)
}

func everyArgument(t *testing.T) *schema.Spec {
	t.Helper()
	spec := new(schema.Spec)
	encoded, err := os.ReadFile("testdata/every_argument.json")
	if err = errors.Join(err, json.Unmarshal(encoded, spec)); err != nil {
		t.Fatal(err)
	}
	return spec
}

func specOfCommand(words ...string) *schema.Spec {
	spec, job := schema.NewSpec(), schema.NewJobSpec()
	job.Command = append([]string{"echo"}, words...)
	spec.Jobs = map[schema.JobName]schema.JobSpec{"j": job}
	spec.Canonicalize()
	return spec
}

func TestWriteEveryArgument(t *testing.T) { roundTrip(t, everyArgument(t)) }

func TestWriteAsAPersonWould(t *testing.T) {
	tidy, err := os.ReadFile("testdata/written.hcl")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(tidy), roundTrip(t, mustLoad(t, tree{"a.hcl": string(tidy)}, Options{}))); diff != "" {
		t.Error(diff)
	}
}

func TestWriteWithoutQueues(t *testing.T) {
	for source, want := range map[string]string{
		`cluster { packing = "pack" }`:               "# Everything is at its default.\ncluster {}\n",
		`job "j" { command = ["true"] }`:             "job \"j\" {\n  command = [\"true\"]\n}\n",
		"moved {\nfrom = \"a\"\nto = \"default\"\n}": "moved {\n  from = queue.a\n  to   = \"default\"\n}\n",
	} {
		if got := roundTrip(t, mustLoad(t, tree{"a.hcl": source}, Options{})); got != want {
			t.Errorf("%s is written as\n%s", source, got)
		}
	}
}

func TestWriteKeepsEmptyListsApart(t *testing.T) {
	spec := everyArgument(t)
	policy := spec.GPUPolicies["strict"]
	policy.Allowed, policy.IgnoreXids = []schema.GPURef{}, nil
	spec.GPUPolicies["strict"] = policy
	if source := roundTrip(t, spec); strings.Count(source, "= []\n") != 4 {
		t.Errorf("allowed, ignore_xids and two of submit are not all []:\n%s", source)
	}
}

func TestWriteEveryShortText(t *testing.T) {
	texts := []string{""}
	for next := 0; len(texts[next]) < 4; next++ {
		for _, character := range "$%{\\\n x" {
			texts = append(texts, texts[next]+string(character))
		}
	}
	var scripts []string
	for _, text := range texts {
		scripts = append(scripts, text+"\n"+text+"\n")
	}
	roundTrip(t, specOfCommand(texts...))
	roundTrip(t, specOfCommand(scripts...))
}

func TestWriteLongTexts(t *testing.T) {
	roundTrip(t, specOfCommand(strings.Repeat("$a${b}%$${\n", 3000), strings.Repeat("x\n", 21_000)))
}

func TestWriteSaysWhatNoFileCanGive(t *testing.T) {
	conditional := func(operator schema.Operator, operand schema.Operand) *schema.Spec {
		condition := &schema.Condition{Operator: operator, Attribute: "a", Operands: []schema.Operand{operand}}
		return &schema.Spec{Cluster: schema.NewCluster(), Placements: map[schema.PlacementName]schema.Placement{"p": {Require: condition}}}
	}
	for want, spec := range map[string]*schema.Spec{
		`job "j" holds`:       specOfCommand("e\u0301"),
		`placement "p" holds`: conditional(schema.Less, schema.Operand{Kind: schema.NumberOperand, Text: "0.12345678901234567890123"}),
		"refuses a part":      conditional(schema.Contains, schema.Operand{Kind: schema.AttributeOperand, Text: "b"}),
	} {
		if source, err := Write(spec); len(source) == 0 || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, and got %v with\n%s", want, err, source)
		}
	}
	if err := readBack(strings.Repeat("\n", 9<<20), nil); err == nil || !strings.Contains(err.Error(), "9.0 MiB, and one file holds at most 8") {
		t.Errorf("a file beyond the limit: %v", err)
	}
}

// TestWriteKnowsEveryField fails when schema gains a field that writeObjects does not write.
func TestWriteKnowsEveryField(t *testing.T) {
	spec := everyArgument(t)
	original := writeObjects(spec)
	written := map[string]bool{}
	vary(t, reflect.ValueOf(*spec), nil, func(fields []string, changed reflect.Value) {
		differs := !cmp.Equal(original, writeObjects(new(changed.Interface().(schema.Spec))))
		for _, field := range fields {
			written[field] = written[field] || differs
		}
	})
	for field, isWritten := range written {
		if !isWritten && field != "JobSpec.Input" { // Only run sets that one.
			t.Errorf("no change to %s changes what is written", field)
		}
	}
	if !written["PortRequest.Count"] {
		t.Error("the walk does not reach nested blocks")
	}
}

// vary calls try with copies of value that each differ in one place, and the fields that lead there.
func vary(t *testing.T, value reflect.Value, fields []string, try func([]string, reflect.Value)) {
	changed := reflect.New(value.Type()).Elem()
	switch value.Kind() {
	case reflect.Struct:
		if value.Type() == reflect.TypeFor[schema.OutputValue]() { // It writes itself.
			break
		}
		for index := range value.NumField() {
			field := value.Type().Name() + "." + value.Type().Field(index).Name
			vary(t, value.Field(index), append([]string{field}, fields...), func(fields []string, part reflect.Value) {
				changed.Set(value)
				changed.Field(index).Set(part)
				try(fields, changed)
			})
		}
		return
	case reflect.Map, reflect.Slice, reflect.Pointer:
		varyContainer(t, value, fields, try)
		return
	case reflect.String:
		changed.SetString(value.String() + "x")
	case reflect.Bool:
		changed.SetBool(!value.Bool())
	case reflect.Int, reflect.Int64:
		changed.SetInt(value.Int() + 1)
	case reflect.Float64:
		changed.SetFloat(value.Float() + 1)
	default:
		t.Fatalf("%v is a %s, which this test cannot vary yet", fields, value.Kind())
	}
	try(fields, changed)
}

// varyContainer tries nil, and varies each element.
func varyContainer(t *testing.T, value reflect.Value, fields []string, try func([]string, reflect.Value)) {
	kind := value.Type()
	try(fields, reflect.Zero(kind))
	if value.IsNil() || kind.Elem() == reflect.TypeFor[schema.Condition]() || kind == reflect.TypeFor[schema.IndexSet]() { // These write themselves.
		return
	}
	if kind.Kind() == reflect.Pointer {
		vary(t, value.Elem(), fields, func(fields []string, part reflect.Value) { try(fields, part.Addr()) })
		return
	}
	for key, element := range value.Seq2() {
		vary(t, element, fields, func(fields []string, part reflect.Value) {
			var changed reflect.Value
			if kind.Kind() == reflect.Slice {
				changed = reflect.AppendSlice(reflect.Zero(kind), value)
				changed.Index(int(key.Int())).Set(part)
			} else {
				changed = reflect.MakeMap(kind)
				for other, same := range value.Seq2() {
					changed.SetMapIndex(other, same)
				}
				changed.SetMapIndex(key, part)
			}
			try(fields, changed)
		})
	}
}

func TestWriteManyJobs(t *testing.T) {
	spec := schema.NewSpec()
	spec.Queues = map[schema.QueueName]schema.Queue{"batch": schema.NewQueue()}
	spec.Jobs = map[schema.JobName]schema.JobSpec{}
	models := []schema.Operand{{Kind: schema.TextOperand, Text: "V100M16"}, {Kind: schema.TextOperand, Text: "V100M32"}}
	for index := range 8152 {
		job := schema.NewJobSpec()
		job.Command = []string{"python", "train.py", fmt.Sprint("--seed=", index)}
		job.Resources = schema.Amount{schema.CPU: 3152, schema.Memory: 5600 << 20, schema.GPU: 460}
		job.Constraints = []schema.Placement{{Require: &schema.Condition{Operator: schema.Contains, Attribute: "gpu_model", Operands: models}}}
		spec.Jobs[schema.JobName(fmt.Sprintf("openb-pod-%04d", index))] = job
	}
	spec.Canonicalize()
	// Write has read the source back, under the language's limits.
	if source, err := Write(spec); err != nil || strings.Count(string(source), "\njob ") != 8152 {
		t.Errorf("%d bytes, and %v", len(source), err)
	}
}
