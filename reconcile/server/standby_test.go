package server

import (
	"fmt"
	"io"
	"strings"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

// behindWire returns options that reach etcd through a wire.
func behindWire(t *testing.T, options Options) (Options, *wire) {
	toEtcd := newWire(t)
	toEtcd.target.Store(new(strings.TrimPrefix(options.Etcd.Endpoints[0], "http://")))
	options.Etcd.Endpoints = []string{"http://" + toEtcd.address}
	return options, toEtcd
}

func TestStandbyDoesNotLeadAnEtcdThatHasBeenEmptied(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t)
	first, second := launch(t, external), launch(t, external)
	first.submit("", "")
	must(etcd.Delete(t.Context(), "/clusterctl/records/", clientv3.WithPrefix()))(t)
	expect(t, first.server.Close(), nil)
	second.awaitRefusal("no longer holds the records")
	expect(t, must(etcd.Get(t.Context(), "/clusterctl/records/", clientv3.WithPrefix(), clientv3.WithCountOnly()))(t).Count, 0)
}

func TestStandbyThatLosesEtcdForwardsWhileItsLeaderAnswers(t *testing.T) {
	t.Parallel()
	external, _ := onStockEtcd(t)
	first := launch(t, external)
	distant, toEtcd := behindWire(t, external)
	second := launch(t, distant)
	following := second.server.reign.Load()
	toEtcd.cut()
	eventually(t, "its lease lapses", func() bool { return second.server.setback.Load() != nil })
	expect(t, second.submit("", "").ID, 1)
	toEtcd.mend()
	eventually(t, "it has etcd again", func() bool { return second.server.setback.Load() == nil })
	expect(t, following.over.Err(), nil)

	toEtcd.cut()
	expect(t, first.server.Close(), nil)
	second.awaitRefusal("cannot use etcd")
}

func TestReadOnlyServerShowsWhatWasWrittenWhileThereWasRoom(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t)
	external.Etcd.NoUpkeep = true
	h := launch(t, external)
	h.submit("", "")
	setAlarm := func(action pb.AlarmRequest_AlarmAction) {
		must(pb.NewMaintenanceClient(etcd.ActiveConnection()).Alarm(t.Context(), &pb.AlarmRequest{Action: action, MemberID: 1, Alarm: pb.AlarmType_NOSPACE}))(t)
	}
	isReadOnly := func() bool {
		return strings.Contains(fmt.Sprint(errorOf(h.trySubmit(h.submission("", "")))), "Nothing was changed")
	}
	setAlarm(pb.AlarmRequest_ACTIVATE)
	eventually(t, "writes are refused", isReadOnly)

	// As another server would, in a term that fits between two of this one's looks for room.
	mark := string(must(etcd.Get(t.Context(), "/clusterctl/sequence"))(t).Kvs[0].Value)
	setAlarm(pb.AlarmRequest_DEACTIVATE)
	must(etcd.Txn(t.Context()).Then(clientv3.OpDelete("/clusterctl/records/jobs/", clientv3.WithPrefix()), clientv3.OpPut("/clusterctl/sequence", mark)).Commit())(t)
	setAlarm(pb.AlarmRequest_ACTIVATE)
	eventually(t, "the job is gone", func() bool { return isReadOnly() && len(h.states()) == 0 })
}

func TestEndpointsOfSeparateEtcdsAreRefused(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t)
	first := external.Etcd.Endpoints[0]
	for _, flags := range [][]string{nil, {"--initial-cluster-token", "another"}} {
		external.Etcd.Endpoints = []string{first, "http://" + storetest.Start(t, "http", flags...).Address}
		// A member that is slow to answer is passed over, so a busy machine may take several tries.
		eventually(t, "they are refused", func() bool {
			return strings.Contains(fmt.Sprint(WriteBackup(t.Context(), external.Etcd, io.Discard)), "not two members of one etcd")
		})
	}
	expect(t, revision(t, etcd), 1)
}
