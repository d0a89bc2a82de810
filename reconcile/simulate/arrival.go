package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// isCurrent reports whether the job stands for one of the configuration's.
func (j *Job) isCurrent() bool { return j.Declared && !j.Former }

func (j *Job) hasNegativeTime() bool {
	isNegative := func(time *schema.Duration) bool { return time != nil && *time < 0 }
	return j.Submit < 0 || isNegative(j.Duration) || isNegative(j.CancelAfter) || isNegative(j.BeginAfter) || slices.ContainsFunc(j.TaskDurations, isNegative)
}

// sortedArrivals returns the workload and the declared jobs that it lacks, in the order of arrival.
func sortedArrivals(spec *schema.Spec, workload []Job) (arrivals []*Job, err error) {
	timed := make(map[schema.JobName]bool)
	for index := range workload {
		switch job := &workload[index]; {
		case job.hasNegativeTime() || job.Spec.Restart != schema.RestartNever:
			return nil, fmt.Errorf("job %d of the workload has a negative time or a restart policy", index+1)
		case job.isCurrent() && timed[job.Name]:
			return nil, fmt.Errorf("the workload has two current runs of the declared job %.80q", job.Name)
		case job.isCurrent():
			timed[job.Name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Jobs)) {
		if !timed[name] {
			arrivals = append(arrivals, &Job{Name: name, Declared: true})
		}
	}
	for index := range workload {
		arrivals = append(arrivals, &workload[index])
	}
	slices.SortStableFunc(arrivals, func(a, b *Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return arrivals, nil
}

// movesOf leaves out the blocks whose queue is still a leaf, as an apply does.
func movesOf(spec *schema.Spec) map[schema.QueueName]schema.QueueName {
	moves := make(map[schema.QueueName]schema.QueueName)
	for _, block := range spec.Moved {
		moves[block.From] = block.To
	}
	for _, leaf := range spec.Leaves() {
		delete(moves, leaf)
	}
	return moves
}

var placeholderCommand = []string{"simulated"}

// admit returns a job's canonical spec, or why a server would refuse it. The error leaves out
// which job it is, so that equal causes can be counted together.
func (s *simulation) admit(next *Job) (schema.JobSpec, error) {
	spec := next.Spec
	if next.isCurrent() {
		if declared, found := s.Spec.Jobs[next.Name]; found {
			return s.Spec.CanonicalJob(declared), nil
		}
		return spec, errors.New("it is a declared job, which this configuration does not declare")
	}
	if len(spec.Command) == 0 {
		spec.Command = placeholderCommand
	}
	spec.Queue = cmp.Or(s.moves[spec.Queue], spec.Queue)
	if problems := s.validate("", withoutFreeText(spec)); len(problems) > 0 {
		first := problems[0]
		if first.Argument == "queue" && spec.Queue != "" {
			first.Detail += " A moved block can send its jobs to another queue."
		}
		return spec, errors.New(strings.TrimPrefix(first.Argument+": "+first.Detail, ": "))
	}
	if spec = s.Spec.CanonicalJob(spec); next.Declared {
		return spec, nil
	}
	return spec, s.Spec.Admit(&spec)
}

// withoutFreeText leaves out the user, the tags and the names of other jobs, which a trace spells as its own system did.
// Like a job's name, they only tell things apart here, so any text will do.
func withoutFreeText(spec schema.JobSpec) *schema.JobSpec {
	spec.User, spec.Tags = "", nil
	for _, requirement := range schema.Requirements() {
		if references := spec.References(requirement); len(*references) > 0 {
			*references = []schema.JobRef{schema.JobRef(requirement)}
		}
	}
	return &spec
}
