package render

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// maxListed is how many tasks, attempts, nodes or victims one list names. JSON has them all.
const maxListed = 20

// Explanation returns why a job waits, where it runs, and how its attempts ended.
func Explanation(explanation api.Explanation) string {
	job := explanation.Job
	headline := Outcome(job)
	if job.Reason != "" {
		verb := "waits"
		if job.State == schema.JobRunning {
			verb = "is running, and has tasks that wait"
		}
		headline = fmt.Sprintf("Job %s %s (%s): %s", JobLabel(job), verb, console.Safe(job.Reason), console.Safe(job.Message))
	}
	var fields table
	asksFor(&fields, job.Replicas, job.Resources, job.GPUNeeds, job.Roles, job.Queue)
	if borrows := explanation.Borrows; borrows != nil {
		fields.field("Borrows", fmt.Sprintf("it takes queue %s to %s beyond its guarantee of %s",
			borrows.Queue, amount(borrows.Beyond), amount(borrows.Guarantee)))
	}
	fields.field("Eviction", evictionNote(job))
	fields.field("Eviction due", dueEviction(job))
	waitTables := describeWait(&fields, explanation.Wait)
	return joinSet("\n", headline+"\n", fields.String(), waitTables,
		placements(tasksWhere(job.Tasks, holdsRoom), "STATE", func(task api.Task) string {
			return joinSet(": ", joinSet(", ", string(task.State), readiness(task)), task.Message)
		}),
		endedAttempts(explanation.Attempts))
}

// describeWait adds to fields, and returns the tables that follow them.
func describeWait(fields *table, wait *api.Wait) string {
	if wait == nil {
		return ""
	}
	fields.field("In line", fmt.Sprintf("%d of %s in its queue", wait.Place, Count(wait.WaitingJobs, "waiting job")))
	if wait.Role != "" {
		fields.field("Nodes", "are counted below for the role "+string(wait.Role))
	}
	switch nodes := nodeList(wait.ReservedNodes); {
	case wait.Reservation == schema.Hold && len(wait.ReservedNodes) == 0:
		fields.field("Reserved", "its part of a limit is held for it")
	case wait.Reservation == schema.Claim:
		fields.field("Reserved", "it has claimed room on "+nodes)
	case wait.Reservation == schema.Hold:
		fields.field("Reserved", "room is held for it on "+nodes)
	}
	switch estimate := wait.Estimate; {
	case estimate.Seconds == nil:
		fields.field("Start", "no estimate: "+estimate.Message)
	case *estimate.Seconds == 0:
		fields.field("Start", "now")
		fields.field("Estimate", estimate.Message)
	default:
		fields.field("Start", fmt.Sprintf("in about %s, at %s", roughly(time.Duration(*estimate.Seconds)*time.Second), moment(estimate.At)))
		fields.field("Estimate", estimate.Message)
	}
	return joinSet("\n", limits(wait.Limits), ruledOut(wait))
}

// roughly rounds a wait of more than ten minutes to whole ones.
func roughly(wait time.Duration) schema.Duration {
	if wait > 10*time.Minute {
		wait = wait.Round(time.Minute)
	}
	return schema.Duration(wait)
}

func nodeList(nodes []schema.NodeName) string {
	if len(nodes) > maxListed {
		return fmt.Sprintf("%s and %d more", joinTexts(nodes[:maxListed], ", "), len(nodes)-maxListed)
	}
	return joinTexts(nodes, ", ")
}

func limits(list []api.Limit) string {
	if len(list) == 0 {
		return ""
	}
	rows := table{{"QUEUE", "BOUND", "LIMIT", "USED", "NEEDED", "BINDING"}}
	for _, limit := range list {
		argument, binding := "limit.", "no"
		if limit.PerUser {
			argument = "user_limit."
		} else if limit.Total {
			argument = "total_limit."
		}
		if limit.Binding {
			binding = "yes"
		}
		of := func(amount schema.Amount) string { return quantity(limit.Resource, amount[limit.Resource]) }
		bound := argument + string(limit.Resource)
		if limit.Soft {
			bound += " (soft)"
		}
		rows.add(string(limit.Queue), bound, of(limit.Limit), of(limit.Used), of(limit.Need), binding)
	}
	return rows.String()
}

func ruledOut(wait *api.Wait) string {
	if wait.Nodes == 0 {
		return ""
	}
	rows := table{{"NODES", "SUCH AS", "VERDICT"}}
	for _, nodes := range wait.RuledOut {
		rows.add(strconv.Itoa(nodes.Nodes), string(nodes.Example), nodes.Cause)
	}
	room := "has room for a task"
	if wait.Tasks > 1 {
		room += fmt.Sprintf(", of %d that start together", wait.Tasks)
	}
	rows.add(strconv.Itoa(wait.NodesWithRoom), "", room)
	return rows.String()
}

// placements returns where tasks are, with one more column.
func placements(list []api.Task, title string, last func(api.Task) string) string {
	if len(list) == 0 {
		return ""
	}
	rows := table{{"TASK", "NODE", "DEVICES", "ADDRESSES", title}}
	for _, task := range list[:min(len(list), maxListed)] {
		rows.add(strconv.Itoa(task.Index), joinSet(" ", string(task.Node), simulatedMark(task.Simulated)), heldDevices(task), addresses(task), last(task))
	}
	return rows.String() + leftOut(len(list), "more task")
}

func leftOut(total int, noun string) string {
	if total <= maxListed {
		return ""
	}
	return fmt.Sprintf("and %s, which --json lists\n", Count(total-maxListed, noun))
}

// endedAttempts lists the last to end.
func endedAttempts(list []api.EndedAttempt) string {
	if len(list) == 0 {
		return ""
	}
	byEnd := slices.SortedStableFunc(slices.Values(list), func(a, b api.EndedAttempt) int { return a.EndedAt.Compare(b.EndedAt) })
	rows := table{{"TASK", "ATTEMPT", "NODE", "ENDED", "RAN", "EXIT", "WHY"}}
	for _, attempt := range byEnd[max(len(list)-maxListed, 0):] {
		ran, exit := "", ""
		if !attempt.StartedAt.IsZero() {
			ran = age(attempt.EndedAt.Sub(attempt.StartedAt))
		}
		if attempt.ExitCode != nil {
			exit = strconv.Itoa(*attempt.ExitCode)
		}
		why := attempt.Message
		if why == "" {
			why = string(attempt.Cause)
		}
		rows.add(strconv.Itoa(attempt.Task), strconv.Itoa(attempt.Attempt), string(attempt.Node), moment(attempt.EndedAt), ran, exit, why)
	}
	return rows.String() + leftOut(len(list), "earlier attempt")
}
