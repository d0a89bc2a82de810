// Package auth keeps the tokens, and says who a caller is and what they may see and do.
package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Caller is the holder of a token.
type Caller struct {
	Role api.Role
	Name schema.UserName
	// token is nil for that of a data directory, which never ends. A task has its submitter's, unless it is an orphan.
	token *token
	// task is nil unless the caller is one.
	task *task
}

// Check refuses a caller whose token has expired, or whose revocation is durable.
func (c Caller) Check() error {
	switch {
	case c.IsTask() && c.task.life.Err() != nil:
		return c.task.errEnded()
	case c.token == nil:
		return nil
	case c.token.life.Err() != nil:
		return c.refusal(c.token.errRevoked())
	case !c.token.ExpiresAt.IsZero() && c.token.isExpired(c.token.clock.Now()):
		return c.refusal(api.Errorf(api.Unauthorized, "the token of %s expired at %s", c.token.Name, c.token.ExpiresAt.Format(time.RFC3339)))
	}
	return nil
}

// refusal has a task whose submitter's token has just ended try again, and so be identified as an orphan.
func (c Caller) refusal(why error) error {
	if c.IsTask() {
		return api.Errorf(api.Unavailable, "%v", why)
	}
	return why
}

// WhileValid returns a context that also ends once Check fails.
func (c Caller) WhileValid(ctx context.Context) (context.Context, context.CancelFunc) {
	var lives []context.Context
	if c.token != nil {
		lives = append(lives, c.token.life)
	}
	if c.IsTask() {
		lives = append(lives, c.task.life)
	}
	var cancel context.CancelFunc
	if c.token == nil || c.token.ExpiresAt.IsZero() {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithTimeout(ctx, c.token.ExpiresAt.Sub(c.token.clock.Now()))
	}
	for _, life := range lives {
		stop := context.AfterFunc(life, cancel)
		context.AfterFunc(ctx, func() { stop() })
	}
	return ctx, cancel
}

// CheckInLoop is Check, and also knows of a revocation earlier in the same round.
func (c Caller) CheckInLoop() error {
	if c.token != nil && c.token.isRevoked {
		return c.refusal(c.token.errRevoked())
	}
	return c.Check()
}

// IsAdmin reports whether the caller has the admin role.
func (c Caller) IsAdmin() bool { return c.Role == api.AdminRole }

// Manages reports whether the caller acts for all users.
func (c Caller) Manages() bool { return c.IsAdmin() || c.Role == api.OperatorRole }

// Owns reports whether a job runs as the caller.
func (c Caller) Owns(job *schema.Job) bool { return job.Spec.User == c.Name }

// Groups returns those that the caller's token carries.
func (c Caller) Groups() []schema.GroupName {
	if c.token == nil {
		return nil
	}
	return c.token.Groups
}

// Cancellation returns the message that a job gets if the caller cancels it, or refuses the caller.
func (c Caller) Cancellation(spec *schema.Spec, job *schema.Job) (string, error) {
	who, err := c.Authority(spec, job, "cancels")
	return "cancelled by " + who, err
}

// Authority names the caller as one who may stop or change a job, or refuses the caller. The verb is as in "cancels".
func (c Caller) Authority(spec *schema.Spec, job *schema.Job, verb string) (who string, err error) {
	who = cmp.Or(string(c.Name), "an admin")
	if c.IsTask() {
		who = "a task of job " + c.task.ID.Job.String()
	}
	if c.Manages() || c.Owns(job) {
		return who, nil
	}
	if queue, isAdmin := spec.AdministeredBy(schema.User{Name: c.Name, TokenGroups: c.Groups()}, job.Spec.Queue); isAdmin {
		return fmt.Sprintf("%s, an admin of queue %s", who, queue), nil
	}
	return "", api.Errorf(api.Forbidden, "job %s is not %s's, and a user %s only their own jobs, and those in a queue whose admins they are among", job.Label(), c.Name, verb)
}

// owner is what decides who may look into a job.
type owner struct {
	user schema.UserName
	// isAdminsSubmit marks what an admin has submitted. That may run as a server's account, and hold
	// what only admins may know.
	isAdminsSubmit bool
}

func ownerOf(job *schema.Job) owner { return owner{job.Spec.User, job.ByAdmin && !job.Declared} }

// mayLookInto reports whether the caller may read a job's output, env and arguments.
func (c Caller) mayLookInto(job owner) bool {
	switch c.Role {
	case api.AdminRole:
		return true
	case api.OperatorRole:
		return job.user == c.Name || !job.isAdminsSubmit
	case api.UserRole:
		return job.user == c.Name
	default:
		return false
	}
}

// CheckMayLookInto refuses a caller who may not read a job's output and env.
func (c Caller) CheckMayLookInto(job *schema.Job) error {
	switch {
	case c.mayLookInto(ownerOf(job)):
		return nil
	case c.Manages():
		return api.Errorf(api.Forbidden, "an admin submitted job %s, so only admins and its user read its output and env", job.Label())
	default:
		return api.Errorf(api.Forbidden, "job %s is not %s's, and a user reads the output and env only of their own jobs", job.Label(), c.Name)
	}
}

// CheckMayEnrol refuses a join token that is bound to other hosts.
func (c Caller) CheckMayEnrol(name schema.NodeName) error {
	allows := func(pattern schema.HostPattern) bool {
		matches, err := pattern.Matcher()
		return err == nil && matches(name)
	}
	if c.token == nil || len(c.token.Hosts) == 0 || slices.ContainsFunc(c.token.Hosts, allows) {
		return nil
	}
	return api.Errorf(api.Forbidden, "the join token %s enrols only %q, and not %s: give the agent such a name with --name", c.Name, c.token.Hosts, name)
}
