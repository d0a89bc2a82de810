// Package admission checks submitted jobs against the configuration and their caller's rights.
// It touches no state, so it runs outside the leader's loop.
package admission

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxJobsPerSubmit = 10_000
	maxProblems      = 50
)

// Request is the jobs of one submit or dry run, which are admitted all together or not at all.
type Request struct {
	Submissions []Submission
	// Digest stands for the jobs in the request's receipt.
	Digest []byte
	caller auth.Caller
	// jobs and refusal are what Admit last answered, under admittedBy.
	admittedBy *schema.Spec
	jobs       []schema.Job
	refusal    error
}

// Submission is one job of a request, with its inheritance and its script.
type Submission struct {
	api.Submission
	Attachments []store.Attachment
	// retried is the finished job that it runs again, or nil.
	retried *schema.Job
}

// NewRequest makes the checks that need no configuration, and does the hashing.
func NewRequest(caller auth.Caller, jobs []api.Submission, inherited *schema.Inheritance) (*Request, error) {
	if err := caller.CheckMaySubmit(); err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, api.Errorf(api.Invalid, "the request has no job")
	}
	if len(jobs) > maxJobsPerSubmit {
		return nil, api.Errorf(api.TooLarge, "one request submits at most %d jobs, and this one has %d", maxJobsPerSubmit, len(jobs))
	}
	if err := api.UnpackScripts(jobs); err != nil {
		return nil, err
	}
	attacher, err := newAttacher(inherited)
	if err != nil {
		return nil, err
	}
	submissions, digest := make([]Submission, len(jobs)), sha256.New()
	for index, job := range jobs {
		isOwn := job.Spec.User == "" || job.Spec.User == caller.Name
		if !isOwn && !caller.Manages() {
			return nil, api.Errorf(api.Forbidden, "the jobs of this token run as %s: only admins and operators name another user, such as %.80q", caller.Name, job.Spec.User)
		}
		encoded, err := EncodeStorable("a job", job.Spec)
		if err != nil {
			return nil, err
		}
		attachments, err := attacher.attachmentsOf(job.Script, isOwn)
		if err != nil {
			return nil, err
		}
		ofRoles, err := roleScriptsOf(job)
		if err != nil {
			return nil, err
		}
		attachments = slices.Concat(attachments, ofRoles)
		job.Spec.User = cmp.Or(job.Spec.User, caller.Name)
		submissions[index] = Submission{Submission: job, Attachments: attachments}
		encoded = strconv.AppendQuote(encoded, string(job.Name))
		for _, attachment := range attachments {
			encoded = append(encoded, attachment.Digest...)
		}
		digest.Write(encoded)
	}
	return &Request{Submissions: submissions, Digest: digest.Sum(nil), caller: caller}, nil
}

// Caller returns who has made the request.
func (r *Request) Caller() auth.Caller { return r.caller }

// Admit returns the jobs that the request becomes under a configuration, with no ids yet. Asking again
// with the same one costs nothing, so the work can be done before the request enters the loop.
func (r *Request) Admit(spec *schema.Spec) ([]schema.Job, error) {
	if spec != r.admittedBy {
		r.admittedBy = spec
		r.jobs, r.refusal = admit(spec, r.caller, r.Submissions)
	}
	return r.jobs, r.refusal
}

func admit(spec *schema.Spec, caller auth.Caller, submissions []Submission) ([]schema.Job, error) {
	jobs := make([]schema.Job, len(submissions))
	var problems []schema.Problem
	validate := spec.JobValidator()
	for index, submission := range submissions {
		problems = append(problems, validate(submission.Name, &submission.Spec)...)
		if len(problems) == 0 {
			jobs[index] = schema.Job{Name: submission.Name, Spec: new(spec.CanonicalJob(submission.Spec))}
			caller.Sign(&jobs[index])
			submission.markRetry(&jobs[index])
		}
	}
	if err := Refuse(problems); err != nil {
		return nil, err
	}
	if err := checkTaskWaits(jobs); err != nil {
		return nil, err
	}
	for index := range jobs {
		if err := checkQueue(spec, caller, jobs[index].Spec); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// maxTaskWaits bounds how often a request's tasks wait for another task, since one round may record each.
const maxTaskWaits = 200_000

func checkTaskWaits(jobs []schema.Job) error {
	waits := 0
	for index := range jobs {
		waits += jobs[index].Spec.Replicas * len(jobs[index].Spec.AfterTask)
	}
	if waits > maxTaskWaits {
		return api.Errorf(api.TooLarge, "under after_task, these jobs' tasks wait for %d others in all, and one submit allows %d", waits, maxTaskWaits)
	}
	return nil
}

// checkQueue answers with a conflict where the job itself is sound, and may be taken later.
func checkQueue(spec *schema.Spec, caller auth.Caller, job *schema.JobSpec) error {
	if !caller.MayUseAnyQueue() {
		if err := spec.CheckSubmitter(job.Queue, caller.Name, caller.Groups()); err != nil {
			return api.Errorf(api.Forbidden, "%v", err)
		}
	}
	return checkAdmitted(spec, job)
}

func checkAdmitted(spec *schema.Spec, job *schema.JobSpec) error {
	err := spec.Admit(job)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, schema.ErrQueueClosed):
		return api.Errorf(api.Conflict, "%v", err)
	default:
		return api.Errorf(api.Invalid, "%v", err)
	}
}

// Refuse returns an error that lists the first problems, or nil if there are none.
func Refuse(problems []schema.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	var lines []string
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		lines = append(lines, problem.Error())
	}
	if len(problems) > maxProblems {
		lines = append(lines, fmt.Sprintf("and %d more", len(problems)-maxProblems))
	}
	return api.Errorf(api.Invalid, "%s", strings.Join(lines, "\n"))
}

// EncodeStorable returns an object as JSON, unless the store could not hold it.
func EncodeStorable[Object schema.JobSpec | schema.Node](what string, object Object) ([]byte, error) {
	encoded, err := json.Marshal(&object)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%s cannot be stored: %v", what, err)
	}
	if len(encoded) > store.MaxObjectBytes {
		return nil, api.Errorf(api.TooLarge, "%s takes %d bytes as JSON, and the limit is %d", what, len(encoded), store.MaxObjectBytes)
	}
	return encoded, nil
}

// attacher makes the attachments of one request, each once.
type attacher struct {
	// own holds the inheritance, if any, of the caller's own jobs, and others that of jobs for
	// another user, who gets only PATH.
	own, others []store.Attachment
	// scripts are known by their first byte, since the jobs that refer to one share its memory.
	scripts map[*byte]store.Attachment
}

func newAttacher(inherited *schema.Inheritance) (*attacher, error) {
	a := &attacher{scripts: map[*byte]store.Attachment{}}
	if inherited == nil || len(inherited.Env) == 0 && inherited.Umask == nil {
		return a, nil
	}
	if inherited.Bytes() > schema.MaxInheritedBytes || len(inherited.Env) > schema.MaxInheritedVariables {
		return nil, api.Errorf(api.TooLarge, "the inherited environment has %d variables of %d bytes in all, and the limits are %d and %d KiB: unset some, or use --clean-env",
			len(inherited.Env), inherited.Bytes(), schema.MaxInheritedVariables, schema.MaxInheritedBytes>>10)
	}
	if err := inherited.Validate(); err != nil {
		return nil, api.Errorf(api.Invalid, "what the jobs inherit: %v", err)
	}
	a.own = []store.Attachment{store.InheritanceAttachment(inherited)}
	if path, isSet := inherited.Env["PATH"]; isSet {
		a.others = []store.Attachment{store.InheritanceAttachment(&schema.Inheritance{Env: schema.Environment{"PATH": path}})}
	}
	return a, nil
}

func (a *attacher) attachmentsOf(script schema.Script, isOwn bool) ([]store.Attachment, error) {
	inheritance := a.others
	if isOwn {
		inheritance = a.own
	}
	if len(script) == 0 {
		return inheritance, nil
	}
	if len(script) > schema.MaxScriptBytes {
		return nil, api.Errorf(api.TooLarge, "a job's script has %d bytes, and the limit is %d KiB", len(script), schema.MaxScriptBytes>>10)
	}
	if _, isKnown := a.scripts[&script[0]]; !isKnown {
		a.scripts[&script[0]] = store.ScriptAttachment(script)
	}
	return append([]store.Attachment{a.scripts[&script[0]]}, inheritance...), nil
}
