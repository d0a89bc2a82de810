package auth

import (
	"cmp"
	"context"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// task is what a caller has beyond a user's token, or lacks, because it is a running task.
type task struct {
	Placement
	// life ends when the attempt's end is durable.
	life      context.Context
	origin    schema.Origin
	canSubmit bool
	// isSubmitters says that the job runs under the name of its submitter, or is declared and names no
	// user. Only then does it get their privileges: any other user could take the token from the task.
	isSubmitters bool
	byAdmin      bool
	// isOrphan says that the token which submitted its job was revoked or has expired. It keeps only its
	// own job, since the ranks that it has started there through exec would else be lost.
	isOrphan bool
	// onlyLooks is set by Onlooker.
	onlyLooks bool
}

// taskLife is that of one attempt whose token has been used.
type taskLife struct {
	Placement
	life context.Context
	end  context.CancelFunc
}

// Tasks knows the running attempts whose tokens have been used, and ends their requests with them.
// Only the loop touches it.
type Tasks struct {
	tokens *Tokens
	// lives holds them by job, and then by the index of their task.
	lives map[schema.JobID]map[int]taskLife
	// ended holds those that the present round has ended.
	ended []taskLife
}

// NewTasks returns a record of no attempts.
func NewTasks(tokens *Tokens) *Tasks {
	return &Tasks{tokens: tokens, lives: map[schema.JobID]map[int]taskLife{}}
}

// Identify returns the caller that an attempt's token stands for. The job is nil if it has expired.
func (ts *Tasks) Identify(placement Placement, job *schema.Job) (Caller, error) {
	if !placement.runsIn(job) {
		return Caller{}, placement.errEnded()
	}
	if job.Origin == nil && !job.Declared {
		return Caller{}, api.Errorf(api.Unauthorized, "job %s was submitted to a server of an older release, so its tasks' tokens are not valid", job.ID)
	}
	origin := *cmp.Or(job.Origin, &schema.Origin{})
	submitter := ts.tokens.byID[api.TokenID(origin.Token)]
	if submitter != nil && submitter.isExpired(submitter.clock.Now()) {
		submitter = nil
	}
	caller := Caller{Role: api.UserRole, Name: job.Spec.User, token: submitter, task: &task{
		Placement: placement, life: ts.lifeOf(placement), origin: origin, isOrphan: origin.Token != "" && submitter == nil,
		canSubmit: job.Spec.CanSubmit, isSubmitters: job.Spec.User == origin.User, byAdmin: job.ByAdmin,
	}}
	return caller, caller.Check()
}

func (ts *Tasks) lifeOf(placement Placement) context.Context {
	id := placement.ID
	if ts.lives[id.Job] == nil {
		ts.lives[id.Job] = map[int]taskLife{}
	}
	known, isKnown := ts.lives[id.Job][id.Task]
	if !isKnown {
		known.Placement = placement
		known.life, known.end = context.WithCancel(context.Background())
		ts.lives[id.Job][id.Task] = known
	}
	return known.life
}

// Changed takes in that some tasks of a job have changed.
func (ts *Tasks) Changed(job *schema.Job, indexes []int) {
	lives := ts.lives[job.ID]
	for _, index := range indexes {
		if known, isKnown := lives[index]; isKnown && !known.runsIn(job) {
			ts.ended = append(ts.ended, known)
			delete(lives, index)
		}
	}
	if len(lives) == 0 {
		delete(ts.lives, job.ID)
	}
}

// Publish follows a commit. It ends the requests of the attempts that have ended.
func (ts *Tasks) Publish() {
	for _, gone := range ts.ended {
		gone.end()
	}
	ts.ended = nil
}

// IsTask reports whether the caller is a task. Its Role is then the user's, so that every limit on users binds it too.
func (c Caller) IsTask() bool { return c.task != nil }

// RouteRole returns the role that a route must be open to.
func (c Caller) RouteRole() api.Role {
	if c.IsTask() {
		return api.TaskRole
	}
	return c.Role
}

// Reaches reports whether a job exists for the caller. A task reaches its own, and with can_submit
// those that its job has submitted. Everyone else reaches all.
func (c Caller) Reaches(job *schema.Job) bool {
	if !c.IsTask() || job.ID == c.task.ID.Job {
		return true
	}
	if !c.task.canSubmit || c.task.isOrphan {
		return false
	}
	return job.Origin != nil && job.Origin.Parent == c.task.ID.Job || c.task.onlyLooks && c.Name != "" && c.Owns(job)
}

// Onlooker returns the caller for a request that only lists, shows or waits for jobs. A task with can_submit then reaches all of its user's.
func (c Caller) Onlooker() Caller {
	if c.IsTask() {
		c.task = new(*c.task)
		c.task.onlyLooks = true
	}
	return c
}

// CheckReaches refuses a task that does not reach a job.
func (c Caller) CheckReaches(job *schema.Job) error {
	if c.Reaches(job) {
		return nil
	}
	return api.Errorf(api.Forbidden, "a task's token reaches only its own job, which is %s, and with --can-submit the jobs that this has submitted", c.task.ID.Job)
}

// CheckNoOrphan refuses a task whose submitter's token has ended.
func (c Caller) CheckNoOrphan() error {
	if c.IsTask() && c.task.isOrphan {
		return api.Errorf(api.Forbidden, "the token of %s, who submitted job %s, was revoked or has expired, so its tasks can neither submit nor update a job", c.task.origin.User, c.task.ID.Job)
	}
	return nil
}

// CheckMaySubmit refuses a task whose job lacks can_submit, and an orphan.
func (c Caller) CheckMaySubmit() error {
	if c.IsTask() && !c.task.canSubmit {
		return api.Errorf(api.Forbidden, "the tasks of job %s may not submit: give that job --can-submit, or can_submit = true", c.task.ID.Job)
	}
	return c.CheckNoOrphan()
}

// SubmitsAsAdmin reports whether what the caller starts may run as a server's account.
func (c Caller) SubmitsAsAdmin() bool {
	return c.IsAdmin() || c.IsTask() && c.task.isSubmitters && c.task.byAdmin
}

// MayUseAnyQueue reports whether the caller is exempt from the queues' submit lists.
func (c Caller) MayUseAnyQueue() bool {
	if c.IsTask() && c.task.isSubmitters {
		return c.token == nil || api.Role(c.token.Role) != api.UserRole
	}
	return c.Manages()
}

// Sign records in a new job on whose authority it runs.
func (c Caller) Sign(job *schema.Job) {
	origin := schema.Origin{User: c.Name}
	if c.IsTask() {
		origin.User, origin.Parent = c.task.origin.User, c.task.ID.Job
	}
	if c.token != nil {
		origin.Token = string(c.token.id())
	}
	job.Origin, job.ByAdmin = &origin, c.SubmitsAsAdmin()
}
