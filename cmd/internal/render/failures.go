package render

import (
	"cmp"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// failingUsers says whose tasks keep failing on a node, unless its message does.
func failingUsers(node api.Node) string {
	var users []string
	for _, record := range node.Failures {
		if record.Pause > 0 && node.Message == "" {
			users = append(users, failingUser(record))
		}
	}
	return introduced("tasks fail at once for", joinSet(", ", users...))
}

func failingUser(record schema.Failures) string { return cmp.Or(string(record.User), "(default)") }

// failures returns a row for each user whose last tasks on a node have failed at once.
func failures(records []schema.Failures) string {
	if len(records) == 0 {
		return ""
	}
	rows := table{{"USER", "FAILED AT ONCE", "LAST", "PAUSED UNTIL"}}
	for _, record := range records {
		var until string
		if record.Pause > 0 {
			until = moment(record.Until)
		}
		rows.add(failingUser(record), strconv.Itoa(record.Count), moment(record.Last), until)
	}
	return rows.String()
}
