package schema

// Input is what a client that attaches gives to the command of a job's first task.
type Input string

// The inputs. With none, the command reads from /dev/null.
const (
	PipeInput     Input = "pipe"
	TerminalInput Input = "terminal"
)

// input refuses a job that could run twice, since the second attempt would get only the rest of the input.
func (at place) input(job *JobSpec) {
	if job.Input == "" {
		return
	}
	oneOf(at.in("input"), job.Input, PipeInput, TerminalInput)
	if job.Input == TerminalInput && job.Error != "" {
		at.in("error").report("Argument without effect", "A terminal is one stream, which goes to the file of output. Leave error out.")
	}
	if job.OnEvict != FailOnEvict || job.Restart != RestartNever || job.OnTimeLimit == RequeueOnTimeLimit {
		at.in("input").report("Input cannot be repeated", `A job with input or a terminal runs once, so it needs on_evict = "fail", restart = "never" and on_time_limit = "fail".`)
	}
}

// declaredJob validates a job of a configuration.
func (at place) declaredJob(job *JobSpec) {
	if job.Input != "" {
		at.in("input").report("Input without a client", "Only a submitted job has a client to give it input.")
	}
	at.job(job)
}
