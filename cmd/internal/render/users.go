package render

import (
	"fmt"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Disabled says what disabling a user has done, and what is left of theirs.
func Disabled(name schema.UserName, result api.DisableResult) string {
	text := fmt.Sprintf("User %s is disabled. Revoked %s.\n", console.Safe(name), Count(len(result.Revoked), "token"))
	if result.WasDisabled {
		text = fmt.Sprintf("User %s was disabled already.\n", console.Safe(name))
	}
	if len(result.Cancelled) > 0 {
		text += fmt.Sprintf("Cancelled %s: %s.\n", Count(len(result.Cancelled), "job"), JobIDs(result.Cancelled))
	}
	if result.Running+result.Waiting > 0 {
		text += fmt.Sprintf("Jobs that are left: %d running, which go on, and %d waiting, which do not start.\n", result.Running, result.Waiting)
	}
	return text
}

// DisabledUsers returns a row for each.
func DisabledUsers(users []api.DisabledUser) string {
	rows := table{{"USER", "DISABLED", "BY"}}
	for _, user := range users {
		rows.add(string(user.Name), moment(user.At), string(user.By))
	}
	return rows.String()
}
