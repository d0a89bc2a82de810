// Package jobs is the leader's index of jobs. It gives them ids, finds them by name, bounds how many
// a user has waiting, writes their changes, and archives and expires the finished ones.
package jobs

import (
	"cmp"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

// Index knows every stored job. A live job's record is the scheduler's, and a finished one's is kept
// here or in the archive. To keep it up to date, pass each of the scheduler's changes to Record.
type Index struct {
	scheduler *scheduler.Scheduler
	round     *round.Round
	nextID    schema.JobID
	entries   map[schema.JobID]*entry
	named     map[schema.JobName]map[schema.JobID]bool
	// runs holds the newest run of each job that is, or was, declared.
	runs map[schema.JobName]schema.JobID
	// retries holds the newest stored retry of each job that has one.
	retries map[schema.JobID]schema.JobID
	all     idList
	byUser  map[schema.UserName]idList
	recent  recent
	archive store.Archive
	// recall is that of the request that is being served.
	recall      *Recall
	backlog     backlog
	attachments store.Attachments
	liveRecords int
	// dirty holds what the present round must write of each job.
	dirty map[schema.JobID]*store.JobChange
}

type entry struct {
	changes round.Signal
	// taskChanges has, for each task that has changed in this term, what the signal's count was or will be after that.
	taskChanges []uint64
	// finished is nil while the job is live. The record never changes: a job that is reopened gets a copy.
	finished    *schema.Job
	isInBacklog bool
	liveRecords int
	// isPausedForCause says that the scheduler has paused it, and not a user.
	isPausedForCause bool
	// attachedBytes is the size of the attachments that it was the first to bring.
	attachedBytes int
	// knownState is empty if the job has changed since its state was last asked for.
	knownState schema.JobState
}

// NewIndex takes in the stored jobs. The scheduler has the live ones already.
func NewIndex(stored *store.State, live *scheduler.Scheduler, current *round.Round) *Index {
	x := &Index{
		scheduler: live, round: current, nextID: stored.NextJob, attachments: stored.Attachments, backlog: backlog{},
		entries: make(map[schema.JobID]*entry, len(stored.Jobs)),
		named:   map[schema.JobName]map[schema.JobID]bool{}, runs: map[schema.JobName]schema.JobID{}, retries: map[schema.JobID]schema.JobID{},
		byUser: map[schema.UserName]idList{}, archive: stored.Archive, recall: new(Recall),
	}
	for _, page := range stored.Archive.Pages {
		for _, retry := range page.Retries {
			x.retries[retry.Of] = max(x.retries[retry.Of], retry.Job)
		}
	}
	var finished []*schema.Job
	for position := range stored.Jobs {
		job := &stored.Jobs[position]
		x.add(job)
		if job.Finished() {
			finished = append(finished, new(*job)) // A pointer into the slice would keep all of it in memory.
		}
	}
	slices.SortFunc(finished, byEnd)
	for _, job := range finished {
		x.finish(job)
	}
	return x
}

// Submit accepts all of a request's jobs, or none.
func (x *Index) Submit(request *admission.Request) error {
	admitted, refusal := request.Admit(x.scheduler.Spec())
	if err := cmp.Or(x.CheckBacklog(request), refusal); err != nil {
		return err
	}
	if err := x.Link(request); err != nil {
		return err
	}
	for index, job := range admitted {
		x.Create(job, request.Submissions[index].Attachments...)
	}
	return nil
}

// Create gives a job the next id, and hands it to the scheduler.
func (x *Index) Create(job schema.Job, attachments ...store.Attachment) {
	job.ID, job.SubmittedAt = x.nextID, x.round.Now
	x.round.Batch.Attach(&x.attachments, &job, attachments)
	x.Created(&job)
	x.scheduler.Submit(job)
}

// Created takes in a new job, which has the next id.
func (x *Index) Created(job *schema.Job) {
	x.nextID++
	if job.Declared {
		x.Retired(x.runs[job.Name])
	}
	x.add(job)
	x.markDirty(job.ID).Header = true
	x.round.Batch.SetNextJob(x.nextID)
}

// Retired follows an apply that has removed or replaced a declared job's run. One that has finished may now expire.
func (x *Index) Retired(id schema.JobID) {
	if known := x.entries[id]; known != nil && known.finished != nil {
		x.recent.add(known.finished, x.weightOf(known.finished))
	}
}

// Reopened follows an apply that has handed the current run of a declared job back to the scheduler.
func (x *Index) Reopened(id schema.JobID) {
	x.entries[id].finished = nil
}

// Record takes in a change that the scheduler has made, and reports whether it finished or paused the job.
func (x *Index) Record(change scheduler.Change) (justFinished, justPaused bool) {
	job, known := change.Job, x.entries[change.Job.ID]
	dirty := x.markDirty(job.ID)
	dirty.Header = dirty.Header || change.Header
	dirty.MostReserved = max(dirty.MostReserved, change.MostReserved)
	dirty.Tasks = append(dirty.Tasks, change.Tasks...)
	known.knownState = ""
	known.noteTasks(change.Tasks)
	x.recount(known, job)
	if job.Finished() {
		justFinished = known.finished == nil
		x.finish(job)
	}
	justPaused = job.PausedFor != "" && !known.isPausedForCause
	known.isPausedForCause = job.PausedFor != ""
	return justFinished, justPaused
}

func (e *entry) noteTasks(positions []int) {
	for _, position := range positions {
		e.taskChanges = append(e.taskChanges, make([]uint64, max(position+1-len(e.taskChanges), 0))...)
		e.taskChanges[position] = e.changes.Count + 1
	}
}

// Flush puts the round's changes to jobs in its batch.
func (x *Index) Flush() {
	changes := make([]store.JobChange, 0, len(x.dirty))
	for id, change := range x.dirty {
		slices.Sort(change.Tasks)
		change.Tasks = slices.Compact(change.Tasks)
		change.Job, change.Attachments = x.Get(id), x.attachments.ByJob[id].Digests
		changes = append(changes, *change)
	}
	x.round.Batch.PutChanges(changes)
	x.dirty = nil
}

func (x *Index) markDirty(id schema.JobID) *store.JobChange {
	if x.dirty == nil {
		x.dirty = map[schema.JobID]*store.JobChange{}
	}
	if x.dirty[id] == nil {
		x.dirty[id] = new(store.JobChange)
		x.round.RaiseOnCommit(x.Changes(id))
	}
	return x.dirty[id]
}

// add takes jobs in the order of their ids.
func (x *Index) add(job *schema.Job) {
	x.entries[job.ID] = &entry{attachedBytes: x.attachments.ByJob[job.ID].AddedBytes, isPausedForCause: job.PausedFor != ""}
	x.recount(x.entries[job.ID], job)
	x.list(job)
	if job.Name != "" {
		if x.named[job.Name] == nil {
			x.named[job.Name] = map[schema.JobID]bool{}
		}
		x.named[job.Name][job.ID] = true
	}
	if job.Declared {
		x.runs[job.Name] = job.ID
	}
	if job.RetryOf != 0 {
		x.retries[job.RetryOf] = max(x.retries[job.RetryOf], job.ID)
	}
}

func (x *Index) recount(known *entry, job *schema.Job) {
	x.backlog.recount(known, job)
	x.liveRecords -= known.liveRecords
	known.liveRecords = 0
	if !job.Finished() {
		known.liveRecords = 1 + len(job.Tasks)
	}
	x.liveRecords += known.liveRecords
}

func (x *Index) finish(job *schema.Job) {
	x.entries[job.ID].finished = job
	if !x.IsCurrentRun(job) {
		x.recent.add(job, x.weightOf(job))
	}
}

// remove takes a finished job out of memory.
func (x *Index) remove(job *schema.Job) {
	x.round.RaiseOnCommit(x.Changes(job.ID))
	x.recent.remove(job, x.weightOf(job))
	delete(x.entries, job.ID)
	x.unlist(job)
	delete(x.named[job.Name], job.ID)
	if len(x.named[job.Name]) == 0 {
		delete(x.named, job.Name)
	}
	if x.runs[job.Name] == job.ID {
		delete(x.runs, job.Name)
	}
}
