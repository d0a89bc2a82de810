// Package pending says which waiting job is tried next.
//
// It files each job that has no closed gate in a Subqueue: the jobs of one user, one queue and one
// shape. A pass does not try each job. It first asks about the subqueue's floor, which asks for no
// more than any of them, and after a job has failed it skips those that ask for at least as much.
//
// Each variant of a job is filed as a job of its own.
//
// A pass calls Begin, and then Next until that returns nil. Jobs are filed anew only by Begin.
package pending

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/shares"
)

// Jobs holds the pending jobs of a cluster.
type Jobs struct {
	cluster *cluster.Cluster
	queues  map[*shares.Account]*queue
	// entries has a place for each variant of a job that has one filed.
	entries map[*cluster.Job][]*entry
	// changed lists the jobs that may have to be filed anew, some perhaps twice.
	changed []*cluster.Job
	// waiting holds each partition's leaves that have a subqueue.
	waiting map[*cluster.Partition]map[*queue]struct{}
}

// New takes in a cluster's jobs, and follows their changes from then on.
func New(c *cluster.Cluster) *Jobs {
	p := &Jobs{cluster: c, queues: map[*shares.Account]*queue{}, entries: map[*cluster.Job][]*entry{}, waiting: map[*cluster.Partition]map[*queue]struct{}{}}
	for _, partition := range c.Partitions {
		p.addQueue(partition.Tree.Root, nil)
		p.waiting[partition] = map[*queue]struct{}{}
	}
	p.changed = c.JobsByID()
	c.WatchJobs(func(j *cluster.Job) { p.changed = append(p.changed, j) })
	return p
}

func (p *Jobs) addQueue(account *shares.Account, parent *queue) {
	q := &queue{account: account, parent: parent, offered: make([]int, account.Depth+1)}
	p.queues[account] = q
	for _, child := range account.Children {
		p.addQueue(child, q)
	}
	if len(account.Children) == 0 {
		q.leaf = newLeaf(account.Depth)
	}
}

// refile puts each of a job's variants in its subqueue if it is pending, and else takes it out.
func (p *Jobs) refile(j *cluster.Job) {
	entries := p.entries[j]
	for rank := range j.CountVariants() {
		next, isPending := p.filingOf(j, rank)
		if entries != nil && entries[rank] != nil && (!isPending || entries[rank].filing() != next) {
			p.remove(entries[rank])
			entries[rank] = nil
		}
		if isPending && entries == nil {
			entries = make([]*entry, j.CountVariants())
			p.entries[j] = entries
		}
		if isPending && entries[rank] == nil {
			q := p.queues[j.Account.Account]
			entries[rank] = q.add(j, rank, next)
			p.waiting[j.Partition][q] = struct{}{}
		}
	}
	if entries != nil && !slices.ContainsFunc(entries, func(e *entry) bool { return e != nil }) {
		delete(p.entries, j)
	}
}

// filing is where a variant of a job belongs.
type filing struct {
	subqueue subqueueKey
	kind     kindKey
}

// filingOf returns false for a variant that is not pending.
func (p *Jobs) filingOf(j *cluster.Job, rank int) (filing, bool) {
	if p.cluster.Jobs[j.ID] != j || j.ReadyTasks() == 0 {
		return filing{}, false
	}
	shape, like := j.Outline(rank)
	if policy.GatesOf(p.cluster, like) != 0 {
		return filing{}, false
	}
	key := subqueueKey{user: j.Spec.User, shape: shape}
	if policy.StandsApart(j) {
		key.apart = j.Variants()[rank]
	}
	return filing{key, kindKeyOf(like)}, true
}

func (p *Jobs) remove(e *entry) {
	q := e.subqueue.queue
	q.remove(e)
	if len(q.subqueues) == 0 {
		delete(p.waiting[e.base.Partition], q)
	}
}

// Begin starts a pass over a partition, unless no subqueue has a chance.
func (p *Jobs) Begin(partition *cluster.Partition, hasChance func(*Subqueue) bool) {
	for _, j := range p.changed {
		p.refile(j.Base)
	}
	p.changed = nil
	for q := range p.waiting[partition] {
		q.passes++
	}
	if !p.anySubqueue(partition, hasChance) {
		return
	}
	for q := range p.waiting[partition] {
		q.offerAll()
	}
}

func (p *Jobs) anySubqueue(partition *cluster.Partition, test func(*Subqueue) bool) bool {
	for q := range p.waiting[partition] {
		if slices.ContainsFunc(q.subqueues, test) {
			return true
		}
	}
	return false
}

// Next returns the subqueue whose turn it is, or nil. It has no other turn in this pass, unless
// the caller moves it on with Placed or a Skip method.
func (p *Jobs) Next(partition *cluster.Partition) *Subqueue {
	return p.queues[partition.Tree.Root].takeNext()
}

// UseChanged follows a change in what a job's user and queue have, during a pass over its partition.
func (p *Jobs) UseChanged(j *cluster.Job) {
	q := p.queues[j.Account.Account]
	if q.leaf != nil { // A queue that has been given children may still have jobs that run.
		q.reorder(j)
	}
	q.unsort()
}
