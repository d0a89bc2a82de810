package neighbours

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Everywhere is the scope that all nodes share.
const Everywhere schema.AttributeName = ""

// ScopesOfConflict returns the scopes in which a counted task of another job, on a node with these
// attributes, could make a rule object to a task of the job. Either job may be nil.
func (c *Census) ScopesOfConflict(job, other *Job, attributes schema.Attributes) (scopes []schema.AttributeName) {
	if job == nil || other == nil {
		return nil
	}
	for index := range job.Rules {
		switch rule := &job.Rules[index]; {
		case rule.CountsOnlyOwn() || !slices.Contains(other.Tags, rule.Tag):
		case rule.Min > 0 && rule.CountsOwn(job.Tags): // The job's tasks no longer gather on their own.
			scopes = append(scopes, Everywhere)
		case rule.Max != NoMax:
			scopes = append(scopes, rule.Scope)
		}
	}
	for _, tag := range job.Tags {
		isCounted := slices.Contains(other.Tags, tag)
		for _, scope := range c.scopes {
			for guard := range c.guards[cell{tag: tag, scope: scope, value: attributes[scope]}] {
				if guard.job.ID == other.ID || isCounted && guard.job.ID != job.ID {
					scopes = append(scopes, scope)
					break
				}
			}
		}
	}
	return scopes
}

// CountsOnlyOwn reports whether the rule counts no task of another job.
func (r *Rule) CountsOnlyOwn() bool { return r.Tag == "" || r.Among == schema.AmongJob }

// IsLocal reports whether the rule's objection to a node depends on no other node.
func (r *Rule) IsLocal() bool { return r.Min == 0 && r.Scope == schema.NameAttribute }

// IsGuardedFromAfar reports whether the rule of a placed task could keep the job, which may be nil, off another node than that task's.
func (c *Census) IsGuardedFromAfar(job *Job) bool {
	return job != nil && slices.ContainsFunc(job.Tags, func(tag schema.Tag) bool { return c.wideGuards[tag] != vector.Times{} })
}
