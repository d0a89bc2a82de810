package web

import (
	"cmp"
	"context"
	"errors"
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
	Queue schema.QueueName
	// User is a part of a user's name, in any case. Mine takes just the caller's jobs.
	User   schema.UserName
	Mine   bool
	Reason schema.ReasonCode
	// Node takes the jobs that hold room on it.
	Node schema.NodeName
	// Text is a job's id, or in any case a part of its name, its user or what the caller may see of its command.
	Text string
	// Page counts from 0. One beyond the end is the last.
	Page int
}

// JobPage is some of the jobs that pass a filter. Those whose id or name is the filter's text come first, and then the newest.
type JobPage struct {
	Jobs    []Job `json:"jobs"`
	Total   int   `json:"total"`
	Page    int   `json:"page"`
	PerPage int   `json:"per_page"`
	// Named is the job whose id or name is the filter's text, if the rest of the filter leaves it out.
	Named *Job `json:"named,omitempty"`
	// Stages counts the jobs that would pass with that stage and no reason, and Reasons those that would with that reason.
	Stages  map[Stage]int             `json:"stages"`
	Reasons map[schema.ReasonCode]int `json:"reasons"`
	// Unexplained counts the waiting jobs that Reasons lacks, since the summary ran out of time.
	Unexplained int `json:"unexplained"`
	// Viewer and Role are the caller's.
	Viewer schema.UserName `json:"viewer"`
	Role   api.Role        `json:"role"`
}

// Job is a job as the page shows it. Only one that is asked for alone has JobFacts and Roles.
type Job struct {
	view.JobSummary
	view.JobFacts
	CommandLine string `json:"command"`
	// ArgumentsHidden is as in api.Job.
	ArgumentsHidden bool          `json:"arguments_hidden,omitempty"`
	Resources       schema.Amount `json:"resources"`
	Roles           []Role        `json:"roles,omitempty"`
	// Nodes counts those on which a listed job holds room.
	Nodes int `json:"nodes,omitempty"`
}

// DetailedJob returns the answer of JobRoute.
func DetailedJob(caller auth.Caller, panel view.JobPanel) Job {
	words, isCut := panel.Command.ShownTo(caller)
	return Job{
		JobSummary: panel.JobSummary, JobFacts: panel.JobFacts, Resources: panel.Charge,
		CommandLine: commandLine(words, maxDetailedCommand), ArgumentsHidden: isCut,
		Roles: view.All(panel.Roles, func(role api.JobRole) Role { return Role{role, commandLine(role.Command, maxDetailedCommand)} }),
	}
}

// Role is a role of a job, with its command as a line.
type Role struct {
	api.JobRole
	CommandLine string `json:"command"`
}

// Jobs returns the answer of JobsRoute.
func (s *Snapshot) Jobs(ctx context.Context, caller auth.Caller, filter Filter) (JobPage, error) {
	filter.Text = strings.TrimSpace(filter.Text)
	ranked, named, err := s.rank(ctx, caller, filter.Text)
	if err != nil {
		return JobPage{}, err
	}
	page := JobPage{PerPage: jobsPerPage, Stages: map[Stage]int{}, Reasons: map[schema.ReasonCode]int{}, Viewer: caller.Name, Role: caller.Role}
	stage, concerns, states := cmp.Or(filter.Stage, live), filter.matcher(caller, s.summary), map[schema.JobState]int{}
	var chosen []*view.JobSummary
	for _, job := range ranked {
		if !concerns(job) {
			continue
		}
		states[job.State]++
		if !stage.includes(job.State) {
			continue
		}
		if job.Reason != "" {
			page.Reasons[job.Reason]++
		} else if job.State == schema.JobPending {
			page.Unexplained++
		}
		if filter.Reason == "" || filter.Reason == job.Reason {
			chosen = append(chosen, job)
		}
	}
	page.countStages(states)
	listed := func(job *view.JobSummary) Job {
		return Job{
			JobSummary: *job, CommandLine: shownCommand(caller, job, maxListedCommand),
			Resources: s.summary.Spec.Cluster.Charge(job.Request), Nodes: s.nodeCounts[job.ID],
		}
	}
	if len(named) > 0 && (len(chosen) == 0 || !slices.Contains(named, chosen[0])) {
		page.Named = new(listed(named[0]))
	}
	page.Total, page.Page = len(chosen), min(filter.Page, max(len(chosen)-1, 0)/jobsPerPage)
	chosen = chosen[page.Page*jobsPerPage:]
	page.Jobs = view.All(chosen[:min(len(chosen), jobsPerPage)], listed)
	return page, nil
}

// rank returns all jobs in the order of a JobPage, and apart those whose id or name is text.
// If the summary has none of those, it asks the leader, which also knows the jobs that finished long ago.
func (s *Snapshot) rank(ctx context.Context, caller auth.Caller, text string) (ranked, named []*view.JobSummary, err error) {
	id, _ := schema.ParseJobID(text) // No job has the id 0.
	others := make([]*view.JobSummary, 0, len(s.summary.Jobs))
	for index := range s.summary.Jobs {
		switch job := &s.summary.Jobs[index]; {
		case job.ID == id:
			named = slices.Insert(named, 0, job)
		case text != "" && string(job.Name) == text:
			named = append(named, job)
		default:
			others = append(others, job)
		}
	}
	if len(named) == 0 && (id != 0 || schema.CheckName(text) == nil) {
		if named, err = s.lookUp(ctx, caller, text); err != nil {
			return nil, nil, err
		}
	}
	return slices.Insert(others, 0, named...), named, nil
}

// lookUp returns the one job that a reference means, or none.
func (s *Snapshot) lookUp(ctx context.Context, caller auth.Caller, reference string) ([]*view.JobSummary, error) {
	job, err := s.source.JobSummary(ctx, caller, reference)
	// A conflict means several live jobs that are newer than the summary. The next summary has them.
	if refusal, isRefusal := errors.AsType[*api.Error](err); isRefusal && (refusal.Code == api.NotFound || refusal.Code == api.Conflict) {
		return nil, nil
	}
	return []*view.JobSummary{&job}, err
}

func countNodes(summary *view.Summary) map[schema.JobID]int {
	counts, onNode := map[schema.JobID]int{}, map[schema.JobID]bool{}
	for index := range summary.Nodes {
		clear(onNode)
		for _, task := range summary.Nodes[index].Tasks {
			if !onNode[task.Job] {
				onNode[task.Job] = true
				counts[task.Job]++
			}
		}
	}
	return counts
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
	text, user := strings.ToLower(f.Text), strings.ToLower(strings.TrimSpace(string(f.User)))
	id, _ := schema.ParseJobID(text)
	has := func(whole, part string) bool { return part == "" || strings.Contains(strings.ToLower(whole), part) }
	return func(job *view.JobSummary) bool {
		if f.Queue != "" && !queues[job.Queue] || f.Node != "" && !onNode[job.ID] || f.Mine && job.User != caller.Name || !has(string(job.User), user) {
			return false
		}
		return job.ID == id || has(string(job.Name), text) || has(string(job.User), text) || has(shownCommand(caller, job, maxListedCommand), text)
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
