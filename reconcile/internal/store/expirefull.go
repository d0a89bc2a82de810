package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/schema"
)

// KeepFinished is how long a finished job stays: at least a second, so that those who wait for it see its end.
func KeepFinished(spec *schema.Spec) schema.Duration {
	return max(spec.Cluster.KeepFinished, schema.Duration(time.Second))
}

// maxExpiredWhileFull bounds the deletions of one call, each of which is a request.
const maxExpiredWhileFull = 4000

// ExpireWhileFull deletes finished jobs that are due, from a store that is too full for anyone to lead it.
// It returns when to call it again, or zero.
//
// A full etcd 3.4 takes deletions only outside a transaction, so nothing can guard these against a leader that is
// elected meanwhile. It therefore deletes only what no leader would use again, and each deletion leaves records
// that load. The next leader removes the rest: the heads of the pages, and the attachments that are left.
func (s *Store) ExpireWhileFull(ctx context.Context) (next time.Time, _ error) {
	state, view, err := s.load(ctx)
	if err == nil {
		err = s.known.check(state.Cluster, view.lastWrite)
	}
	if err != nil {
		return next, err
	}
	s.clock.Resume(view.lastWriteAt)
	now, keep := s.clock.Read().Floor, KeepFinished(state.Live.Spec)
	isDue := func(end time.Time) bool {
		at := keep.After(end)
		if at.After(now) && (next.IsZero() || at.Before(next)) {
			next = at
		}
		return !at.After(now)
	}

	due := state.Archive.Pages
	if first := slices.IndexFunc(due, func(head *PageHead) bool { return !isDue(head.EndedBy()) }); first >= 0 {
		due = due[:first]
	}
	if len(due) > 0 {
		if err := s.deleteRange(ctx, archivePrefix, clientv3.GetPrefixRangeEnd(pagePrefix(due[len(due)-1].Name))); err != nil {
			return now, err
		}
	}

	var prefixes []string
	var detached Batch
	// A record that is in the journal, or in chunks, could be left in part.
	spread := slices.AppendSeq(slices.Collect(maps.Keys(view.journal)), maps.Keys(view.overflows))
	slices.Sort(spread)
	for job := range state.expiringJobs {
		tasks := fmt.Sprintf("%s%020d/", taskPrefix, uint64(job.ID))
		if isDue(job.EndedAt) && !hasKeyBelow(spread, tasks) && !hasKeyBelow(spread, jobKey(job.ID)) {
			prefixes = append(prefixes, tasks, jobKey(job.ID))
			detached.Detach(&state.Attachments, job)
		}
		if len(prefixes) >= maxExpiredWhileFull {
			next = now
			break
		}
	}
	for _, prefix := range prefixes {
		if err := s.deleteRange(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix)); err != nil {
			return now, err
		}
	}
	return next, view.deleteScripts(ctx, slices.Collect(maps.Keys(detached.writes)), spread)
}

// deleteScripts needs a transaction, since a new leader might give one to a new job. Where etcd takes none, they stay.
// It leaves the inheritances, of which one may be the base of another.
func (r *reader) deleteScripts(ctx context.Context, keys, spread []string) error {
	var operations []clientv3.Op
	for _, key := range keys {
		if !strings.HasPrefix(key, attachmentPrefix+inheritanceKind) && !hasKeyBelow(spread, key) {
			operations = append(operations, clientv3.OpDelete(key))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for group := range slices.Chunk(operations, maxOperations) {
		_, err := r.store.client.Txn(ctx).If(
			clientv3.Compare(clientv3.ModRevision(sequenceKey), "=", r.lastWrite),
			clientv3.Compare(clientv3.LeaseValue(leaderKey), "=", clientv3.NoLease),
		).Then(group...).Commit()
		if errors.Is(err, ErrNoSpace) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) deleteRange(ctx context.Context, from, end string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := s.client.Delete(ctx, from, clientv3.WithRange(end))
	return err
}

// hasKeyBelow takes keys in order.
func hasKeyBelow(keys []string, prefix string) bool {
	at, _ := slices.BinarySearch(keys, prefix)
	return at < len(keys) && strings.HasPrefix(keys[at], prefix)
}

// expiringJobs yields the finished jobs but for the current run of each declared one.
func (s *State) expiringJobs(yield func(*schema.Job) bool) {
	hasRun := map[schema.JobName]bool{}
	for index := range slices.Backward(s.Jobs) {
		job := &s.Jobs[index]
		_, isDeclared := s.Live.Spec.Jobs[job.Name]
		if isDeclared && job.Declared && !hasRun[job.Name] {
			hasRun[job.Name] = true
		} else if job.Finished() && !yield(job) {
			return
		}
	}
}
