package simulate

import (
	"errors"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

type arrival struct {
	*Job
	declared bool
}

// job is an arrival while it is live.
type job struct {
	arrival
	id    schema.JobID
	queue *account
	// timeLimit is 0 where there is none, and for a service: it would take an exit for a
	// reason to restart, so the scheduler's own timer stops it.
	timeLimit         schema.Duration
	started, timedOut bool
}

func (j *job) label() string { return (&schema.Job{ID: j.id, Name: j.Name}).Label() }

func (s *simulation) arrive(next arrival) {
	s.ledger.jobs.Submitted++
	j := &job{arrival: next, id: schema.JobID(s.ledger.jobs.Submitted)}
	s.emit(Submit, j, nil, "")
	spec, err := s.admit(next)
	if err != nil {
		s.ledger.reject(j.label(), err.Error())
		s.emit(Reject, j, nil, err.Error())
		return
	}
	s.jobs[j.id], j.queue = j, s.ledger.queues[spec.Queue]
	j.queue.jobs++
	if spec.Restart != schema.RestartAlways {
		j.timeLimit = s.Spec.TimeLimitOf(&spec)
	}
	s.scheduler.Submit(schema.Job{ID: j.id, Name: j.Name, Declared: j.declared, ByAdmin: true, Spec: spec, SubmittedAt: s.now})
}

var placeholderCommand = []string{"simulated"}

// admit returns a job's canonical spec, or why a server would refuse it. The error leaves out
// which job it is, so that equal causes can be counted together.
func (s *simulation) admit(next arrival) (schema.JobSpec, error) {
	spec := next.Spec
	if next.declared {
		return spec, nil
	}
	if len(spec.Command) == 0 {
		spec.Command = placeholderCommand
	}
	if problems := s.Spec.ValidateJob(next.Name, &spec); len(problems) > 0 {
		first := problems[0]
		return spec, errors.New(strings.TrimPrefix(first.Argument+": "+first.Detail, ": "))
	}
	spec = s.Spec.CanonicalJob(spec)
	return spec, s.Spec.Admit(&spec)
}

// retire counts a job that has ended.
func (s *simulation) retire(record *schema.Job) {
	j, counts := s.jobs[record.ID], &s.ledger.jobs
	delete(s.jobs, record.ID)
	if record.Verdict == schema.JobExpired {
		counts.Expired++
		s.emit(Expire, j, nil, record.Message)
		return
	}
	counts.Finished++
	if record.Verdict == schema.JobFailed {
		counts.Failed++
	} else if j.timedOut {
		counts.TimedOut++
	}
}
