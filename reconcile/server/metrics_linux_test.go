package server

import (
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

func TestAServerIsScrapedWhileItsDiskIsFull(t *testing.T) {
	t.Parallel()
	disk, options := storetest.NewDisk(t, 260), options(t)
	options.EtcdDir = string(disk) + "/etcd"
	h := start(t, options)
	node, id := h.runOneTask()
	disk.Fill(t)
	h.expectReadOnly(node, id, "Make room there")
	h.scrape().expect(t, map[string]float64{"store_full": 1, "server_leader": 0, "jobs state=running": 1})
}
