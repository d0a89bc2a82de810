package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func heading(cluster, place string, version schema.Version) string {
	return console.Safe(fmt.Sprintf("%s at %s, version %d", joinSet(" ", "Cluster", cluster), place, version))
}

// Plan returns a plan for the cluster at place.
func Plan(plan api.Plan, place string, palette console.Palette) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n", palette.Paint(console.Bold, heading(plan.Cluster, place, plan.Basis.Version)))
	for _, resource := range plan.ResourceChanges {
		fmt.Fprintf(&text, "  %s\n", resourceLine(resource, palette))
		for _, argument := range resource.Change.Arguments {
			fmt.Fprintf(&text, "      %s\n", argumentLine(argument, palette))
		}
	}
	if len(plan.ResourceChanges) > 0 {
		text.WriteString("\n")
	}
	if len(plan.Warnings) > 0 {
		fmt.Fprintln(&text, palette.Paint(console.Yellow, "Warnings"))
		for _, warning := range plan.Warnings {
			fmt.Fprintf(&text, "  %s\n", console.Safe(joinSet(": ", warning.Address, warning.Message)))
		}
		text.WriteString("\n")
	}
	summary := "No changes. The cluster matches the configuration."
	if len(plan.ResourceChanges) > 0 {
		summary = fmt.Sprintf("Plan: %d to add, %d to change, %d to destroy.", count(plan, api.Create), count(plan, api.Update), count(plan, api.Delete))
	}
	fmt.Fprintln(&text, palette.Paint(console.Bold, summary))
	return text.String()
}

// Applied returns the last line of an apply.
func Applied(plan api.Plan, result api.ApplyResult, palette console.Palette) string {
	return fmt.Sprintf("\n%s %d added, %d changed, %d destroyed. The cluster is at version %d.\n",
		palette.Paint(console.Green, "Apply complete:"), count(plan, api.Create), count(plan, api.Update), count(plan, api.Delete), result.Version)
}

// count takes a replacement as both a deletion and a creation.
func count(plan api.Plan, action api.Action) int {
	total := 0
	for _, resource := range plan.ResourceChanges {
		if slices.Contains(resource.Change.Actions, action) {
			total++
		}
	}
	return total
}

func sign(action api.Action, palette console.Palette) string {
	switch action {
	case api.Create:
		return palette.Paint(console.Green, "+")
	case api.Delete:
		return palette.Paint(console.Red, "-")
	default:
		return palette.Paint(console.Yellow, "~")
	}
}

func resourceLine(resource api.ResourceChange, palette console.Palette) string {
	var signs []string
	for _, action := range resource.Change.Actions {
		signs = append(signs, sign(action, palette))
	}
	line := strings.Join(signs, "/") + " " + console.Safe(resource.Address)
	if resource.Change.Reason != "" {
		line += " (" + console.Safe(resource.Change.Reason) + ")"
	}
	return line
}

func argumentLine(argument api.ArgumentChange, palette console.Palette) string {
	action, value := api.Update, argument.Before+" -> "+argument.After
	if argument.Before == "" {
		action, value = api.Create, argument.After
	} else if argument.After == "" {
		action, value = api.Delete, argument.Before
	}
	line := sign(action, palette) + " " + console.Safe(argument.Path+" = "+value)
	if argument.ForcesReplacement {
		line += " " + palette.Paint(console.Red, "(forces replacement)")
	}
	return line
}
