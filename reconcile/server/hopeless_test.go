package server

import (
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

func TestJobsThatCanNeverBePlacedWriteNothing(t *testing.T) {
	t.Parallel()
	external, etcd := onStockEtcd(t, gpuNode("sim", 4))
	h := start(t, external)
	node := h.join(gpuNode("n1", 4))
	must(h.trySubmit(slices.Repeat([]api.Submission{h.submission("", `, "resources": {"gpu": 8}`)}, 10_000)...))(t)
	must(h.Status(t.Context()))(t) // It is answered only once the submit's journal has been copied.

	before := revision(t, etcd)
	for range 10 {
		expect(t, len(node.sync().Assignments), 0)
		expect(t, h.job("10000").Reason, schema.ReasonNeverFits)
	}
	h.plan(`"cluster": {"name": "lab"}`)
	expect(t, must(h.Status(t.Context()))(t).Jobs, map[schema.JobState]int{schema.JobPending: 10_000})
	expect(t, revision(t, etcd), before)
	expect(t, len(must(etcd.AlarmList(t.Context()))(t).Alarms), 0)
}
