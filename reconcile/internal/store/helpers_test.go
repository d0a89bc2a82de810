package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func must[Value any](value Value, err error) func(*testing.T) Value {
	return func(t *testing.T) Value {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func external(t *testing.T) Options {
	return Options{Endpoints: []string{"http://" + storetest.Start(t, "http").Address}}
}

// onBoth runs a test against the embedded etcd, and against a stock one over a socket.
func onBoth(t *testing.T, test func(*testing.T, Options)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, Options{Dir: t.TempDir()}) })
	t.Run("stock", func(t *testing.T) { test(t, external(t)) })
}

func open(t *testing.T, options Options) *Store {
	t.Helper()
	store := must(Open(t.Context(), options))(t)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func lead(t *testing.T, store *Store) (*Term, *State) {
	t.Helper()
	term := must(store.Campaign(t.Context(), func() {}))(t)
	t.Cleanup(term.Resign)
	return term, must(term.Load())(t)
}

func commit(t *testing.T, term *Term, batch *Batch) {
	t.Helper()
	if err := term.Commit(batch); err != nil {
		t.Fatal(err)
	}
}

func expectState(t *testing.T, got, want *State) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Fatalf("the state differs (-want +got):\n%.3000s", difference)
	}
}

func countKeys(t *testing.T, store *Store, prefix string) int64 {
	t.Helper()
	return must(store.get(t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()))(t).Count
}

func revision(t *testing.T, store *Store) int64 {
	t.Helper()
	return must(store.get(t.Context(), sequenceKey))(t).Header.Revision
}

func newJob(id schema.JobID, tasks int) schema.Job {
	job := schema.Job{ID: id, Name: "train", Spec: new(schema.NewJobSpec()), SubmittedAt: noon}
	job.Spec.Command = []string{"true"}
	for index := range tasks {
		job.Tasks = append(job.Tasks, schema.Task{Index: index, State: schema.TaskRunning, Attempt: schema.Attempt{
			Number: 1, PlacedAt: noon, Allocation: schema.Allocation{Node: "n1", Resources: schema.Amount{schema.CPU: 500}},
		}})
	}
	return job
}

func (b *Batch) putWhole(job schema.Job) {
	b.PutJob(&job)
	for index := range job.Tasks {
		b.PutTask(&job, index)
	}
}

// bulkyVersion has a spec that does not compress to less than about size bytes.
func bulkyVersion(number schema.Version, size int) Version {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	spec := schema.NewSpec()
	spec.Cluster.Description = fmt.Sprintf("%x", noise)
	return Version{Number: number, AppliedAt: noon, AppliedBy: "ada", Message: "why", Spec: spec}
}

// faultyKV passes each transaction to around, which sends it, or does not.
type faultyKV struct {
	clientv3.KV
	around func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error)
}

func (f faultyKV) Txn(ctx context.Context) clientv3.Txn { return &faultyTxn{f.KV.Txn(ctx), f} }

type faultyTxn struct {
	inner clientv3.Txn
	kv    faultyKV
}

func (f *faultyTxn) If(guards ...clientv3.Cmp) clientv3.Txn { f.inner.If(guards...); return f }

func (f *faultyTxn) Then(operations ...clientv3.Op) clientv3.Txn {
	f.inner.Then(operations...)
	return f
}

func (f *faultyTxn) Else(operations ...clientv3.Op) clientv3.Txn {
	f.inner.Else(operations...)
	return f
}

func (f *faultyTxn) Commit() (*clientv3.TxnResponse, error) { return f.kv.around(f.inner.Commit) }
