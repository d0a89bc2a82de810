package schema

// JobValidator returns a ValidateJob that is faster for many jobs, since it indexes the spec once.
// It is for one goroutine.
func (s *Spec) JobValidator() func(JobName, *JobSpec) []Problem {
	v := newValidator(s)
	return func(name JobName, job *JobSpec) []Problem {
		v.problems = nil
		at := v.at(JobBlock, string(name))
		if name != "" {
			at.in("name").check("Invalid name", CheckName(name))
		}
		at.job(job)
		return v.sorted()
	}
}
