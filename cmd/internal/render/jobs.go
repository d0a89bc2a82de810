package render

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// maxTasksInRow is how many of a job's tasks its row in the table names.
const maxTasksInRow = 3

// Jobs returns a row for each job: where it runs, why it waits, or how it ended.
func Jobs(jobs []api.Job, now time.Time) string {
	rows := table{{"ID", "NAME", "QUEUE", "USER", "STATE", "AGE", "TASKS", "GPU", "WHERE OR WHY"}}
	for _, job := range jobs {
		placed := tasksWhere(job.Tasks, holdsRoom)
		holding := len(placed)
		if job.Summary != nil {
			holding = job.Summary.Holding()
		}
		// "0/1" would read as if a job that succeeded had never run.
		count := strconv.Itoa(job.Replicas)
		if !job.State.Finished() {
			count = fmt.Sprintf("%d/%s", holding, count)
		}
		rows.add(job.ID.String(), string(job.Name), string(job.Queue), string(job.User), string(job.State), age(now.Sub(job.SubmittedAt)),
			count, gpuCell(job), joinSet("; ", placesOfSome(placed, holding), why(job), evictionNote(job), ReadyNote(job)))
	}
	return rows.String()
}

// JobsFooter returns the totals of the table of jobs.
func JobsFooter(jobs []api.Job) string {
	counts := make(map[schema.JobState]int)
	for _, job := range jobs {
		counts[job.State]++
	}
	return "Jobs: " + jobTally(counts) + "."
}

// JobLabel returns a job's id, and its name if it has one: "42 (train)".
func JobLabel(job api.Job) string {
	if job.Name == "" {
		return job.ID.String()
	}
	return fmt.Sprintf("%s (%s)", job.ID, console.Safe(job.Name))
}

// Outcome says in a line how a job stands: "Job 42 (train) failed: task 0 exited with 3".
func Outcome(job api.Job) string {
	state, message := string(job.State), job.Message
	switch job.State {
	case schema.JobTimedOut:
		state = "timed out"
	case schema.JobCancelled:
		state = "was cancelled"
		if strings.HasPrefix(message, "cancelled by ") {
			state, message = "was "+message, ""
		}
	case schema.JobPending, schema.JobRunning:
		state = "is " + state
	}
	return console.Safe(joinSet(": ", "Job "+JobLabel(job)+" "+state, message))
}

func why(job api.Job) string { return joinSet(": ", string(job.Reason), job.Message) }

func holdsRoom(task api.Task) bool { return task.State.HoldsRoom() }

func tasksWhere(all []api.Task, test func(api.Task) bool) (found []api.Task) {
	for _, task := range all {
		if test(task) {
			found = append(found, task)
		}
	}
	return found
}

// evictionNote tells of the tasks that are being evicted, and of those that wait and were evicted before.
func evictionNote(job api.Job) string {
	summary := cmp.Or(job.Summary, new(api.TaskSummary))
	note := func(state schema.TaskState, counted int, one, many string) string {
		evicted := tasksWhere(job.Tasks, func(task api.Task) bool {
			return task.State == state && task.Eviction != nil && (state == schema.TaskPending || task.Eviction.Attempt == task.Attempt)
		})
		if len(evicted) == 0 {
			return ""
		}
		cause := slices.MaxFunc(evicted, func(a, b api.Task) int { return a.Eviction.At.Compare(b.Eviction.At) }).Eviction.Message
		switch count := max(counted, len(evicted)); count {
		case job.Replicas:
			return one + ": " + cause
		case 1:
			return fmt.Sprintf("task %d %s: %s", evicted[0].Index, one, cause)
		default:
			return fmt.Sprintf("%d tasks %s: %s", count, many, cause)
		}
	}
	return joinSet("; ", note(schema.TaskStopping, summary.Evicting, "is being evicted", "are being evicted"),
		note(schema.TaskPending, summary.Evicted, "was evicted before", "were evicted before"))
}

func dueEviction(job api.Job) string {
	if job.DueEviction == nil {
		return ""
	}
	return fmt.Sprintf("at %s, if it still runs: %s", moment(job.DueEviction.At), job.DueEviction.Message)
}

func places(tasks []api.Task) string { return placesOfSome(tasks, len(tasks)) }

// placesOfSome takes the first of some number of tasks.
func placesOfSome(tasks []api.Task, count int) string {
	var parts []string
	for _, task := range tasks[:min(len(tasks), maxTasksInRow)] {
		parts = append(parts, joinSet(" ", string(task.Node), simulatedMark(task.Simulated), heldDevices(task), addresses(task)))
	}
	if count > maxTasksInRow {
		parts = append(parts, fmt.Sprintf("and %d more", count-maxTasksInRow))
	}
	return strings.Join(parts, ", ")
}

func heldDevices(task api.Task) string {
	var parts []string
	if len(task.GPUs) > 0 {
		parts = append(parts, "gpu "+spans(task.GPUs))
	}
	if charge := task.Charge[schema.GPU]; charge > 0 && task.EndedAt.IsZero() {
		parts = append(parts, "("+schema.GPU.Format(charge)+" of it)")
	}
	for _, kind := range slices.Sorted(maps.Keys(task.Devices)) {
		if kind != schema.GPU {
			parts = append(parts, string(kind)+" "+joinTexts(task.Devices[kind], ","))
		}
	}
	return strings.Join(parts, " ")
}

func addresses(task api.Task) string {
	host := task.Address
	if host == "" {
		host = string(task.Node)
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(task.Ports)) {
		parts = append(parts, string(name)+"="+net.JoinHostPort(host, strconv.Itoa(int(task.Ports[name]))))
	}
	return strings.Join(parts, " ")
}

// Job returns all that is known of one job.
func Job(job api.Job) string {
	origin := "submitted"
	if job.Declared {
		origin = "declared in the configuration"
	}
	if job.RetryOf != 0 {
		origin = "a retry of job " + job.RetryOf.String()
	}
	var fields table
	fields.field("Job", JobLabel(job)+", "+origin)
	fields.field("State", joinSet(": ", string(job.State), why(job)))
	fields.field("Eviction", evictionNote(job))
	fields.field("Eviction due", dueEviction(job))
	fields.field("Queue", string(job.Queue))
	fields.field("User", string(job.User))
	fields.field("Priority", strconv.Itoa(job.Priority))
	whatRuns(&fields, job)
	fields.field("Indexes", job.Indexes.String())
	fields.field("Cancelled", job.CancelledTasks.String())
	if job.Paused && !job.State.Finished() {
		fields.field("Paused", "it starts no task")
	}
	fields.field("Time limit", timeLimit(job, time.Now()))
	fields.field("Directory", job.Workdir)
	fields.field("Output", job.Output)
	fields.field("Error output", job.Error)
	fields.field("Submitted", moment(job.SubmittedAt))
	fields.addOrder(job)
	fields.field("Ended", moment(job.EndedAt))
	addUse(&fields, job)
	return joinSet("\n", fields.String(), tasks(job), folders(job.Tasks))
}

func commandOf(job api.Job) string {
	if len(job.Command) == 0 {
		return "its image's own"
	}
	var words []string
	for _, word := range job.Command {
		words = append(words, schema.Quote(word))
	}
	list := "[" + strings.Join(words, ", ") + "]"
	if job.ArgumentsHidden {
		return list + ", and arguments that only those who may read its output see"
	}
	return list
}

// folders lists the working directories that nodes have made for attempts.
func folders(list []api.Task) string {
	rows := table{{"TASK", "ATTEMPT", "NODE", "FOLDER"}}
	for _, task := range list {
		for _, earlier := range task.EarlierFolders {
			rows.add(strconv.Itoa(task.Index), strconv.Itoa(earlier.Attempt), string(earlier.Node), earlier.Folder)
		}
		if task.Folder != "" {
			rows.add(strconv.Itoa(task.Index), strconv.Itoa(task.Attempt), string(task.Node), task.Folder)
		}
	}
	return rows.unlessEmpty()
}

func tasks(job api.Job) string {
	list := job.Tasks
	if len(list) == 0 {
		return ""
	}
	rows := table{{"TASK", "ATTEMPT", "STATE", "READY", "NODE", "DEVICES", "ADDRESSES", "STARTED", "FROZEN", "MEASURED", "EXIT", "MESSAGE"}}
	for _, task := range list {
		exit, frozen := "", ""
		if task.Frozen > 0 {
			frozen = age(time.Duration(task.Frozen))
		}
		if task.ExitCode != nil {
			exit = strconv.Itoa(*task.ExitCode)
		}
		rows.add(job.TaskName(task.Index), strconv.Itoa(task.Attempt), string(task.State), yesOrNo(task.Ready), joinSet(" ", string(task.Node), simulatedMark(task.Simulated)),
			heldDevices(task), addresses(task), moment(task.StartedAt), frozen, amount(task.Usage), exit, cmp.Or(task.Message, task.NotReady))
	}
	return rows.withoutBlank("READY").withoutBlank("FROZEN").withoutBlank("MEASURED").String()
}
