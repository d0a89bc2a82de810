package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// Nodes are ordered by name, Jobs (finished ones too) by id, and Receipts by time.
	Nodes    []Node
	Jobs     []schema.Job
	Receipts []Receipt
	Tokens   []Token
	// Mix is nil before the first job.
	Mix *schema.Mix
	// GitSync is zero if there has been no report.
	GitSync GitSync
}

// Snapshot returns the part of the state that sways scheduling. It shares memory with the state.
func (s *State) Snapshot() schema.Snapshot {
	snapshot := schema.Snapshot{Spec: s.Live.Spec, Mix: s.Mix}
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
	t.lastWrite = reader.lastWrite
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
	t.cluster = state.Cluster
	return state, t.Commit(&batch)
}

// reader sees the store at one revision, as if its journal had been rolled forward.
type reader struct {
	store               *Store
	revision, lastWrite int64
	// hasJournal is also set for a journal that never became real, and so has no writes.
	hasJournal bool
	journal    values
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
		records, err := view.list(ctx, recordPrefix)
		if err == nil {
			state, err = assemble(records)
		}
		if err != nil || state.Live.Number == 0 {
			return err
		}
		parts, err := view.list(ctx, versionPrefix(state.Live.Number))
		if err == nil {
			state.Live, err = parts.version(state.Live.Number)
		}
		return err
	})
	return state, view, err
}

// assemble reads what is below recordPrefix. Of the live version, that is only the number.
func assemble(records values) (*State, error) {
	state := &State{Live: Version{Spec: schema.NewSpec()}, NextJob: 1}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if !strings.HasPrefix(key, recordPrefix) {
			continue
		}
		if err := state.add(key, records[key]); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(state.Receipts, func(a, b Receipt) int { return a.At.Compare(b.At) })
	return state, nil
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
		r.lastWrite = pair.ModRevision
	}
	journal, err := r.list(ctx, journalPrefix)
	if err != nil {
		return err
	}
	r.hasJournal = len(journal) > 0
	r.journal, err = readJournal(journal)
	return err
}

func (r *reader) list(ctx context.Context, prefix string) (values, error) {
	found := values{}
	for from, more := prefix, true; more; {
		page, err := r.store.get(ctx, from,
			clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix)), clientv3.WithRev(r.revision), clientv3.WithLimit(pageKeys))
		if err != nil {
			return nil, fmt.Errorf("reading from etcd: %w", err)
		}
		for _, pair := range page.Kvs {
			found[string(pair.Key)], from = pair.Value, string(pair.Key)+"\x00"
		}
		more = page.More
	}
	for key, value := range r.journal {
		if len(value) == 0 {
			delete(found, key)
		} else if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found, nil
}

// add takes in one record. Keys come in order, which puts every job before its tasks and its reserved room.
func (s *State) add(key string, value []byte) error {
	switch {
	case key == identityKey:
		return use(key, value, func(identity identityRecord) {
			s.Cluster, s.Origin = identity.Cluster, cmp.Or(identity.Origin, identity.Cluster)
		})
	case key == countersKey:
		return use(key, value, func(counters countersRecord) { s.NextJob = counters.NextJob })
	case key == liveKey:
		return use(key, value, func(live liveRecord) { s.Live.Number = live.Version })
	case key == authorityKey:
		return use(key, value, func(Authority) {})
	case key == mixKey:
		return use(key, value, func(mix schema.Mix) { s.Mix = &mix })
	case key == gitSyncKey:
		return use(key, value, func(report GitSync) { s.GitSync = report })
	case strings.HasPrefix(key, nodePrefix):
		return use(key, value, func(node Node) { s.Nodes = append(s.Nodes, node) })
	case strings.HasPrefix(key, jobPrefix):
		return use(key, value, func(job schema.Job) { s.Jobs = append(s.Jobs, job) })
	case strings.HasPrefix(key, receiptPrefix):
		return use(key, value, func(receipt Receipt) { s.Receipts = append(s.Receipts, receipt) })
	case strings.HasPrefix(key, tokenPrefix):
		return use(key, value, func(token Token) { s.Tokens = append(s.Tokens, token) })
	case strings.HasPrefix(key, reservedPrefix):
		return s.addReserved(key, value)
	case strings.HasPrefix(key, taskPrefix):
		return s.addTask(key, value)
	}
	if _, err := decode[struct{}](key, value); err != nil {
		return err
	}
	return fmt.Errorf("%w: %q is no known kind of record", ErrDamaged, key)
}

func use[Record any](key string, value []byte, take func(Record)) error {
	record, err := decode[Record](key, value)
	if err == nil {
		take(record)
	}
	return err
}

func (s *State) addTask(key string, value []byte) error {
	task, err := decode[taskRecord](key, value)
	if err != nil {
		return err
	}
	job := s.job(task.Job)
	if job == nil || task.Index != len(job.Tasks) {
		return fmt.Errorf("%w: %s lacks its job, or the task before it", ErrDamaged, key)
	}
	job.Tasks = append(job.Tasks, task.Task)
	return nil
}

func (s *State) addReserved(key string, value []byte) error {
	page, err := decode[reservedRecord](key, value)
	if err != nil {
		return err
	}
	job := s.job(page.Job)
	if job == nil || key != reservedKey(job.ID, len(job.Reserved)/reservedPerPage) {
		return fmt.Errorf("%w: %s lacks its job, or the page before it", ErrDamaged, key)
	}
	job.Reserved = append(job.Reserved, page.Allocations...)
	return nil
}

func (s *State) job(id schema.JobID) *schema.Job {
	at, found := slices.BinarySearchFunc(s.Jobs, id, func(job schema.Job, id schema.JobID) int { return cmp.Compare(job.ID, id) })
	if !found {
		return nil
	}
	return &s.Jobs[at]
}
