package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// state is one of Slurm's states of a job.
type state string

const (
	pending     state = "PENDING"
	running     state = "RUNNING"
	completing  state = "COMPLETING"
	completed   state = "COMPLETED"
	failed      state = "FAILED"
	cancelled   state = "CANCELLED"
	timedOut    state = "TIMEOUT"
	outOfMemory state = "OUT_OF_MEMORY"
	preempted   state = "PREEMPTED"
	nodeFailed  state = "NODE_FAIL"
)

// stateCodes also has the states that no job here is ever in, which a filter may name.
var stateCodes = map[state]string{
	pending: "PD", running: "R", completing: "CG", completed: "CD", failed: "F", cancelled: "CA", timedOut: "TO", outOfMemory: "OOM",
	preempted: "PR", nodeFailed: "NF", "SUSPENDED": "S", "CONFIGURING": "CF", "REQUEUED": "RQ", "RESIZING": "RS", "BOOT_FAIL": "BF", "DEADLINE": "DL",
}

func (s state) isLive() bool { return s == pending || s == running || s == completing }

// parseStates reads names or codes, or "all".
func parseStates(list string) (states []state, _ error) {
	for word := range strings.SplitSeq(strings.ToUpper(list), ",") {
		before := len(states)
		for name, code := range stateCodes {
			if word == "ALL" || word == string(name) || word == code {
				states = append(states, name)
			}
		}
		if len(states) == before {
			return nil, fmt.Errorf("%.40q is no state of a job", word)
		}
	}
	return states, nil
}

// record is a job in Slurm's sense: a whole one, one task of an array, or those of its tasks that have never had a node.
type record struct {
	job   *api.Job
	state state
	// members is empty outside an array.
	members schema.IndexSet
	// tasks are those of its newest attempt, if it runs or has ended.
	tasks []api.Task
}

// recordsOf returns those of a job, with an array's waiting tasks first.
func recordsOf(job api.Job) (records []record) {
	if !job.Array {
		whole := record{job: &job, state: stateOfWhole(job)}
		if whole.state != pending {
			whole.tasks = job.Tasks
		}
		return []record{whole}
	}
	placed := map[int]bool{}
	for position, task := range job.Tasks {
		member := record{job: &job, state: stateOfTask(task), members: schema.NewIndexSet(task.Index)}
		if member.state == pending && job.State.Finished() {
			member.state = cancelled
		}
		if member.state != pending {
			member.tasks = job.Tasks[position : position+1]
		}
		placed[task.Index], records = true, append(records, member)
	}
	unplaced := map[state][]int{}
	for index := range indexesOf(job).All() {
		switch {
		case placed[index]:
		case job.State.Finished() || job.CancelledTasks.Has(index):
			unplaced[cancelled] = append(unplaced[cancelled], index)
		default:
			unplaced[pending] = append(unplaced[pending], index)
		}
	}
	for _, each := range slices.Sorted(maps.Keys(unplaced)) {
		records = slices.Insert(records, 0, record{job: &job, state: each, members: schema.NewIndexSet(unplaced[each]...)})
	}
	return records
}

func stateOfWhole(job api.Job) state {
	switch job.State {
	case schema.JobPending:
		return pending
	case schema.JobRunning:
		if len(job.Tasks) > 0 && job.Tasks[0].State != schema.TaskRunning && job.Tasks[0].State != schema.TaskStarting {
			return completing
		}
		return running
	case schema.JobSucceeded:
		return completed
	case schema.JobTimedOut:
		return timedOut
	case schema.JobFailed:
		for _, task := range job.Tasks {
			if cause := stateOfTask(task); cause == outOfMemory || cause == preempted || cause == nodeFailed {
				return cause
			}
		}
		return failed
	}
	return cancelled
}

func stateOfTask(task api.Task) state {
	switch {
	case task.State != schema.TaskFailed:
		return map[schema.TaskState]state{
			schema.TaskPending: pending, schema.TaskStarting: running, schema.TaskRunning: running, schema.TaskStopping: completing,
			schema.TaskSucceeded: completed, schema.TaskTimedOut: timedOut, schema.TaskCancelled: cancelled,
		}[task.State]
	case task.OutOfMemory:
		return outOfMemory
	case task.Eviction != nil && task.Eviction.Attempt == task.Attempt:
		return preempted
	case task.ExitCode == nil:
		return nodeFailed
	}
	return failed
}

// narrowed returns what the record has of some tasks of its array, if anything. With none named, that is all.
func (r record) narrowed(members schema.IndexSet) (_ record, hasAny bool) {
	if len(members) == 0 {
		return r, true
	}
	r.members = schema.NewIndexSet(slices.DeleteFunc(slices.Collect(r.members.All()), func(index int) bool { return !members.Has(index) })...)
	return r, len(r.members) > 0
}

// singles returns a record for each member.
func (r record) singles() (records []record) {
	for index := range r.members.All() {
		single := r
		single.members = schema.NewIndexSet(index)
		records = append(records, single)
	}
	if records == nil {
		return []record{r}
	}
	return records
}

// id is as in "12", "12_3" or "12_[4-9]".
func (r record) id() string {
	switch r.members.Len() {
	case 0:
		return r.job.ID.String()
	case 1:
		return fmt.Sprintf("%s_%d", r.job.ID, r.members.At(0))
	}
	return fmt.Sprintf("%s_[%s]", r.job.ID, r.memberList())
}

// memberList has ranges and no steps, which programs that read it do not expect.
func (r record) memberList() string {
	var ranges []string
	for indexes := slices.Collect(r.members.All()); len(indexes) > 0; {
		length := 1
		for length < len(indexes) && indexes[length] == indexes[0]+length {
			length++
		}
		text := strconv.Itoa(indexes[0])
		if length > 1 {
			text += "-" + strconv.Itoa(indexes[length-1])
		}
		ranges, indexes = append(ranges, text), indexes[length:]
	}
	return strings.Join(ranges, ",")
}

// rawID is what the job has as SLURM_JOB_ID.
func (r record) rawID() string {
	if r.members.Len() == 1 {
		return memberID(r.job.ID, r.members.At(0))
	}
	return r.job.ID.String()
}

func (r record) nodes() (names []schema.NodeName) {
	isListed := map[schema.NodeName]bool{}
	for _, task := range r.tasks {
		if !isListed[task.Node] {
			isListed[task.Node], names = true, append(names, task.Node)
		}
	}
	return names
}

// shares is the number of times that it has the job's resources.
func (r record) shares() int {
	if r.job.Array {
		return 1
	}
	return r.job.Replicas
}

func (r record) nodeCount() int { return cmp.Or(len(r.nodes()), r.shares()) }

// count returns its CPUs or GPUs, of which a part counts as one.
func (r record) count(resource schema.Resource) int {
	return divideUp(int(r.job.Resources[resource])*r.shares(), int(schema.Whole))
}

// tres is as in "cpu=8,gres/gpu=2,mem=32G,node=1".
func (r record) tres() string {
	gpus := ""
	if count := r.count(schema.GPU); count > 0 {
		gpus = fmt.Sprintf("gres/gpu=%d,", count)
	}
	return fmt.Sprintf("cpu=%d,%smem=%s,node=%d", r.count(schema.CPU), gpus, formatMemory(r.job.Resources[schema.Memory]*schema.Quantity(r.shares())), r.nodeCount())
}

func (r record) first() (none api.Task) {
	if len(r.tasks) == 0 {
		return none
	}
	return r.tasks[0]
}

// end is zero while it is live.
func (r record) end() time.Time {
	if r.state.isLive() {
		return time.Time{}
	}
	return cmp.Or(r.first().EndedAt, r.job.EndedAt)
}

func (r record) elapsed() time.Duration {
	if r.first().StartedAt.IsZero() {
		return 0
	}
	return cmp.Or(r.end(), time.Now()).Sub(r.first().StartedAt)
}

// exitCode is that of the task that has failed first, or 0.
func (r record) exitCode() int {
	for _, task := range r.tasks {
		if task.State == schema.TaskFailed && task.ExitCode != nil {
			return *task.ExitCode
		}
	}
	return 0
}

var reasons = map[schema.ReasonCode]string{
	schema.ReasonDependency: "Dependency", schema.ReasonBegin: "BeginTime", schema.ReasonBackoff: "BeginTime", schema.ReasonPaused: "JobHeldUser",
	schema.ReasonUserDisabled: "JobHeldAdmin", schema.ReasonQueuePaused: "PartitionDown", schema.ReasonAllowance: "AssocGrpGRESMinutes",
	schema.ReasonNeverFits: "ReqNodeNotAvail", schema.ReasonMaxParallel: "JobArrayTaskLimit", schema.ReasonMaxRunningJobs: "AssocGrpJobsLimit",
	schema.ReasonQueueLimit: "AssocGrpTRES", schema.ReasonUserLimit: "QOSMaxTRESPerUser", schema.ReasonMaintenance: "ReqNodeNotAvail",
	schema.ReasonReserved: "Reservation", schema.ReasonHeld: "Priority",
}

func (r record) reason() string {
	if r.state == pending {
		return cmp.Or(reasons[r.job.Reason], "Resources")
	}
	return cmp.Or(map[state]string{failed: "NonZeroExitCode", timedOut: "TimeLimit", outOfMemory: "OutOfMemory", nodeFailed: "NodeDown"}[r.state], "None")
}
