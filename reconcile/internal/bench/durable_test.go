//go:build linux

package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	durableNodes, durableTasks = 5000, 10_000
	// taskRecordBytes is about the size of one of these tasks in etcd.
	taskRecordBytes = 260
)

// BenchmarkDurablePlacements times one request, whose answer comes once etcd has every placement, and
// the copying of the journal that follows. The request is the submission of the jobs, or else the apply
// that opens the queue in which they wait. A separate job that is submitted takes two keys, not one.
// of-etcd-at-answer leaves out the copying, which adds no durability, but which the next request waits for.
// The server has 5,000 simulated nodes. For the baseline, the same etcd then takes 10,000 values of 260 bytes, 128 to a transaction.
func BenchmarkDurablePlacements(b *testing.B) {
	for _, kind := range []struct {
		name     string
		replicas int
		timed    func(*serverProcess, []table.Job) func()
	}{{"arrays/submitted", 100, submitting}, {"separate/submitted", 1, submitting}, {"separate/waiting", 1, opening}} {
		b.Run(kind.name, func(b *testing.B) {
			jobs := cpuTasks(b, durableNodes, kind.replicas).arriving
			for index := range jobs {
				jobs[index].Spec.Command = []string{"work", fmt.Sprint(index)}
			}
			var answers []time.Duration
			placing := func(flags ...string) cost {
				took, answered := placeDurably(b, flags, func(s *serverProcess) func() { return kind.timed(s, jobs) })
				answers = append(answers, answered)
				return took
			}
			if _, err := exec.LookPath("etcd"); err != nil {
				b.Log("this is the embedded etcd, with nothing to compare it to: install etcd-server from Debian, or etcd from conda-forge")
				report(b, map[string]float64{"placements/s": durableTasks / placing().time.Seconds()})
				return
			}
			address := storetest.Start(b, "http").Address
			etcd := must(clientv3.New(clientv3.Config{Endpoints: []string{address}}))(b)
			defer func() { _ = etcd.Close() }()
			emptied := func(run func() cost) func() cost {
				return func() cost {
					revision := must(etcd.Delete(b.Context(), "/", clientv3.WithPrefix()))(b).Header.Revision
					_, _ = etcd.Compact(b.Context(), revision, clientv3.WithCompactPhysical()) // A new etcd has nothing to compact.
					return run()
				}
			}
			took := medians(emptied(func() cost { return placing("--etcd-endpoints=http://" + address) }), emptied(func() cost { return putKeys(b, etcd) }))
			slices.Sort(answers)
			report(b, map[string]float64{
				"placements/s": durableTasks / took[0].time.Seconds(), "etcd-keys/s": durableTasks / took[1].time.Seconds(),
				"of-etcd": float64(took[1].time) / float64(took[0].time), "of-etcd-at-answer": float64(took[1].time) / float64(answers[len(answers)/2]),
			})
		})
	}
}

func submitting(s *serverProcess, jobs []table.Job) func() {
	s.configure(`queue "work" {}`)
	return func() { s.submitAll(jobs) }
}

func opening(s *serverProcess, jobs []table.Job) func() {
	s.configure(`queue "work" { state = "paused" }`)
	s.submitAll(jobs)
	_, request := s.approved(loadSpec(s.b, `queue "work" {}`))
	return func() { must(s.Apply(s.b.Context(), request))(s.b) }
}

func placeDurably(b *testing.B, flags []string, prepare func(*serverProcess) func()) (took cost, answered time.Duration) {
	s := startServerProcess(b, append(flags, simulatedNodes(b, durableNodes, 0))...)
	defer s.kill()
	request := prepare(s)
	took = measure(func() {
		start := time.Now()
		request()
		answered = time.Since(start)
		must(s.Node(b.Context(), "node-000000"))(b) // This waits until every record is at its own key.
	})
	if cores := must(s.Status(b.Context()))(b).Allocated[schema.CPU] / schema.Whole; cores != durableTasks*32 {
		b.Fatalf("%d of %d tasks were placed", cores/32, durableTasks)
	}
	return took, answered
}

// putKeys sends one transaction of 128 puts after another.
func putKeys(b *testing.B, etcd *clientv3.Client) cost {
	value, start := strings.Repeat("x", taskRecordBytes), time.Now()
	for first := 0; first < durableTasks; first += 128 {
		var puts []clientv3.Op
		for index := first; index < min(first+128, durableTasks); index++ {
			puts = append(puts, clientv3.OpPut(fmt.Sprintf("/comparison/records/tasks/%020d/%010d", index, 0), value))
		}
		must(etcd.Txn(b.Context()).Then(puts...).Commit())(b)
	}
	return cost{time: time.Since(start)}
}
