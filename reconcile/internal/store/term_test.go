package store

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// standBy campaigns, and returns once it has found that another leads.
func standBy(t *testing.T, store *Store) <-chan *Term {
	waiting, elected := make(chan struct{}), make(chan *Term, 1)
	go func() {
		term, err := store.Campaign(t.Context(), sync.OnceFunc(func() { close(waiting) }))
		if err != nil {
			t.Error(err)
		}
		elected <- term
	}()
	select {
	case <-waiting:
	case <-elected:
		t.Fatal("a second server was elected while the first leads")
	}
	return elected
}

func expectFenced(t *testing.T, store *Store, deposed *Term) {
	t.Helper()
	before := revision(t, store)
	var batch Batch
	batch.SetNextJob(99)
	if err := deposed.Commit(&batch); !errors.Is(err, ErrDeposed) {
		t.Errorf("a deposed leader's commit gave %v", err)
	}
	if revision(t, store) != before {
		t.Error("a deposed leader wrote")
	}
}

func TestDeposedLeaderCannotWrite(t *testing.T) {
	t.Parallel()
	options := external(t)
	store := open(t, options)
	first, _ := lead(t, store)
	elected := standBy(t, open(t, options))
	must(store.client.Revoke(t.Context(), first.lease))(t)
	second := <-elected
	defer second.Resign()
	expectFenced(t, store, first)
	if second.Number() <= first.Number() {
		t.Errorf("term %d followed term %d", second.Number(), first.Number())
	}
}

func TestLeaseOfADeadLeaderRunsOutAndALiveOneDoesNot(t *testing.T) {
	t.Parallel()
	dying, living := external(t), external(t)
	survivor, _ := lead(t, open(t, living))
	firstRenewal := survivor.renewed.Load()
	dead, _ := lead(t, open(t, dying))
	dead.end(errors.New("killed"))
	must(open(t, dying).Campaign(t.Context(), func() { t.Error("a dead leader was taken for a live one") }))(t).Resign()
	if err := survivor.Err(); err != nil || !survivor.renewed.Load().After(*firstRenewal) {
		t.Errorf("a live leader did not keep its lease: %v", err)
	}
}

// flakyLeases loses its first revocation.
type flakyLeases struct {
	clientv3.Lease
	hasFailed bool
}

func (f *flakyLeases) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	if !f.hasFailed {
		f.hasFailed = true
		return nil, context.DeadlineExceeded
	}
	return f.Lease.Revoke(ctx, id)
}

func TestServerDoesNotWaitForItsOwnOldLease(t *testing.T) {
	t.Parallel()
	store := open(t, external(t))
	store.client.Lease = &flakyLeases{Lease: store.client.Lease}
	old, _ := lead(t, store)
	must(store.client.KeepAlive(t.Context(), old.lease))(t)
	old.Resign()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	must(store.Campaign(ctx, cancel))(t).Resign()
}

func TestLeaderThatWakesFromAPauseKnows(t *testing.T) {
	term := &Term{}
	term.ctx, term.end = context.WithCancelCause(t.Context())
	term.renewed.Store(new(time.Now().Add(-leaseTime)))
	if err := term.Err(); !errors.Is(err, ErrDeposed) {
		t.Errorf("a term whose lease was last renewed too long ago has the error %v", err)
	}
}

func TestEmbeddedLeaderNeverWaitsForTheLast(t *testing.T) {
	t.Parallel()
	store := open(t, Options{Dir: t.TempDir()})
	killed, _ := lead(t, store)
	next := must(store.Campaign(t.Context(), func() { t.Error("it waited for a leader that the lock proves dead") }))(t)
	defer next.Resign()
	expectFenced(t, store, killed)
}

func TestCampaignEndsWithItsContext(t *testing.T) {
	t.Parallel()
	store := open(t, external(t))
	lead(t, store)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := store.Campaign(ctx, cancel); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
