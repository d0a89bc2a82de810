package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

func TestTheEmbeddedEtcdStartsOnAFullDiskAndRecovers(t *testing.T) {
	t.Parallel()
	disk := storetest.NewDisk(t, 330)
	options := Options{Dir: string(disk) + "/etcd"}
	free := disk.Fill(t)
	if _, err := Open(t.Context(), options); !errors.Is(err, ErrNoSpace) {
		t.Fatalf("a new store on a full disk gave %v", err)
	}
	free()
	first := must(Open(t.Context(), options))(t)
	term, want := lead(t, first)
	free = disk.Fill(t)
	if err := overwrite(t, term); !errors.Is(err, ErrNoSpace) || !strings.Contains(err.Error(), "Make room there") {
		t.Errorf("a commit on a full disk gave %v", err)
	}
	succeed(t, first.Close())
	free()

	free = disk.Fill(t)
	store := open(t, options)
	_, got, err := store.Observe(t.Context())
	succeed(t, err)
	expectState(t, got, want)
	free()
	succeed(t, store.CheckRoom(t.Context()))
	term, _ = lead(t, store)
	for range logFileBytes>>20 + 4 { // Into the next log file.
		must(store.client.Txn(t.Context()).Else(clientv3.OpPut("never", strings.Repeat(" ", 1<<20))).Commit())(t)
	}
	touch(t, term)
}

func TestAFailureOfTheEmbeddedEtcdIsAnError(t *testing.T) {
	t.Parallel()
	disk := storetest.NewDisk(t, 260)
	store := open(t, Options{Dir: string(disk) + "/etcd"})
	disk.Fill(t)
	// As if the disk had filled just after the checks of many writes.
	go func() {
		for range 2 * headroomBytes >> 20 {
			_, _ = store.embedded.kv.Put(t.Context(), &pb.PutRequest{Key: []byte("key"), Value: make([]byte, 1<<20)})
		}
	}()
	<-store.Stopped()
	if _, err := store.Load(t.Context()); !errors.Is(err, store.WhyStopped()) || !strings.Contains(err.Error(), "no space left on device") {
		t.Errorf("a load gave %v", err)
	}
}

// Closing frees the file that etcd had set aside, which leaves almost, but not quite, room for another.
func TestTheEmbeddedEtcdRestartsOnADiskThatFilledWhileItRan(t *testing.T) {
	t.Parallel()
	disk := storetest.NewDisk(t, 260)
	options := Options{Dir: string(disk) + "/etcd"}
	for range 5 {
		store := must(Open(t.Context(), options))(t)
		term, want := lead(t, store)
		term.Resign()
		free := disk.Fill(t)
		succeed(t, store.Close())
		pinch := filepath.Join(string(disk), "pinch")
		succeed(t, os.WriteFile(pinch, make([]byte, 1<<20), 0o600))

		store = must(Open(t.Context(), options))(t)
		expectState(t, must(store.Load(t.Context()))(t), want)
		free()
		succeed(t, os.Remove(pinch), store.Close())
	}
}

func TestTheEmbeddedEtcdStartsFromItsNewestLogFileAlone(t *testing.T) {
	t.Parallel()
	options := Options{Dir: t.TempDir()}
	store := must(Open(t.Context(), options))(t)
	term, want := lead(t, store)
	term.Resign()
	for range logFileBytes>>20 + 1 {
		must(store.client.Txn(t.Context()).Else(clientv3.OpPut("never", strings.Repeat(" ", 1<<20))).Commit())(t)
	}
	for range snapshotEntries + 1 {
		must(store.client.Put(t.Context(), "other", ""))(t)
	}
	succeed(t, store.Close())

	store = must(Open(t.Context(), options))(t) // It looks for old files at once.
	logs := filepath.Join(options.Dir, "member", "wal", "*.wal")
	for deadline := time.Now().Add(2 * time.Minute); len(must(filepath.Glob(logs))(t)) > 1; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the older log file stays")
		}
	}
	succeed(t, store.Close())
	expectState(t, must(open(t, options).Load(t.Context()))(t), want)
}
