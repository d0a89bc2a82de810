package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	jobsPerPage = 25
	// maxListedCommand is how many characters of a command are listed and searched.
	maxListedCommand   = 500
	maxDetailedCommand = 20_000
)

// Stage is a group of job states.
type Stage string

// The stages.
const (
	live     Stage = "live"
	running  Stage = "running"
	pending  Stage = "pending"
	finished Stage = "finished"
	failed   Stage = "failed"
	all      Stage = "all"
)

var stages = []Stage{live, running, pending, finished, failed, all}

// Valid reports whether the stage is known, or empty.
func (s Stage) Valid() bool { return s == "" || slices.Contains(stages, s) }

func (s Stage) includes(state schema.JobState) bool {
	switch s {
	case live:
		return !state.Finished()
	case finished:
		return state.Finished()
	case failed:
		return state == schema.JobFailed || state == schema.JobTimedOut || state == schema.JobExpired
	default:
		return s == all || s == Stage(state)
	}
}

// Filter chooses jobs. An empty field takes any, but an empty Stage only the live ones.
type Filter struct {
	Stage Stage
	// Queue includes the queues below it.
	Queue  schema.QueueName
	User   schema.UserName
	Reason schema.ReasonCode
	// Node takes the jobs that hold room on it.
	Node schema.NodeName
	// Text is a job's id, or in any case a part of its name or of what the caller may see of its command.
	Text string
	// Page counts from 0. One beyond the end is the last.
	Page int
}

// JobPage is some of the jobs that pass a filter, newest first.
type JobPage struct {
	Jobs    []Job `json:"jobs"`
	Total   int   `json:"total"`
	Page    int   `json:"page"`
	PerPage int   `json:"per_page"`
	// Stages and Reasons count the jobs that would pass with that value in the filter.
	Stages  map[Stage]int             `json:"stages"`
	Reasons map[schema.ReasonCode]int `json:"reasons"`
	// Unexplained counts the waiting jobs that Reasons lacks, since the summary ran out of time.
	Unexplained int `json:"unexplained"`
	// Viewer and Role are the caller's.
	Viewer schema.UserName `json:"viewer"`
	Role   api.Role        `json:"role"`
}

// Job is a job as the page shows it. Only one that is asked for alone has tasks.
type Job struct {
	view.JobSummary
	CommandLine string `json:"command"`
	// ArgumentsHidden is as in api.Job.
	ArgumentsHidden bool             `json:"arguments_hidden,omitempty"`
	Resources       schema.Amount    `json:"resources"`
	Tasks           []api.Task       `json:"tasks,omitzero"`
	Placed          int              `json:"placed,omitempty"`
	Roles           []Role           `json:"roles,omitempty"`
	DueEviction     *api.DueEviction `json:"due_eviction,omitempty"`
}

// DetailedJob returns the answer of JobRoute.
func DetailedJob(caller auth.Caller, detail view.JobDetail) Job {
	words, isCut := detail.Command.ShownTo(caller)
	roles := view.All(detail.Roles, func(role api.JobRole) Role { return Role{role, commandLine(role.Command, maxDetailedCommand)} })
	return Job{detail.JobSummary, commandLine(words, maxDetailedCommand), isCut, detail.Charge, detail.Tasks, detail.Placed, roles, detail.DueEviction}
}

// Role is a role of a job, with its command as a line.
type Role struct {
	api.JobRole
	CommandLine string `json:"command"`
}

// Jobs returns the answer of JobsRoute.
func (s *Snapshot) Jobs(caller auth.Caller, filter Filter) JobPage {
	page := JobPage{
		Jobs: []Job{}, PerPage: jobsPerPage, Stages: map[Stage]int{}, Reasons: map[schema.ReasonCode]int{}, Viewer: caller.Name, Role: caller.Role,
	}
	stage, concerns, states := cmp.Or(filter.Stage, live), filter.matcher(caller, s.summary), map[schema.JobState]int{}
	var chosen []*view.JobSummary
	for index := range s.summary.Jobs {
		job := &s.summary.Jobs[index]
		if !concerns(job) {
			continue
		}
		isInStage := stage.includes(job.State)
		if isInStage && job.Reason != "" {
			page.Reasons[job.Reason]++
		} else if isInStage && job.State == schema.JobPending {
			page.Unexplained++
		}
		if filter.Reason == "" || filter.Reason == job.Reason {
			if states[job.State]++; isInStage {
				chosen = append(chosen, job)
			}
		}
	}
	page.countStages(states)
	page.Total, page.Page = len(chosen), min(filter.Page, max(len(chosen)-1, 0)/jobsPerPage)
	chosen = chosen[page.Page*jobsPerPage:]
	for _, job := range chosen[:min(len(chosen), jobsPerPage)] {
		page.Jobs = append(page.Jobs, Job{
			JobSummary: *job, CommandLine: shownCommand(caller, job, maxListedCommand), Resources: s.summary.Spec.Cluster.Charge(job.Request),
		})
	}
	return page
}

func (p *JobPage) countStages(states map[schema.JobState]int) {
	for _, stage := range stages {
		for state, count := range states {
			if stage.includes(state) {
				p.Stages[stage] += count
			}
		}
	}
}

// matcher tests all of the filter but its stage and reason.
func (f Filter) matcher(caller auth.Caller, summary *view.Summary) func(*view.JobSummary) bool {
	queues := map[schema.QueueName]bool{f.Queue: true}
	for _, queue := range summary.Queues { // A parent comes before its children.
		queues[queue.Name] = queues[queue.Name] || queues[queue.Parent]
	}
	onNode := map[schema.JobID]bool{}
	if at := slices.IndexFunc(summary.Nodes, func(node view.NodeSummary) bool { return node.Node.Name == f.Node }); at >= 0 {
		for _, task := range summary.Nodes[at].Tasks {
			onNode[task.Job] = true
		}
	}
	text, user := strings.ToLower(strings.TrimSpace(f.Text)), schema.UserName(strings.TrimSpace(string(f.User)))
	id, _ := schema.ParseJobID(text) // No job has the id 0.
	mentions := func(in string) bool { return strings.Contains(strings.ToLower(in), text) }
	return func(job *view.JobSummary) bool {
		return (f.Queue == "" || queues[job.Queue]) && (user == "" || job.User == user) && (f.Node == "" || onNode[job.ID]) &&
			(text == "" || job.ID == id || mentions(string(job.Name)) || mentions(shownCommand(caller, job, maxListedCommand)))
	}
}

// shownCommand returns what the caller may see of a job's command.
func shownCommand(caller auth.Caller, job *view.JobSummary, most int) string {
	words, isCut := job.Command.ShownTo(caller)
	if isCut {
		return commandLine(words, most) + " …"
	}
	return commandLine(words, most)
}

// commandLine quotes each argument whose bounds would be unclear, and keeps at most so many characters.
func commandLine(command []string, most int) string {
	var line strings.Builder
	for index, argument := range command {
		if line.Len() > 4*most { // No character has more bytes.
			break
		}
		if index > 0 {
			line.WriteByte(' ')
		}
		if argument = shorten(argument, most); argument == "" || strings.ContainsAny(argument, " \t\n'\"") {
			argument = "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
		}
		line.WriteString(argument)
	}
	return shorten(line.String(), most)
}
