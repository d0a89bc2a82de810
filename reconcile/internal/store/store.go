// Package store keeps a cluster's records in etcd, and is the only package that knows etcd.
//
// Anyone may Open a store and Load it. Only the winner of a Campaign writes, through its Term.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/clock"
)

// requestTimeout bounds one call to etcd.
const requestTimeout = 10 * time.Second

// Options say where the records are, and how they are kept.
type Options struct {
	// Dir holds an embedded etcd's data. The caller keeps every other process out of it.
	Dir string
	// Endpoints, if there are any, are those of an external etcd, which is used instead.
	Endpoints                 []string
	CAFile, CertFile, KeyFile string
	User, Password            string
	// NoUpkeep leaves compaction, defragmenting and alarms to etcd's operator.
	NoUpkeep bool
	// KeepVersions is how many versions ExpireVersions leaves, or 0 for DefaultKeepVersions.
	KeepVersions int
	// Clock, if nil, is this machine's.
	Clock clock.Source
	// QuotaBytes bounds the embedded etcd's database. 0 means 8 GiB.
	QuotaBytes int64
}

func (o Options) hasTLS() bool { return o.CAFile != "" || o.CertFile != "" || o.KeyFile != "" }

func (o Options) place() string {
	if len(o.Endpoints) > 0 {
		return "at " + strings.Join(o.Endpoints, ",")
	}
	return "in " + o.Dir
}

// Store is a connection to a cluster's records. It is safe for concurrent use.
type Store struct {
	// client has no leases and no watches with the embedded etcd.
	client  *clientv3.Client
	options Options
	// One of embedded and external is nil.
	embedded   *embeddedEtcd
	external   *members
	known      landmark
	clock      *clock.Clock
	compaction compaction
	// resigned is the lease of the last term that this store led.
	resigned atomic.Int64
}

// Open connects to etcd, or starts the embedded one. It writes no record, and refuses a
// store whose layout only a newer program knows, or that is half restored.
func Open(ctx context.Context, options Options) (*Store, error) {
	store, err := connect(ctx, options)
	if err == nil {
		if err = store.checkFormat(ctx); err == nil {
			err = store.checkTogether(ctx)
		}
		if err != nil {
			_ = store.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use etcd %s: %w", options.place(), err)
	}
	return store, nil
}

func connect(ctx context.Context, options Options) (*Store, error) {
	open := openEmbedded
	if len(options.Endpoints) > 0 {
		open = openExternal
	}
	store, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	store.clock = clock.New(clock.System)
	if options.Clock != nil {
		store.clock = clock.New(options.Clock)
	}
	return store, nil
}

// Stopped is closed once the embedded etcd has stopped. For an external one it never is.
func (s *Store) Stopped() <-chan struct{} {
	if s.embedded == nil {
		return nil
	}
	return s.embedded.stopped
}

// WhyStopped may be called once Stopped is closed.
func (s *Store) WhyStopped() error { return s.embedded.failure }

// Close ends the connection, and stops the embedded etcd.
func (s *Store) Close() error {
	_ = s.client.Close() // It has no connection of its own, and reports that as an error.
	if s.embedded != nil {
		s.embedded.close()
		return nil
	}
	if err := s.external.close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// checkFormat refuses a store whose layout is newer, which shows in the sequence key that every
// transaction puts. A single newer record shows only in Load, which then writes nothing.
// It also notes how far the records have come, since a standby must not lead from less either.
func (s *Store) checkFormat(ctx context.Context) error {
	identity, err := s.get(ctx, identityKey)
	if err != nil {
		return err
	}
	sequence, err := s.get(ctx, sequenceKey)
	if err != nil {
		return err
	}
	var found identityRecord
	for _, pair := range identity.Kvs {
		found, err = decode[identityRecord](identityKey, pair.Value)
	}
	for _, pair := range sequence.Kvs {
		err = cmp.Or(err, checkSequence(pair.Value))
	}
	if err == nil && found.Cluster != "" {
		s.known.notice(found.Cluster, modified(sequence.Kvs))
	}
	return err
}

// modified returns the revision at which a key was last written, or 0 if it was not found.
func modified(found []*mvccpb.KeyValue) int64 {
	if len(found) == 0 {
		return 0
	}
	return found[0].ModRevision
}

func (s *Store) get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	bounded, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := s.client.Get(bounded, key, options...)
	return response, explainSilence(bounded, err)
}

// explainSilence adds a remedy to the error of a call that ran out of time.
func explainSilence(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer (is it running, and are its address and TLS files right?): %w", err)
	}
	return err
}
