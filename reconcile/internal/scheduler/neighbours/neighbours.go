// Package neighbours counts tasks by tag and scope, for the rules same, affinity,
// anti_affinity and cardinality.
package neighbours

import (
	"fmt"
	"math"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// Rule bounds the number of some tasks in the scope of a task's node.
type Rule struct {
	// Tag is empty for the job's own tasks.
	Tag   schema.Tag
	Scope schema.AttributeName
	Among schema.Among
	// Max is NoMax if there is none.
	Min, Max int
	// Text is the rule as users write it.
	Text string
	// Role, unless it is 0, narrows the job's own tasks to those of one role. See Job.Role.
	Role int
}

// NoMax is the Max of a rule that has none.
const NoMax = math.MaxInt

// Rules returns a placement's rules about other tasks.
func Rules(placement *schema.Placement) []Rule {
	var rules []Rule
	if same := placement.Same; same != "" {
		rules = append(rules, Rule{Scope: attributeOf(same), Among: schema.AmongJob, Min: 1, Max: NoMax, Text: "same = " + schema.Quote(string(same))})
	}
	for _, counted := range placement.Affinity {
		rules = append(rules, newRule("affinity", counted, 1, NoMax, ""))
	}
	for _, counted := range placement.AntiAffinity {
		rules = append(rules, newRule("anti_affinity", counted, 0, 0, ""))
	}
	for _, block := range placement.Cardinality {
		most, bounds := NoMax, ""
		if block.Min > 0 {
			bounds += fmt.Sprintf(", min = %d", block.Min)
		}
		if block.Max != nil {
			most, bounds = *block.Max, bounds+fmt.Sprintf(", max = %d", *block.Max)
		}
		rules = append(rules, newRule("cardinality", block.Neighbours, block.Min, most, bounds))
	}
	return rules
}

func newRule(block string, counted schema.Neighbours, least, most int, bounds string) Rule {
	text := "scope = " + schema.Quote(string(counted.Scope))
	if counted.Tag != "" {
		text = "tag = " + schema.Quote(string(counted.Tag)) + ", " + text
	}
	if counted.Among != schema.AmongAll {
		text += ", among = " + schema.Quote(string(counted.Among))
	}
	return Rule{Tag: counted.Tag, Scope: attributeOf(counted.Scope), Among: counted.Among, Min: least, Max: most, Text: block + " { " + text + bounds + " }"}
}

func attributeOf(scope schema.AttributeName) schema.AttributeName {
	if scope == schema.NodeScope {
		return schema.NameAttribute
	}
	return scope
}

// CountsOwn reports whether the rule counts the tasks of a job that has it and these tags.
func (r *Rule) CountsOwn(tags []schema.Tag) bool {
	return r.Among != schema.AmongOthers && (r.Tag == "" || slices.Contains(tags, r.Tag))
}

// CountsAnyJob reports whether the rule counts the same tasks, whichever job has it.
func (r *Rule) CountsAnyJob() bool { return r.Tag != "" && r.Among == schema.AmongAll }

// Job is a job that has tags or rules. Other jobs are not counted.
type Job struct {
	ID schema.JobID
	// Role numbers a job's roles from 1. It is 0 for a whole job.
	Role  int
	Tags  []schema.Tag
	Rules []Rule
	// Roles has one for each role of a job with roles, whose tasks are counted under those.
	Roles []*Job
}

// Census counts the tasks of jobs. The zero value is empty.
type Census struct {
	scopes []schema.AttributeName
	counts map[cell]vector.Times
	// values holds, under a cell with no value, the values for which counts has that cell.
	values map[cell]map[string]struct{}
	// guards holds, under the tag that they count, the placed tasks' rules that bind other jobs.
	guards map[cell]map[guard]vector.Times
	// wideGuards counts, for each tag, those of them whose scope is more than a node.
	wideGuards map[schema.Tag]vector.Times
	// members is what has been counted, to count it again for a new scope.
	members map[member]membership
}

// cell is the tasks of one tag, one job or one of its roles: in one scope, or everywhere if that is empty.
type cell struct {
	tag   schema.Tag
	job   schema.JobID
	role  int
	scope schema.AttributeName
	value string
}

type guard struct {
	job  *Job
	rule *Rule
}

type member struct {
	job  *Job
	node string
}

type membership struct {
	attributes schema.Attributes
	times      vector.Times
}

// Watch makes the census count in the scopes of a job's rules. Call it before Count or Objection.
func (c *Census) Watch(job *Job) {
	if c.counts == nil {
		c.counts, c.guards, c.members = map[cell]vector.Times{}, map[cell]map[guard]vector.Times{}, map[member]membership{}
		c.values, c.wideGuards = map[cell]map[string]struct{}{}, map[schema.Tag]vector.Times{}
	}
	for _, role := range job.Roles {
		c.Watch(role)
	}
	for _, rule := range job.Rules {
		if slices.Contains(c.scopes, rule.Scope) {
			continue
		}
		c.scopes = append(c.scopes, rule.Scope)
		for member, counted := range c.members {
			if value, inScope := counted.attributes[rule.Scope]; inScope {
				c.countIn(member.job, rule.Scope, value, counted.times)
			}
		}
	}
}

// Count counts one task of a job on a node with these attributes.
func (c *Census) Count(job *Job, attributes schema.Attributes, times vector.Times) {
	key := member{job, attributes[schema.NameAttribute]}
	if c.members[key] = (membership{attributes, c.members[key].times.Plus(times)}); c.members[key].times == (vector.Times{}) {
		delete(c.members, key)
	}
	c.countIn(job, "", "", times)
	for _, scope := range c.scopes {
		if value, inScope := attributes[scope]; inScope {
			c.countIn(job, scope, value, times)
		}
	}
	for index := range job.Rules {
		rule := &job.Rules[index]
		value, inScope := attributes[rule.Scope]
		if !inScope || rule.CountsOnlyOwn() || rule.Max == NoMax {
			continue
		}
		if rule.Scope != schema.NameAttribute {
			add(c.wideGuards, rule.Tag, times)
		}
		at := cell{tag: rule.Tag, scope: rule.Scope, value: value}
		if c.guards[at] == nil {
			c.guards[at] = map[guard]vector.Times{}
		}
		if add(c.guards[at], guard{job, rule}, times); len(c.guards[at]) == 0 {
			delete(c.guards, at)
		}
	}
}

func (c *Census) countIn(job *Job, scope schema.AttributeName, value string, times vector.Times) {
	c.countCell(cell{job: job.ID, scope: scope, value: value}, times)
	if job.Role != 0 {
		c.countCell(cell{job: job.ID, role: job.Role, scope: scope, value: value}, times)
	}
	for _, tag := range job.Tags {
		c.countCell(cell{tag: tag, scope: scope, value: value}, times)
	}
}

func (c *Census) countCell(at cell, times vector.Times) {
	before, anywhere := len(c.counts), cell{tag: at.tag, job: at.job, role: at.role, scope: at.scope}
	switch add(c.counts, at, times); {
	case at.scope == "" || len(c.counts) == before:
	case len(c.counts) < before:
		if delete(c.values[anywhere], at.value); len(c.values[anywhere]) == 0 {
			delete(c.values, anywhere)
		}
	case c.values[anywhere] == nil:
		c.values[anywhere] = map[string]struct{}{at.value: {}}
	default:
		c.values[anywhere][at.value] = struct{}{}
	}
}

func add[Key comparable](counts map[Key]vector.Times, key Key, times vector.Times) {
	if sum := counts[key].Plus(times); sum == (vector.Times{}) {
		delete(counts, key)
	} else {
		counts[key] = sum
	}
}

// counted returns how many of a job's own tasks, and of others', a rule of it counts in a scope.
func (c *Census) counted(job *Job, rule *Rule, scope schema.AttributeName, value string, moment vector.Moment) (own, others int) {
	tasks := c.counts[cell{job: job.ID, scope: scope, value: value}][moment]
	if rule.CountsOwn(job.Tags) {
		own = tasks
		if rule.Role != 0 {
			own = c.counts[cell{job: job.ID, role: rule.Role, scope: scope, value: value}][moment]
		}
	}
	if rule.Tag != "" && rule.Among != schema.AmongJob {
		others = c.counts[cell{tag: rule.Tag, scope: scope, value: value}][moment]
		if slices.Contains(job.Tags, rule.Tag) {
			others -= tasks
		}
	}
	return own, others
}

// Gathers reports whether only the job's own tasks can meet a rule's Min. They are then
// excused from it while they are too few, and all end up in one scope.
func (c *Census) Gathers(job *Job, rule *Rule, moment vector.Moment) bool {
	_, others := c.counted(job, rule, "", "", moment)
	return rule.Min > 0 && others == 0 && rule.CountsOwn(job.Tags)
}

// Objection is a rule that keeps a task off a node.
type Objection struct {
	Rule *Rule
	// Of is the job that has the rule.
	Of schema.JobID
	// Crowded says that there are too many neighbours, not too few.
	Crowded bool
}

// Objection returns the first of the job's rules, or else the oldest job's rule, that one
// more task of the job would break on a node. The node must have each scope's attribute.
func (c *Census) Objection(job *Job, attributes schema.Attributes, moment vector.Moment) (Objection, bool) {
	for index := range job.Rules {
		rule := &job.Rules[index]
		own, others := c.counted(job, rule, rule.Scope, attributes[rule.Scope], moment)
		least := rule.Min
		if own+others < least && c.Gathers(job, rule, moment) {
			everywhere, _ := c.counted(job, rule, "", "", moment)
			least = min(least, everywhere)
		}
		if own+others < least || own+others > rule.Max {
			return Objection{rule, job.ID, own+others > rule.Max}, true
		}
	}
	return c.guarded(job, attributes, moment)
}

// Crowding is Objection for a task that is placed already, and not counted. Only a max still binds it.
func (c *Census) Crowding(job *Job, attributes schema.Attributes, moment vector.Moment) (Objection, bool) {
	for index := range job.Rules {
		rule := &job.Rules[index]
		if own, others := c.counted(job, rule, rule.Scope, attributes[rule.Scope], moment); own+others > rule.Max {
			return Objection{rule, job.ID, true}, true
		}
	}
	return c.guarded(job, attributes, moment)
}

func (c *Census) guarded(job *Job, attributes schema.Attributes, moment vector.Moment) (found Objection, objects bool) {
	for _, scope := range c.scopes {
		value, inScope := attributes[scope]
		for _, tag := range job.Tags {
			for guard, times := range c.guards[cell{tag: tag, scope: scope, value: value}] {
				if !inScope || guard.job.ID == job.ID || times[moment] == 0 || !c.isFull(guard, value, moment) {
					continue
				}
				if !objects || guard.job.ID < found.Of || guard.job.ID == found.Of && guard.rule.Text < found.Rule.Text {
					found, objects = Objection{guard.rule, guard.job.ID, true}, true
				}
			}
		}
	}
	return found, objects
}

// isFull reports whether a placed task has as many neighbours as its rule allows.
func (c *Census) isFull(placed guard, value string, moment vector.Moment) bool {
	own, others := c.counted(placed.job, placed.rule, placed.rule.Scope, value, moment)
	return max(own-1, 0)+others >= placed.rule.Max
}
