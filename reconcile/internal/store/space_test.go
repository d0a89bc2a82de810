package store

import (
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// touch commits a small change, and returns the revision before it.
func touch(t *testing.T, term *Term) int64 {
	before := revision(t, term.store)
	var batch Batch
	batch.SetNextJob(schema.JobID(before))
	commit(t, term, &batch)
	return before
}

func isCompacted(t *testing.T, store *Store, revision int64) bool {
	_, err := store.get(t.Context(), sequenceKey, clientv3.WithRev(revision))
	return errors.Is(err, rpctypes.ErrCompacted)
}

func TestCompactionLagsOneCallAndSparesReads(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		store, ctx := open(t, options), t.Context()
		term, _ := lead(t, store)
		old := touch(t, term)
		if succeed(t, term.Compact(ctx)); isCompacted(t, store, old) {
			t.Error("the first call compacted")
		}
		must(store.read(ctx, func(view *reader) error {
			touch(t, term)
			succeed(t, term.Compact(ctx), term.Compact(ctx))
			_, err := view.list(ctx, recordPrefix)
			succeed(t, err)
			return nil
		}))(t)
		store.options.NoUpkeep = true
		if succeed(t, term.Compact(ctx), store.Reclaim(ctx)); isCompacted(t, store, old) {
			t.Error("it compacted during a read, or with upkeep off")
		}
		store.options.NoUpkeep = false
		if succeed(t, term.Compact(ctx)); !isCompacted(t, store, old) {
			t.Error("it did not compact")
		}
		quiet := revision(t, store)
		if succeed(t, term.Compact(ctx), store.CheckRoom(ctx)); revision(t, store) != quiet {
			t.Error("a quiet store was written to")
		}

		reads := 0
		must(store.read(ctx, func(view *reader) error {
			if reads++; reads == 1 {
				must(store.client.Compact(ctx, touch(t, term)+1))(t)
			}
			_, err := view.list(ctx, recordPrefix)
			return err
		}))(t)
		if reads != 2 {
			t.Errorf("after a stranger's compaction there were %d reads", reads)
		}
	})
}

func TestOldVersionsExpire(t *testing.T) {
	t.Parallel()
	store := open(t, Options{Dir: t.TempDir(), KeepVersions: 2})
	term, _ := lead(t, store)
	for number := range schema.Version(5) {
		var batch Batch
		batch.PutVersion(bulkyVersion(number+1, 10))
		commit(t, term, &batch)
	}
	succeed(t, term.ExpireVersions(5))
	before := revision(t, store)
	succeed(t, term.ExpireVersions(5))
	heads := must(term.Heads(t.Context(), []schema.Version{5, 4, 3, 2, 1}))(t)
	_, err := term.Version(t.Context(), 3)
	if len(heads) != 2 || heads[1].Number != 4 || !errors.Is(err, ErrExpired) || countKeys(t, store, versionsPrefix) != 4 || revision(t, store) != before {
		t.Errorf("it keeps %+v, gives %v for version 3, and wrote %d times more", heads, err, revision(t, store)-before)
	}
}

// overwrite commits the same large job again and again, until that fails.
func overwrite(t *testing.T, term *Term) error {
	job := newJob(1, 0)
	job.Spec.Description = bulkyVersion(1, 100<<10).Spec.Cluster.Description
	for range 5000 {
		var batch Batch
		batch.SetNextJob(2)
		batch.PutJob(&job)
		if err := term.Commit(&batch); err != nil {
			return err
		}
	}
	t.Fatal("the store never filled")
	return nil
}

func TestAFullEtcdIsReadAndReclaimed(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]func(*testing.T) Options{
		"embedded": func(t *testing.T) Options { return Options{Dir: t.TempDir(), QuotaBytes: 2 << 20} },
		"stock": func(t *testing.T) Options {
			return Options{Endpoints: []string{"http://" + storetest.Start(t, "http", "--quota-backend-bytes", "2097152").Address}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := open(t, options(t))
			term, _ := lead(t, store)
			full := overwrite(t, term)
			term.Resign()
			_, election := store.Campaign(t.Context(), func() {})
			for _, err := range []error{full, election, store.CheckRoom(t.Context())} {
				if !errors.Is(err, ErrNoSpace) {
					t.Fatalf("a full etcd gave %v", err)
				}
			}
			if jobs := must(store.Backup(t.Context()))(t).State.Jobs; len(jobs) != 1 {
				t.Errorf("its backup has %d jobs", len(jobs))
			}
			succeed(t, store.Reclaim(t.Context()), store.CheckRoom(t.Context()))
			term, _ = lead(t, store)
			touch(t, term)
		})
	}
}
