package admission

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

func roleScriptsOf(job api.Submission) (attachments []store.Attachment, err error) {
	for _, role := range slices.Sorted(maps.Keys(job.RoleScripts)) {
		script := job.RoleScripts[role]
		switch _, isKnown := job.Spec.Roles[role]; {
		case !isKnown:
			return nil, api.Errorf(api.Invalid, "role_scripts names %.80q, which is no role of the job", role)
		case len(script) > schema.MaxScriptBytes:
			return nil, api.Errorf(api.TooLarge, "a role's script has %d bytes, and the limit is %d KiB", len(script), schema.MaxScriptBytes>>10)
		case len(script) > 0:
			attachments = append(attachments, store.RoleScriptAttachment(role, script))
		}
	}
	return attachments, nil
}
