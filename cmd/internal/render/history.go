package render

import (
	"fmt"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// History returns a row for each version.
func History(history []api.Applied) string {
	if len(history) == 0 {
		return "Nothing has been applied yet.\n"
	}
	rows := table{{"VERSION", "APPLIED", "BY", "CHANGES", "COMMIT", "MESSAGE"}}
	for _, applied := range history {
		hash, mark, _ := strings.Cut(string(applied.Commit), "+")
		subject, _, goesOn := strings.Cut(strings.TrimSpace(applied.Message), "\n")
		if goesOn {
			subject = strings.TrimSpace(subject) + " ..."
		}
		rows.add(fmt.Sprint(applied.Version), moment(applied.AppliedAt), string(applied.AppliedBy),
			fmt.Sprintf("+%d ~%d -%d", applied.Added, applied.Changed, applied.Destroyed),
			joinSet("+", fmt.Sprintf("%.12s", hash), mark), subject)
	}
	return rows.String()
}
