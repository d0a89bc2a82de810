package jobs

import (
	"iter"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// idList has the ids of some jobs in memory in ascending order. Those that have left are dropped only now and then.
type idList struct {
	ids  []schema.JobID
	gone int
}

// noteGone follows the removal of one of the list's jobs from entries.
func (l *idList) noteGone(entries map[schema.JobID]*entry) {
	l.gone++
	if 2*l.gone >= len(l.ids) {
		l.ids = slices.Clone(slices.DeleteFunc(l.ids, func(id schema.JobID) bool { return entries[id] == nil }))
		l.gone = 0
	}
}

// Before yields the jobs in memory that have a lower id than some other, the newest first. With a user, it yields only theirs.
func (x *Index) Before(id schema.JobID, user schema.UserName) iter.Seq[*schema.Job] {
	return func(yield func(*schema.Job) bool) {
		list := x.all
		if user != "" {
			list = x.byUser[user]
		}
		end, _ := slices.BinarySearch(list.ids, id)
		for _, id := range slices.Backward(list.ids[:end]) {
			if job := x.Get(id); job != nil && !yield(job) {
				return
			}
		}
	}
}

func (x *Index) list(job *schema.Job) {
	own := x.byUser[job.Spec.User]
	own.ids = append(own.ids, job.ID)
	x.byUser[job.Spec.User] = own
	x.all.ids = append(x.all.ids, job.ID)
}

func (x *Index) unlist(job *schema.Job) {
	x.all.noteGone(x.entries)
	own := x.byUser[job.Spec.User]
	own.noteGone(x.entries)
	x.byUser[job.Spec.User] = own
	if len(own.ids) == 0 {
		delete(x.byUser, job.Spec.User)
	}
}
