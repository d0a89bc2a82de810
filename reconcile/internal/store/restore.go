package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/schema"
)

// The errors of a restore.
var (
	ErrNotEmpty   = errors.New("it holds a cluster already, and a restore never replaces one: name a new data directory, or an etcd with nothing below " + rootPrefix)
	ErrUnfinished = errors.New("a restore into it is under way, or was cut off: run `clusterctl restore` again")
)

// Jobs may have been submitted since a backup, and nodes and people remember their ids. A restore
// skips idGap ids, and idsPerSecond more for the backup's age, which keeps two restores apart too.
const (
	idGap        = 1_000_000
	idsPerSecond = 100
	// maxJobID leaves room to skip ids without an overflow.
	maxJobID = 1 << 62
)

// Restore fills a store that is empty, or into which a restore was cut off. Until its last
// transaction, the sequence key bears a mark that keeps every server out.
func Restore(ctx context.Context, options Options, backup *Backup) error {
	store, err := connect(ctx, options)
	if err != nil {
		return fmt.Errorf("cannot use etcd %s: %w", options.place(), err)
	}
	if err := errors.Join(store.restore(ctx, backup), store.Close()); err != nil {
		return fmt.Errorf("cannot restore into etcd %s: %w", options.place(), err)
	}
	return nil
}

func (s *Store) restore(ctx context.Context, backup *Backup) error {
	records, err := backup.renewed(time.Now())
	if err != nil {
		return err
	}
	run := restoration{store: s, id: rand.Text()}
	if err := run.inspect(ctx); err != nil {
		return err
	}
	if err := s.checkTogether(ctx); err != nil {
		return err
	}
	var clearing []clientv3.Op
	for _, prefix := range lastingPrefixes {
		clearing = append(clearing, clientv3.OpDelete(prefix, clientv3.WithPrefix()))
	}
	for _, group := range slices.Concat([][]clientv3.Op{clearing}, records.transactions()) {
		if err := run.step(ctx, group, true); err != nil {
			return err
		}
	}
	return run.step(ctx, nil, false)
}

// renewed returns the records with a new identity, by which servers and saved plans tell that
// time has gone back. Agents know the cluster by its origin, which stays.
func (b *Backup) renewed(now time.Time) (values, error) {
	batch := Batch{writes: maps.Clone(b.records)}
	put(&batch, identityKey, identityRecord{Cluster: ClusterID(rand.Text()), Origin: b.State.Origin})
	batch.SetNextJob(b.State.NextJob + schema.JobID(b.skippedIDs(now)))
	return batch.writes, batch.err
}

func (b *Backup) skippedIDs(now time.Time) int64 {
	return idGap + int64(max(now.Sub(b.TakenAt), 0)/time.Second)*idsPerSecond
}

// WithAct returns a copy to restore, whose trail ends with an act that happens now. Its id skips as
// the jobs' do, so one who follows the events of the old servers hears of it and of all that comes after.
func (b *Backup) WithAct(now time.Time, act Event) (*Backup, error) {
	trails, batch := b.State.Trails, Batch{writes: maps.Clone(b.records)}
	act.ID, act.At = trails.LastID()+EventID(b.skippedIDs(now)), Milliseconds(now.UnixMilli())
	batch.AddEvents(&trails, ActsTrail, []Event{act})
	maps.DeleteFunc(batch.writes, func(_ string, value []byte) bool { return value == nil })
	return &Backup{TakenAt: b.TakenAt, State: b.State, records: batch.writes}, batch.err
}

// restoration is one run of a restore. As in a term, each transaction compares and moves the sequence key.
type restoration struct {
	store            *Store
	id               string
	steps, lastWrite int64
}

func (r *restoration) inspect(ctx context.Context) error {
	sequence, err := r.store.get(ctx, sequenceKey)
	if err != nil {
		return err
	}
	if len(sequence.Kvs) > 0 {
		if err := checkSequence(sequence.Kvs[0].Value); !errors.Is(err, ErrUnfinished) {
			return cmp.Or(err, ErrNotEmpty)
		}
		r.lastWrite = sequence.Kvs[0].ModRevision
		return nil
	}
	// A server that has lost its records keeps standing for election, and one that never led leaves a CA.
	others, err := r.store.get(ctx, rootPrefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(3))
	if err != nil {
		return err
	}
	for _, pair := range others.Kvs {
		if key := string(pair.Key); key != leaderKey && key != authorityKey {
			return ErrNotEmpty
		}
	}
	return nil
}

func (r *restoration) step(ctx context.Context, operations []clientv3.Op, unfinished bool) error {
	r.steps++
	mark, err := encode(sequenceRecord{Number: r.steps, Restore: r.id, Unfinished: unfinished})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := r.store.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(sequenceKey), "=", r.lastWrite)).
		Then(append(operations, clientv3.OpPut(sequenceKey, string(mark)))...).Else(clientv3.OpGet(sequenceKey)).Commit()
	if err != nil {
		return explainSilence(ctx, err)
	}
	if response.Succeeded {
		r.lastWrite = response.Header.Revision
		return nil
	}
	sequence := response.Responses[0].GetResponseRange().Kvs
	if len(sequence) == 0 || !bytes.Equal(sequence[0].Value, mark) {
		return errors.New("a server or another restore has begun to use it")
	}
	r.lastWrite = sequence[0].ModRevision
	return nil
}

// checkSequence refuses a store whose last writer was a newer program, or a restore that has not finished.
func checkSequence(value []byte) error {
	last, err := decode[sequenceRecord](sequenceKey, value)
	if err == nil && last.Unfinished {
		return ErrUnfinished
	}
	return err
}
