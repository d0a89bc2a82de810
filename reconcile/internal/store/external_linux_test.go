package store

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// confine turns authentication on, with a user who has the prefix and one who has nothing.
func confine(t *testing.T, endpoint string) {
	root, ctx := must(clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()}))(t), t.Context()
	defer func() { _ = root.Close() }()
	for _, name := range []string{"root", "scheduler", "stranger"} {
		must(root.UserAdd(ctx, name, "secret of "+name))(t)
		must(root.RoleAdd(ctx, name))(t)
		must(root.UserGrantRole(ctx, name, name))(t)
	}
	must(root.RoleGrantPermission(ctx, "scheduler", rootPrefix, clientv3.GetPrefixRangeEnd(rootPrefix), clientv3.PermissionType(clientv3.PermReadWrite)))(t)
	must(root.AuthEnable(ctx))(t)
}

func TestAUserConfinedToThePrefix(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, "http", "--bcrypt-cost", "4", "--auth-token-ttl", "1")
	endpoints := []string{"http://" + etcd.Address}
	confine(t, endpoints[0])
	for want, options := range map[string]Options{
		"give --etcd-user":         {Endpoints: endpoints},
		"does not accept the user": {Endpoints: endpoints, User: "scheduler", Password: "hunter2"},
		"ends with a space":        {Endpoints: endpoints, User: "scheduler", Password: "secret of scheduler "},
		"readwrite on the prefix":  {Endpoints: endpoints, User: "stranger", Password: "secret of stranger"},
	} {
		if _, err := Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	options := Options{Endpoints: endpoints, User: "scheduler", Password: "secret of scheduler", KeepVersions: 1}
	if err := Restore(t.Context(), options, sampleBackup(t)); err != nil {
		t.Fatal(err)
	}
	store := open(t, options)
	eventually(t, "a token expires", func() bool {
		before := store.external.login.token.Load()
		time.Sleep(2100 * time.Millisecond) // Each use renews it.
		revision(t, store)
		return store.external.login.token.Load() != before
	})
	term, state := lead(t, store)
	etcd.Restart(t)
	var batch Batch
	batch.PutVersion(bulkyVersion(state.Live.Number+1, 2<<20))
	commit(t, term, &batch)
	must(store.client.KeepAliveOnce(t.Context(), term.lease))(t)
	if err := term.ExpireVersions(state.Live.Number + 1); err != nil {
		t.Error(err)
	}
	if got := must(store.Backup(t.Context()))(t).State.Live.Number; got != state.Live.Number+1 {
		t.Errorf("the backup has version %d", got)
	}
}

// TestAMemberThatFallsSilent hits the member in use, which is etcd's leader in some rounds. No call
// has time for a second try, and none is applied twice.
func TestAMemberThatFallsSilent(t *testing.T) {
	t.Parallel()
	members := storetest.StartThree(t)
	var options Options
	for _, member := range members {
		options.Endpoints = append(options.Endpoints, "http://"+member.Address)
	}
	store := open(t, options)
	term, _ := lead(t, store)
	var failed atomic.Int64
	store.client.KV = faultyKV{store.client.KV, func(send func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		response, err := send()
		if err != nil {
			failed.Add(1)
		}
		return response, err
	}}
	next := schema.JobID(1)
	for round, signal := range []os.Signal{syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGSTOP, syscall.SIGKILL} {
		victim := members[round%len(members)].Process
		store.external.preferred.Store(int64(round % len(members)))
		if err := victim.Signal(signal); err != nil {
			t.Fatal(err)
		}
		struck := time.Now()
		for range 5 {
			var batch Batch
			next++
			batch.SetNextJob(next)
			commit(t, term, &batch)
		}
		t.Logf("five commits took %v after %v", time.Since(struck), signal)
		store.external.preferred.Store(int64(round % len(members)))
		eventually(t, "the lease is renewed", func() bool { return term.Err() != nil || term.renewed.Load().After(struck) })
		_ = victim.Signal(syscall.SIGCONT)
	}
	if stored := must(store.Load(t.Context()))(t); term.Err() != nil || failed.Load() > 0 || stored.NextJob != next {
		t.Errorf("the term: %v; %d calls failed; %d of %d is stored", term.Err(), failed.Load(), stored.NextJob, next)
	}
}

func TestAMemberWithoutAQuorumIsPassedOver(t *testing.T) {
	t.Parallel()
	members := storetest.StartThree(t)
	_, _ = members[1].Process.Kill(), members[2].Process.Kill()
	alone := "http://" + members[0].Address
	eventually(t, "the member says that it has no leader", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		store, err := Open(ctx, Options{Endpoints: []string{alone}})
		if err == nil {
			_ = store.Close()
		}
		return err != nil && strings.Contains(err.Error(), rpctypes.ErrNoLeader.Error())
	})
	// Another etcd stands for the members that have a quorum, which Open would refuse.
	store := must(connect(t.Context(), Options{Endpoints: append([]string{alone}, external(t).Endpoints...)}))(t)
	t.Cleanup(func() { _ = store.Close() })
	if _, state := lead(t, store); state.Cluster == "" {
		t.Error("no identity was stored")
	}
}
