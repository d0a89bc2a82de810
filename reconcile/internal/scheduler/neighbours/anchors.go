package neighbours

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// fewAnchors is the most cells that are quicker to search one by one.
const fewAnchors = 16

var anywhere = []string{""}

// HasTasks reports whether any task of the job is counted.
func (c *Census) HasTasks(job *Job) bool { return c.counts[cell{job: job.ID}] != vector.Times{} }

// Anchors returns a few values of a scope, in no order, of which a node must have one to meet
// some Min of the job. Failing that, or with no job, it returns no scope and one empty value.
func (c *Census) Anchors(job *Job) (schema.AttributeName, []string) {
	if job == nil {
		return "", anywhere
	}
	for index := range job.Rules {
		rule := &job.Rules[index]
		if rule.Min == 0 || c.excuses(job, rule, vector.Now) && c.excuses(job, rule, vector.Later) {
			continue
		}
		counted := cell{tag: rule.Tag, scope: rule.Scope}
		if rule.CountsOnlyOwn() {
			counted = cell{job: job.ID, role: rule.Role, scope: rule.Scope}
		}
		if values := c.values[counted]; len(values) <= fewAnchors {
			return rule.Scope, slices.Collect(maps.Keys(values))
		}
	}
	return "", anywhere
}

// excuses reports whether the job's next task is its first, under a rule that only its own could meet.
func (c *Census) excuses(job *Job, rule *Rule, moment vector.Moment) bool {
	return c.Gathers(job, rule, moment) && c.counts[cell{job: job.ID, role: rule.Role}][moment] == 0
}
