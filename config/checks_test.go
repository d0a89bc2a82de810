package config

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var eviction = []api.JobImpact{{Job: "train", Queue: "nlp", Tasks: 2, GPUHoursLost: 0.5, Nodes: []schema.NodeName{"n1"}}}

// checkImpact returns the warnings for a plan that evicts some jobs.
func checkImpact(t *testing.T, configuration *Configuration, evictions []api.JobImpact) []Diagnostic {
	t.Helper()
	none := []api.JobImpact{}
	impact, err := json.Marshal(api.Impact{
		Evictions: append(none, evictions...), Starts: none, Stops: none, Stranded: none, Violations: []api.Violation{}, Moves: []api.Move{},
	})
	if err != nil {
		t.Fatal(err)
	}
	warnings, err := configuration.Check(impact)
	if err != nil {
		t.Fatal(err)
	}
	return warnings.List()
}

func TestChecks(t *testing.T) {
	configuration, err := Evaluate(write(t, lines(tree{
		"a.hcl": `module "team" {|source = "./m"|for_each = toset(["a", "nlp", "vision"])|name = each.key|}
			check "size" {
			  assert {|condition = length(module.team) < 3|error_message = "There are ${length(module.team)} teams."|}
			  assert {|condition = alltrue([for e in plan.evictions : e.due_in == "0s" && !e.needs_approval && e.id == null])|error_message = "Never."|}
			  assert {|condition = sum(concat([0], plan.evictions[*].gpu_hours_lost)) < 0.6|error_message = "Too much is lost."|}
			  assert {|condition = alltrue([for e in plan.evictions : { nlp = true }[e.queue]])|error_message = "Never."|}
			}`,
		"m/a.hcl": `variable "name" {}|queue "this" { name = var.name }
			check "safe" {|assert {|condition = !contains(plan.evictions[*].queue, queue.this)|error_message = "It evicts from ${var.name}."|}|}`,
	})), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if shown := render(t, configuration.Warnings, 0); !strings.HasPrefix(shown, "Warning: Check failed") || !strings.HasSuffix(shown, "\n\nThere are 3 teams.\n") {
		t.Error(shown)
	}
	for _, each := range []struct {
		evictions []api.JobImpact
		want      []string
	}{
		{eviction, []string{"check.safe: It evicts from nlp."}},
		{nil, nil},
		{append(eviction, api.JobImpact{Queue: "vision", GPUHoursLost: 0.25}), []string{
			"check.size: Too much is lost.",
			`check.size: It cannot be evaluated for this plan. There is no key "vision" here. The keys are: nlp.`,
			`check.safe: It evicts from nlp. module.team["vision"]: It evicts from vision.`,
		}},
	} {
		var got []string
		for _, warning := range checkImpact(t, configuration, each.evictions) {
			if got = append(got, warning.Address+": "+warning.Detail); warning.Severity != Warning {
				t.Errorf("%+v is no warning", warning)
			}
		}
		if diff := cmp.Diff(each.want, got); diff != "" {
			t.Error(diff)
		}
	}
	if warnings := configuration.Warnings.List(); len(warnings) != 1 {
		t.Errorf("checking plans changed the load's warnings: %+v", warnings)
	}
}

func TestAFailedLoadKeepsItsWarnings(t *testing.T) {
	_, err := Load(write(t, lines(tree{"a.hcl": `queue "q" { weight = "x" }|check "c" {|assert {|condition = false|error_message = "No."|}|}`})), Options{})
	diagnostics, _ := errors.AsType[*Diagnostics](err)
	if list := diagnostics.List(); len(list) != 2 || list[0].Severity != Error || list[1].Severity != Warning {
		t.Errorf("got %+v", list)
	}
}

func TestAnAssertKnowsEveryFieldOfTheImpact(t *testing.T) {
	want := map[string][]string{}
	for list := range reflect.TypeFor[api.Impact]().Fields() {
		if list.Type.Kind() != reflect.Slice || list.Type.Elem().Kind() != reflect.Struct {
			continue
		}
		listName, _, _ := strings.Cut(list.Tag.Get("json"), ",")
		for field := range list.Type.Elem().Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if _, hasZero := omittedFields[name]; hasZero != (options != "") {
				t.Errorf("%s belongs in omittedFields if, and only if, the JSON may leave it out", name)
			}
			want[listName] = append(want[listName], name)
		}
	}
	if diff := cmp.Diff(want, impactFields); diff != "" {
		t.Error(diff)
	}
}

func TestLifecycleAndRemoved(t *testing.T) {
	spec := mustLoad(t, lines(tree{
		"a.hcl": `module "m" { source = "./m" }
			cluster {|lifecycle { prevent_destroy = true }|}
			job "j" {
			  for_each = { yes = true, no = false, unsaid = null }
			  command  = ["x"]
			  lifecycle {|prevent_destroy = each.value|precondition {|condition = each.key != ""|error_message = "Never."|}|}
			}
			removed { from = job.a }
			removed {|from = job["b.c"]|lifecycle { destroy = true }|}
			removed { from = job.sweep["d"] }
			removed {|count = 2|from = job.web[count.index]|}`,
		"m/a.hcl": `removed {|for_each = toset(["e"])|from = "${each.key}-notebook"|}`,
	}), Options{})
	if diff := cmp.Diff([]schema.JobName{"a", "b.c", "d", "e-notebook", "web", "web-1"}, slices.Sorted(slices.Values(spec.Removed))); diff != "" {
		t.Error(diff)
	}
	want := map[schema.Address]bool{{Type: schema.ClusterBlock}: true, {Type: schema.JobBlock, Name: "yes"}: true, {Type: schema.JobBlock, Name: "no"}: false}
	if !maps.Equal(want, spec.PreventDestroy) {
		t.Errorf("got %v", spec.PreventDestroy)
	}
}
