package store

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/schema"
)

// sampleBackup takes two transactions to restore.
func sampleBackup(t testing.TB) *Backup { return backupOf(t, 130) }

func backupOf(t testing.TB, tasks int) *Backup {
	var batch Batch
	put(&batch, identityKey, identityRecord{Cluster: "first"})
	put(&batch, authorityKey, Authority{Key: []byte("key")})
	batch.PutVersion(bulkyVersion(1, 10))
	batch.PutVersion(bulkyVersion(2, 10))
	batch.putWhole(newJob(1, tasks))
	batch.SetNextJob(2)
	backup := &Backup{TakenAt: time.Now().UTC(), records: batch.writes}
	if err := errors.Join(batch.err, backup.assemble()); err != nil {
		t.Fatal(err)
	}
	return backup
}

func fileOf(t testing.TB, backup *Backup) []byte {
	var file bytes.Buffer
	if err := backup.Encode(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// expectRestored allows for what a restore renews.
func expectRestored(t *testing.T, got, original *State) {
	t.Helper()
	if got.Cluster == original.Cluster || got.NextJob < original.NextJob+idGap {
		t.Errorf("it has the identity %s, and the next job %d", got.Cluster, got.NextJob)
	}
	want := *original
	want.Cluster, want.NextJob = got.Cluster, got.NextJob
	expectState(t, got, &want)
}

// failAfter lets so many transactions through.
func failAfter(store *Store, count int) (mend func()) {
	working := store.client.KV
	var sent atomic.Int64
	store.client.KV = faultyKV{working, func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		if sent.Add(1) > int64(count) {
			return nil, ErrNoSpace
		}
		return send()
	}}
	return func() { store.client.KV = working }
}

func TestABackupHoldsAJournalThatWasCutOff(t *testing.T) {
	t.Parallel()
	store := open(t, Options{Dir: t.TempDir()})
	term, _ := lead(t, store)
	var batch Batch
	batch.PutVersion(bulkyVersion(1, 10))
	batch.putWhole(newJob(1, 300))
	batch.SetNextJob(2)
	mend := failAfter(store, 3)
	if err := term.Commit(&batch); err == nil || countKeys(t, store, journalKey) != 1 {
		t.Fatalf("the commit was not cut off behind its journal: %v", err)
	}
	mend()
	backup := must(DecodeBackup(bytes.NewReader(fileOf(t, must(store.Backup(t.Context()))(t)))))(t)
	if _, want := lead(t, store); len(want.Jobs) != 1 {
		t.Error("the journal was lost")
	} else {
		expectState(t, backup.State, want)
	}
}

func TestARestoreThatIsCutOffKeepsServersOutAndIsRunAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, options Options) {
		store, ctx := open(t, options), t.Context()
		for transactions := 1; transactions <= 3; transactions++ {
			mend := failAfter(store, transactions)
			if err := store.restore(ctx, sampleBackup(t)); !errors.Is(err, ErrNoSpace) {
				t.Fatalf("after %d transactions, the restore gave %v", transactions, err)
			}
			mend()
			_, election := store.Campaign(ctx, func() {})
			_, loading := store.Load(ctx)
			for _, err := range []error{store.checkFormat(ctx), election, loading} {
				if !errors.Is(err, ErrUnfinished) {
					t.Errorf("after %d transactions, a server got %v", transactions, err)
				}
			}
		}
		smaller := backupOf(t, 1)
		succeed(t, store.restore(ctx, smaller))
		before := revision(t, store)
		if err := store.restore(ctx, smaller); !errors.Is(err, ErrNotEmpty) || revision(t, store) != before {
			t.Errorf("a restore over a cluster gave %v", err)
		}
		_, got := lead(t, store)
		expectRestored(t, got, smaller.State)
	})
}

func TestServersThatRunDuringARestoreDoNotLeadFromIt(t *testing.T) {
	t.Parallel()
	options := external(t)
	store, ctx := open(t, options), t.Context()
	term, _ := lead(t, store)
	backup := must(store.Backup(ctx))(t)
	must(store.client.Delete(ctx, rootPrefix, clientv3.WithPrefix()))(t)
	waiting := must(store.Campaign(ctx, func() {}))(t)
	defer waiting.Resign()
	succeed(t, Restore(ctx, options, backup))

	var batch Batch
	batch.SetNextJob(2)
	_, loading := waiting.Load()
	_, _, observing := store.Observe(ctx)
	if err := term.Commit(&batch); !errors.Is(err, ErrDeposed) || !errors.Is(loading, ErrReplaced) || !errors.Is(observing, ErrReplaced) {
		t.Errorf("a commit gave %v, a load %v, and a look %v", err, loading, observing)
	}
}

func TestTwoRestoresOfOneBackupGiveOutOtherIDs(t *testing.T) {
	backup := sampleBackup(t)
	first := must(assemble(must(backup.renewed(backup.TakenAt.Add(-time.Hour)))(t)))(t)
	second := must(assemble(must(backup.renewed(backup.TakenAt.Add(time.Hour)))(t)))(t)
	if first.NextJob != 1_000_002 || second.NextJob != 1_360_002 || first.Cluster == second.Cluster || second.Origin != "first" {
		t.Errorf("they begin at %d and %d, as %s and %s", first.NextJob, second.NextJob, first.Cluster, second.Cluster)
	}
}

func TestBadBackupsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	backup := backupOf(t, 1)
	good := fileOf(t, backup)
	refused := func(file []byte, want string) {
		t.Helper()
		if _, err := DecodeBackup(bytes.NewReader(file)); !errors.Is(err, ErrBadBackup) || !strings.Contains(err.Error(), want) {
			t.Fatalf("%d bytes gave %v, want %q", len(file), err, want)
		}
	}
	for index := range good {
		refused(good[:max(index, 1)], "cut short")
		flipped := slices.Clone(good)
		flipped[index] ^= 1
		refused(flipped, "")
	}
	refused(nil, "empty")
	refused([]byte("cluster {}\n"), "not written by")
	refused(make([]byte, 1<<20), "not written by")
	refused(slices.Concat(good, good), "follows its end")
	refused(bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n")), "line ends")
	refused(bytes.Replace(good, []byte("train"), []byte("brain"), 1), "checksum")
	refused([]byte(backupMagic+"3\nanything"), "format 3")
	refused([]byte(backupMagic+"1\n\xff\xff\xff\xff"), "claims 4294967295 bytes")
	for want, change := range map[string]func(values){
		"newer clusterctl": func(v values) { v[jobKey(1)] = []byte(fromTheFuture) },
		"authority":        func(v values) { v[authorityKey] = []byte("{") },
		"lacks its job":    func(v values) { delete(v, jobKey(1)) },
		"no identity":      func(v values) { delete(v, identityKey) },
		"counter of jobs":  func(v values) { delete(v, countersKey) },
		"lacks a part":     func(v values) { delete(v, chunkKey(versionPrefix(1), 0)) },
		"without a gap":    func(v values) { delete(v, liveKey) },
		"out of place":     func(v values) { v[leaderKey] = v[liveKey] },
		"unpack to more":   func(v values) { v[chunkKey(versionPrefix(2), 0)] = bomb(t) },
	} {
		changed := &Backup{records: maps.Clone(backup.records)}
		change(changed.records)
		refused(fileOf(t, changed), want)
	}
}

func bomb(t *testing.T) []byte {
	const pieceBytes = 16 << 20
	var piece bytes.Buffer
	writer := gzip.NewWriter(&piece)
	must(writer.Write(make([]byte, pieceBytes)))(t)
	succeed(t, writer.Close())
	return bytes.Repeat(piece.Bytes(), maxUnpackedBytes/pieceBytes+1)
}

// FuzzBackup adds the checksum itself, so that changes reach the records.
func FuzzBackup(f *testing.F) {
	file := fileOf(f, backupOf(f, 1))
	f.Add(file[:len(file)-sha256.Size])
	f.Fuzz(func(t *testing.T, content []byte) {
		checksum := sha256.Sum256(content)
		backup, err := DecodeBackup(bytes.NewReader(slices.Concat(content, checksum[:])))
		if err != nil {
			if !errors.Is(err, ErrBadBackup) {
				t.Fatalf("it was refused without a cause: %v", err)
			}
			return
		}
		again := must(DecodeBackup(bytes.NewReader(fileOf(t, backup))))(t)
		if difference := cmp.Diff(backup.records, again.records); difference != "" {
			t.Fatal(difference)
		}
		if restored := must(assemble(must(backup.renewed(noon))(t)))(t); restored.NextJob <= max(backup.State.NextJob, schema.JobID(idGap-1)) {
			t.Fatalf("the next job goes from %d to %d", backup.State.NextJob, restored.NextJob)
		}
	})
}
