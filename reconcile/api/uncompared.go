package api

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// ReadyCommandPath is the argument that holds a service's ready command, which changes in place.
const ReadyCommandPath = "ready.command"

// IsCertain reports whether the object is known to change. If not, a viewer's plan lists it only
// because it could not compare some of its values.
func (c Change) IsCertain() bool {
	return len(c.Uncompared) == 0 || len(c.Arguments) > 0 || !slices.Equal(c.Actions, []Action{Update})
}

// IsCertain reports whether the output is known to change.
func (c OutputChange) IsCertain() bool { return len(c.Uncompared) == 0 || len(c.Arguments) > 0 }

// MayBeReplaced reports whether the object is a job of which the plan cannot tell whether an apply replaces it.
func (r ResourceChange) MayBeReplaced() bool {
	replaces := func(path string) bool { return path != string(schema.SensitiveDescription) && path != ReadyCommandPath }
	return slices.Equal(r.Change.Actions, []Action{Update}) && slices.ContainsFunc(r.Change.Uncompared, replaces)
}

// MayReplace names the jobs of which the plan cannot tell whether an apply replaces them. Its
// Impact takes them to be unchanged.
func (p Plan) MayReplace() (jobs []schema.JobName) {
	for _, resource := range p.ResourceChanges {
		if resource.MayBeReplaced() {
			jobs = append(jobs, schema.JobName(resource.Name))
		}
	}
	return jobs
}
