package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Events returns a line for each event. No line depends on the others, so more can follow.
func Events(events []api.Event) string {
	var text strings.Builder
	for _, event := range events {
		line := fmt.Sprintf("%s  %-8s  %s", moment(event.At), event.Kind, joinSet(": ", subjectOf(event), event.Message))
		text.WriteString(console.Safe(strings.ReplaceAll(line, "\n", " ")) + "\n")
	}
	return text.String()
}

// subjectOf is as in "job 42 (train) of ann on n1, by ada".
func subjectOf(event api.Event) string {
	var subject string
	switch {
	case event.Job != 0:
		subject = "job " + JobLabel(api.Job{ID: event.Job, Name: event.JobName})
		if event.User != "" {
			subject += " of " + string(event.User)
		}
		if event.Node != "" {
			subject += " on " + string(event.Node)
		}
	case event.Node != "":
		subject = "node " + string(event.Node)
	case event.User != "":
		subject = "for " + string(event.User)
	}
	if event.Kind.IsAct() {
		return joinSet(", ", subject, "by "+cmp.Or(string(event.By), "an admin"))
	}
	return subject
}
