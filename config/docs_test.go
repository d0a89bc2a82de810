package config

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualMatchesTheLanguage(t *testing.T) {
	examples, _ := examplesOf(t, "language.md")
	if queue := mustLoad(t, tree{"a.hcl": examples[0]}, Options{}).Jobs["train"].Queue; queue != "nlp" {
		t.Errorf("the example's job is in %q", queue)
	}
}

func TestTheManualsBlocksForSharing(t *testing.T) {
	examples, _ := examplesOf(t, "language.md")
	found := 0
	for _, example := range examples {
		if strings.Contains(example, "gpu_type ") || strings.Contains(example, "allowance {") || strings.Contains(example, "maintenance ") {
			mustLoad(t, tree{"a.hcl": example}, Options{})
			found++
		}
	}
	if found != 3 {
		t.Errorf("found %d examples", found)
	}
}

// examplesOf returns the HCL examples of a page of the manual.
func examplesOf(t *testing.T, page string) (examples []string, content string) {
	t.Helper()
	data, err := os.ReadFile("../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range strings.Split(string(data), "```hcl\n")[1:] {
		example, _, _ := strings.Cut(part, "```")
		examples = append(examples, example)
	}
	return examples, string(data)
}

func TestTheManualsModule(t *testing.T) {
	examples, manual := examplesOf(t, "modules.md")
	contents := tree{"modules/team/main.hcl": examples[0], "envs/production/main.hcl": examples[1]}
	t.Chdir(write(t, contents))
	spec, err := Load("envs/production", Options{})
	if err != nil || spec.Jobs["vision-notebook"].Queue != "vision" || outputsOf(spec)["nlp_queue"] != `"nlp"` {
		t.Fatal(spec, err)
	}
	contents["envs/production/main.hcl"] = strings.Replace(examples[1], "gpus = each", "gpus = -each", 1)
	t.Chdir(write(t, contents))
	_, err = Load("envs/production", Options{})
	if shown := render(t, err, 0); !strings.Contains(manual, shown) {
		t.Errorf("the manual lacks:\n%s", shown)
	}
}

func TestTheManualsChecks(t *testing.T) {
	examples, manual := examplesOf(t, "checks.md")
	configuration, err := Evaluate(write(t, tree{"a.hcl": strings.ReplaceAll(examples[0], `"serving" {}`, `"serving" { name = "nlp" }`), "b.hcl": strings.ReplaceAll(examples[1], "nlp", "speech")}), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if warnings := checkImpact(t, configuration, eviction); len(warnings) != 1 || warnings[0].Detail != "This evicts train." {
		t.Errorf("got %+v", warnings)
	}
	for list, fields := range impactFields {
		if !strings.Contains(manual, "`plan."+list+"`") || !strings.Contains(manual, "`"+strings.Join(fields, "`, `")+"`") {
			t.Errorf("the manual lacks plan.%s or one of its fields", list)
		}
	}
}

func TestTheManualsService(t *testing.T) {
	examples, _ := examplesOf(t, "services.md")
	if web := mustLoad(t, tree{"a.hcl": examples[0]}, Options{}).Jobs["web"]; !web.CanRoll() || web.Ready == nil {
		t.Errorf("the example does not roll: %+v", web)
	}
}
