package server

import (
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

func TestAFullDiskLosesNoNodeAndRecovers(t *testing.T) {
	t.Parallel()
	disk, options := storetest.NewDisk(t, 260), options(t)
	options.EtcdDir = string(disk) + "/etcd"
	h := start(t, options)
	node, id := h.runOneTask()
	h.apply(`"cluster": {"node_lost_after": "3s"}`)
	free, lostAt := disk.Fill(t), time.Now().Add(3*time.Second)
	eventually(t, "the node's time is up", func() bool {
		h.expectReadOnly(node, id, "Make room there")
		return t.Failed() || time.Now().After(lostAt)
	})
	free()
	h.expectRecovery(node, id)
}
