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

// HasTasks reports whether any task of the party is counted.
func (c *Census) HasTasks(party *Party) bool { return c.counts[cell{job: party.Job}] != vector.Times{} }

// Anchors returns a few values of a scope, in no order, of which a node must have one to meet
// some Min of the party. Failing that, or with no party, it returns no scope and one empty value.
func (c *Census) Anchors(party *Party) (schema.AttributeName, []string) {
	if party == nil {
		return "", anywhere
	}
	for index := range party.Rules {
		rule := &party.Rules[index]
		if rule.Min == 0 || c.excuses(party, rule, vector.Now) && c.excuses(party, rule, vector.Later) {
			continue
		}
		counted := cell{tag: rule.Tag, scope: rule.Scope}
		if rule.Tag == "" || rule.Among == schema.AmongJob {
			counted = cell{job: party.Job, scope: rule.Scope}
		}
		if values := c.values[counted]; len(values) <= fewAnchors {
			return rule.Scope, slices.Collect(maps.Keys(values))
		}
	}
	return "", anywhere
}

// excuses reports whether the party's next task is its first, under a rule that only its own could meet.
func (c *Census) excuses(party *Party, rule *Rule, moment vector.Moment) bool {
	return c.Gathers(party, rule, moment) && c.counts[cell{job: party.Job}][moment] == 0
}
