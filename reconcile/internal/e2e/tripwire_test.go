//go:build linux

package e2e

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

// tripwire stands between a server and a stock etcd. A leader sends each transaction only
// once the last is answered, so the wire can stop it after exactly so many. A journal's copies
// go side by side, and a few more of those may get through.
type tripwire struct {
	t *testing.T
	// direct is etcd's own URL, and url the one that leads through the wire.
	direct, url string
	etcd        *clientv3.Client
	// limit, unless 0, is the revision of etcd from which nothing more gets through.
	limit   atomic.Int64
	tripped atomic.Bool
}

func newTripwire(t *testing.T) *tripwire {
	address := storetest.Start(t, "http").Address
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{address}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	wire := &tripwire{t: t, direct: "http://" + address, url: "http://" + listener.Addr().String(), etcd: etcd}
	var relays sync.WaitGroup
	relays.Go(func() {
		for server, err := listener.Accept(); err == nil; server, err = listener.Accept() {
			relays.Go(func() { wire.relay(server, address) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		relays.Wait()
		_ = etcd.Close()
	})
	return wire
}

func (w *tripwire) relay(server net.Conn, address string) {
	defer func() { _ = server.Close() }()
	etcd, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = etcd.Close() }()
	go func() { _, _ = io.Copy(server, etcd) }()
	buffer := make([]byte, 1<<20)
	for size, err := server.Read(buffer); err == nil; size, err = server.Read(buffer) {
		if limit := w.limit.Load(); limit != 0 && w.revision() >= limit {
			w.tripped.Store(true)
			_, _ = io.Copy(io.Discard, server)
			return
		}
		_, _ = etcd.Write(buffer[:size]) // If etcd has gone, the test's next read of it fails.
	}
}

func (w *tripwire) count(prefix string) *clientv3.GetResponse {
	response, err := w.etcd.Get(w.t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		w.t.Errorf("reading etcd: %v", err)
		return nil
	}
	return response
}

func (w *tripwire) revision() int64 {
	if response := w.count("/clusterctl/sequence"); response != nil {
		return response.Header.Revision
	}
	return 0
}

// hasJournal reports whether a commit is half done.
func (w *tripwire) hasJournal() bool {
	response := w.count("/clusterctl/journal/")
	return response != nil && response.Count > 0
}

// arm lets so many more transactions through.
func (w *tripwire) arm(transactions int64) {
	w.tripped.Store(false)
	w.limit.Store(w.revision() + transactions)
}

// disarm follows the leader's death, and spares the next one the wait for its lease.
func (w *tripwire) disarm() {
	w.limit.Store(0)
	if _, err := w.etcd.Delete(w.t.Context(), "/clusterctl/leader"); err != nil {
		w.t.Fatal(err)
	}
}
