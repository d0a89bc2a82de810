package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

// A finished job first stays in memory. Once there are many, the oldest move to the archive, and
// after keep_finished they go. The current run of a declared job does neither until it is Retired.

const (
	// The oldest finished jobs leave memory in batches of batchWeight, whenever all together reach recentWeight.
	recentWeight, batchWeight = 3072, 2048
	// maxCountedWeight is the most that one job counts towards recentWeight, so that an array does not push out all others.
	maxCountedWeight = 16
	// maxRecentWeight bounds what they really weigh. The largest array fits.
	maxRecentWeight = 128 << 10
	// pageWeight fills a page. A larger one would compress better, and take longer to search.
	pageWeight = 256
	// maxPageSpan bounds how far apart the jobs of a page have ended, since it expires with its last.
	maxPageSpan = time.Hour
	// maxExpiredPages keeps a much shorter keep_finished from making one huge commit.
	maxExpiredPages = 100
)

// weightOf is about how many KiB a job takes in memory, with the attachments that it was the first to bring. Most weigh 2.
func (x *Index) weightOf(job *schema.Job) int {
	return 1 + len(job.Tasks) + loadOf(job.Spec, x.entries[job.ID].attachedBytes).bytes>>10
}

// recent is the finished jobs in memory that are on their way out, by their end.
type recent struct {
	jobs                  []*schema.Job
	weight, countedWeight int
}

func byEnd(a, b *schema.Job) int {
	return cmp.Or(a.EndedAt.Compare(b.EndedAt), cmp.Compare(a.ID, b.ID))
}

func (r *recent) add(job *schema.Job, weight int) {
	r.remove(job, weight)
	at, _ := slices.BinarySearchFunc(r.jobs, job, byEnd)
	r.jobs = slices.Insert(r.jobs, at, job)
	r.weight += weight
	r.countedWeight += min(weight, maxCountedWeight)
}

func (r *recent) remove(job *schema.Job, weight int) {
	at, found := slices.BinarySearchFunc(r.jobs, job, byEnd)
	if !found {
		return
	}
	r.weight -= weight
	r.countedWeight -= min(weight, maxCountedWeight)
	copy(r.jobs[1:], r.jobs[:at]) // It is among the oldest, so few must move.
	r.jobs[0] = nil
	r.jobs = r.jobs[1:]
}

// KeepFinished is how long a finished job stays.
func (x *Index) KeepFinished() schema.Duration { return store.KeepFinished(x.scheduler.Spec()) }

// NextExpiry returns when the oldest finished job is due to go.
func (x *Index) NextExpiry() (time.Time, bool) {
	var ends []time.Time
	if len(x.recent.jobs) > 0 {
		ends = append(ends, x.recent.jobs[0].EndedAt)
	}
	if len(x.archive.Pages) > 0 {
		ends = append(ends, x.archive.Pages[0].EndedBy())
	}
	if ends == nil {
		return time.Time{}, false
	}
	return x.KeepFinished().After(slices.MinFunc(ends, time.Time.Compare)), true
}

// Expire removes old finished jobs.
func (x *Index) Expire() {
	isDue := func(end time.Time) bool { return !x.KeepFinished().After(end).After(x.round.SurelyNow()) }
	for left := round.MaxExpiries; left > 0 && len(x.recent.jobs) > 0 && isDue(x.recent.jobs[0].EndedAt); left-- {
		job := x.recent.jobs[0]
		x.round.Batch.DeleteJob(job)
		x.round.Batch.Detach(&x.attachments, job)
		x.remove(job)
		x.forgetRetry(store.Retry{Job: job.ID, Of: job.RetryOf})
	}
	for left := maxExpiredPages; left > 0 && len(x.archive.Pages) > 0 && isDue(x.archive.Pages[0].EndedBy()); left-- {
		for _, retry := range x.archive.Pages[0].Retries {
			x.forgetRetry(retry)
		}
		x.round.Batch.ExpirePage(&x.archive, &x.attachments)
	}
}

func (x *Index) forgetRetry(retry store.Retry) {
	if x.retries[retry.Of] == retry.Job {
		delete(x.retries, retry.Of)
	}
}

// IsArchivingDue reports whether NextPages would return some.
func (x *Index) IsArchivingDue() bool {
	return x.recent.countedWeight >= recentWeight || x.recent.weight >= maxRecentWeight
}

// NextPages groups the oldest finished jobs in memory into pages for the archive. The caller packs each, and passes them to AddPages.
// A user's jobs go together, so that they compress well and are found in few pages.
func (x *Index) NextPages() (pages []*store.Page) {
	if !x.IsArchivingDue() {
		return nil
	}
	batch := x.takeWeight(x.recent.jobs, batchWeight)
	span := min(maxPageSpan, time.Duration(x.KeepFinished())/24)
	for len(batch) > 0 {
		isLater := func(job *schema.Job) bool { return job.EndedAt.Sub(batch[0].EndedAt) > span }
		count := len(batch)
		if first := slices.IndexFunc(batch, isLater); first >= 0 {
			count = first
		}
		together := slices.SortedStableFunc(slices.Values(batch[:count]), func(a, b *schema.Job) int { return cmp.Compare(a.Spec.User, b.Spec.User) })
		batch = batch[count:]
		for len(together) > 0 {
			jobs := x.takeWeight(together, pageWeight)
			together = together[len(jobs):]
			pages = append(pages, store.NewPage(jobs, &x.attachments))
		}
	}
	return pages
}

// takeWeight returns as many of the first jobs as weigh no more than some weight, and at least one.
func (x *Index) takeWeight(jobs []*schema.Job, weight int) []*schema.Job {
	for index, job := range jobs {
		weight -= x.weightOf(job)
		if weight < 0 {
			return jobs[:max(index, 1)]
		}
	}
	return jobs
}

// AddPages moves the jobs of some packed pages to the archive. It leaves out a page of which a job has expired meanwhile.
func (x *Index) AddPages(pages []*store.Page) {
	isGone := func(job *schema.Job) bool { return x.entries[job.ID] == nil || x.entries[job.ID].finished != job }
	for _, page := range pages {
		if slices.ContainsFunc(page.Jobs, isGone) {
			continue
		}
		x.round.Batch.AddPage(&x.archive, &x.attachments, page)
		for _, job := range page.Jobs {
			x.remove(job)
		}
	}
}

// Archive returns the finished jobs that are no longer in memory.
func (x *Index) Archive() store.Archive { return x.archive }
