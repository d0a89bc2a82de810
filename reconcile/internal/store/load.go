package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	pageKeys = 4096
	// maxReads bounds how often a read starts again because another program has compacted etcd.
	maxReads = 4
)

// State is a cluster's records at one moment.
type State struct {
	// Cluster is renewed by a restore. Origin is not, and is what agents know the cluster by.
	Cluster, Origin ClusterID
	// Live is the live version. Before the first apply it has the number 0 and an empty spec.
	Live    Version
	NextJob schema.JobID
	// Nodes are ordered by name, Jobs (all but the Archive's) by id, and Receipts by time.
	Nodes    []Node
	Jobs     []schema.Job
	Receipts []Receipt
	Tokens   []Token
	// DisabledUsers are ordered by name.
	DisabledUsers []DisabledUser
	Authority     Authority
	// Mix is nil before the first job.
	Mix *schema.Mix
	// Meters are ordered by key.
	Meters []schema.Meter
	// GitSync is zero if there has been no report.
	GitSync GitSync
	Ledger  Ledger
	Archive Archive
	Trails  Trails
	// Attachments are what the jobs' Inherited and Script point to.
	Attachments Attachments
}

// Snapshot returns the part of the state that sways scheduling. It shares memory with the state.
func (s *State) Snapshot() schema.Snapshot {
	snapshot := schema.Snapshot{Spec: s.Live.Spec, Mix: s.Mix, Meters: s.Meters, Jobs: make([]schema.Job, 0, len(s.Jobs))}
	for _, user := range s.DisabledUsers {
		snapshot.DisabledUsers = append(snapshot.DisabledUsers, user.Name)
	}
	for _, node := range s.Nodes {
		snapshot.Nodes = append(snapshot.Nodes, node.Node)
	}
	for _, job := range s.Jobs {
		if !job.Finished() {
			snapshot.Jobs = append(snapshot.Jobs, job)
		}
	}
	return snapshot
}

// Load returns all that has been committed, and writes nothing.
func (s *Store) Load(ctx context.Context) (*State, error) {
	state, _, err := s.load(ctx)
	return state, err
}

// Load returns all that has been committed, and readies the store for Commit: it finishes a
// journal that was cut off, discards one that never became real, and names a new cluster.
func (t *Term) Load() (*State, error) {
	state, reader, err := t.store.load(t.ctx)
	if err != nil {
		return nil, err
	}
	if err := t.store.known.check(state.Cluster, reader.lastWrite); err != nil {
		return nil, err
	}
	t.store.clock.Resume(reader.lastWriteAt)
	t.lastWrite, t.overflows = reader.lastWrite, reader.overflows
	if reader.hasJournal {
		if err := t.rollForward(reader.journal.transactions()); err != nil {
			return nil, err
		}
	}
	var batch Batch
	if state.Cluster == "" {
		state.Cluster = ClusterID(rand.Text())
		state.Origin = state.Cluster
		put(&batch, identityKey, identityRecord{Cluster: state.Cluster})
	}
	batch.dropUnused(&state.Attachments)
	t.cluster = state.Cluster
	return state, t.Commit(&batch)
}

// reader sees the store at one revision, as if its journal had been rolled forward.
type reader struct {
	store               *Store
	revision, lastWrite int64
	lastWriteAt         time.Time
	// hasJournal is also set for a journal that never became real, and so has no writes.
	hasJournal bool
	journal    values
	// overflows is set by load.
	overflows overflows
}

// read calls use with a reader of the present revision, which this store does not compact meanwhile.
func (s *Store) read(ctx context.Context, use func(*reader) error) (*reader, error) {
	s.compaction.reading.RLock()
	defer s.compaction.reading.RUnlock()
	for try := 1; ; try++ {
		view := &reader{store: s}
		err := view.begin(ctx)
		if err == nil {
			err = use(view)
		}
		if !errors.Is(err, rpctypes.ErrCompacted) || try == maxReads {
			return view, err
		}
	}
}

func (s *Store) load(ctx context.Context) (state *State, view *reader, err error) {
	view, err = s.read(ctx, func(view *reader) error {
		var live Version
		var liveErr error
		var beside sync.WaitGroup
		beside.Go(func() { live, liveErr = view.liveVersion(ctx) })
		records, err := view.records(ctx)
		if err == nil {
			view.overflows = overflowsIn(records)
			state, err = assemble(records)
		}
		if beside.Wait(); err == nil && state.Live.Number != 0 {
			state.Live, err = live, liveErr
		}
		return err
	})
	if s.embedded != nil {
		s.embedded.releaseSoon()
	}
	return state, view, err
}

func (r *reader) begin(ctx context.Context) error {
	sequence, err := r.store.get(ctx, sequenceKey)
	if err != nil {
		return err
	}
	r.revision = sequence.Header.Revision
	for _, pair := range sequence.Kvs {
		if err := checkSequence(pair.Value); err != nil {
			return err
		}
		r.lastWrite, r.lastWriteAt = pair.ModRevision, stampOf(pair).At
	}
	journal, err := r.list(ctx, journalPrefix)
	if err != nil {
		return err
	}
	r.hasJournal = len(journal) > 0
	r.journal, err = readJournal(journal)
	return err
}

func (r *reader) liveVersion(ctx context.Context) (Version, error) {
	pointer, err := r.list(ctx, liveKey)
	if err != nil || pointer[liveKey] == nil {
		return Version{}, err
	}
	live, err := decode[liveRecord](liveKey, pointer[liveKey])
	if err != nil {
		return Version{}, err
	}
	parts, err := r.list(ctx, versionPrefix(live.Version))
	if err != nil {
		return Version{}, err
	}
	return parts.version(live.Version)
}

// records lists recordPrefix in two halves at once, one with the jobs and one with the tasks. That
// also spares etcd work, since for each page it counts all the keys that follow. It adds the recent events, and the keys of the pages of usage and events.
func (r *reader) records(ctx context.Context) (values, error) {
	var later []*mvccpb.KeyValue
	var laterErr error
	var beside sync.WaitGroup
	beside.Go(func() { later, laterErr = r.pairs(ctx, nodePrefix, clientv3.GetPrefixRangeEnd(recordPrefix)) })
	earlier, err := r.pairs(ctx, recordPrefix, nodePrefix)
	pages, pagesErr := r.pairs(ctx, usagePrefix, clientv3.GetPrefixRangeEnd(usagePrefix), clientv3.WithKeysOnly())
	eventPages, eventPagesErr := r.pairs(ctx, eventPagesPrefix, clientv3.GetPrefixRangeEnd(eventPagesPrefix), clientv3.WithKeysOnly())
	events, eventsErr := r.pairs(ctx, recentEventsPrefix, clientv3.GetPrefixRangeEnd(recentEventsPrefix))
	beside.Wait()
	records := r.withJournal(recordPrefix, append(earlier, later...))
	maps.Copy(records, r.withJournal(eventsPrefix, append(eventPages, events...)))
	maps.Copy(records, r.withJournal(usagePrefix, pages))
	return records, cmp.Or(err, laterErr, pagesErr, eventPagesErr, eventsErr)
}

func (r *reader) list(ctx context.Context, prefix string) (values, error) {
	pairs, err := r.pairs(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix))
	return r.withJournal(prefix, pairs), err
}

func (r *reader) pairs(ctx context.Context, from, end string, options ...clientv3.OpOption) (pairs []*mvccpb.KeyValue, err error) {
	options = append(options, clientv3.WithRange(end), clientv3.WithRev(r.revision), clientv3.WithLimit(pageKeys))
	for {
		page, err := r.store.get(ctx, from, options...)
		if err != nil {
			return nil, fmt.Errorf("reading from etcd: %w", err)
		}
		if pairs = append(pairs, page.Kvs...); !page.More {
			return pairs, nil
		}
		from = string(pairs[len(pairs)-1].Key) + "\x00"
	}
}

func (r *reader) withJournal(prefix string, pairs []*mvccpb.KeyValue) values {
	found := make(values, len(pairs))
	for _, pair := range pairs {
		found[string(pair.Key)] = pair.Value
	}
	for key, value := range r.journal {
		if len(value) == 0 {
			delete(found, key)
		} else if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found
}
