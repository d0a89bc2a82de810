package neighbours

import (
	"slices"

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
		case rule.Among == schema.AmongJob || !slices.Contains(other.Tags, rule.Tag):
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
				if guard.job == other || isCounted && guard.job != job {
					scopes = append(scopes, scope)
					break
				}
			}
		}
	}
	return scopes
}
