package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/schema"
)

const pageKeys = 4096

// State is a cluster's records at one moment.
type State struct {
	Cluster ClusterID
	// Live is the live version. Before the first apply it has the number 0 and an empty spec.
	Live    Version
	NextJob schema.JobID
	// Nodes are ordered by name, Jobs (finished ones too) by id, and Receipts by time.
	Nodes    []Node
	Jobs     []schema.Job
	Receipts []Receipt
	Tokens   []Token
	// GitSync is zero if there has been no report.
	GitSync GitSync
}

// Snapshot returns the part of the state that sways scheduling. It shares memory with the state.
func (s *State) Snapshot() schema.Snapshot {
	snapshot := schema.Snapshot{Spec: s.Live.Spec}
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
	return (&reader{store: s}).load(ctx)
}

// Load returns all that has been committed, and readies the store for Commit: it finishes a
// journal that was cut off, discards one that never became real, and names a new cluster.
func (t *Term) Load() (*State, error) {
	reader := &reader{store: t.store}
	state, err := reader.load(t.ctx)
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
		put(&batch, identityKey, identityRecord{state.Cluster})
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

func (r *reader) load(ctx context.Context) (*State, error) {
	if err := r.begin(ctx); err != nil {
		return nil, err
	}
	records, err := r.list(ctx, recordPrefix)
	if err != nil {
		return nil, err
	}
	state := &State{Live: Version{Spec: schema.NewSpec()}, NextJob: 1}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if err := state.add(key, records[key]); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(state.Receipts, func(a, b Receipt) int { return a.At.Compare(b.At) })
	if state.Live.Number > 0 {
		state.Live, err = r.version(ctx, state.Live.Number)
	}
	return state, err
}

func (r *reader) begin(ctx context.Context) error {
	sequence, err := r.store.get(ctx, sequenceKey)
	if err != nil {
		return err
	}
	r.revision = sequence.Header.Revision
	for _, pair := range sequence.Kvs {
		if _, err := decode[sequenceRecord](sequenceKey, pair.Value); err != nil {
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

func (r *reader) version(ctx context.Context, number schema.Version) (Version, error) {
	parts, err := r.list(ctx, versionPrefix(number))
	if err != nil {
		return Version{}, err
	}
	head, err := decode[versionRecord](versionKey(number), parts[versionKey(number)])
	if err != nil {
		return Version{}, err
	}
	spec, err := parts.joinChunks(versionPrefix(number), head.Chunks)
	if err != nil {
		return Version{}, err
	}
	if err := json.Unmarshal(spec, &head.Spec); err != nil {
		return Version{}, fmt.Errorf("%w: version %d: %w", ErrDamaged, number, err)
	}
	return head.Version, nil
}

// add takes in one record. Keys come in order, which puts every job before its tasks and its reserved room.
func (s *State) add(key string, value []byte) error {
	switch {
	case key == identityKey:
		return use(key, value, func(identity identityRecord) { s.Cluster = identity.Cluster })
	case key == countersKey:
		return use(key, value, func(counters countersRecord) { s.NextJob = counters.NextJob })
	case key == liveKey:
		return use(key, value, func(live liveRecord) { s.Live.Number = live.Version })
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
