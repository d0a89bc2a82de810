package server

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func (h *harness) clear(device string) (api.ClearResult, error) {
	return h.ClearDevice(h.t.Context(), api.ClearRequest{Node: "n1", Device: device})
}

func TestAClearIsDurableAndCoversOnlyWhatWasReported(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 2))
	node.report.Node.Devices[1].ECCErrors, node.report.Faults = true, protocol.FaultMarks{"GPU-n1-1": 7}
	expect(t, node.sync().Cleared, nil)
	expect(t, h.submit("", `, "resources": {"gpu": 2}`).State, schema.JobPending)
	expect(t, must(h.clear("0"))(t).Cleared, false)

	h = h.restart(func(o *Options) { o.Listen = "" })
	request := api.ClearRequest{Node: "n1", Device: "1", Key: "once"}
	result := must(h.ClearDevice(t.Context(), request))(t)
	expect(t, fmt.Sprint(result.Cleared, result.Device.Excluded, result.Device.ECCErrors), "true false false")

	// The agent returns, and does not know of the clear yet.
	h = h.restart(func(o *Options) { o.Listen = "127.0.0.1:0" })
	node.harness = h
	orders := node.sync()
	expect(t, orders.Cleared, protocol.FaultMarks{"GPU-n1-1": 7})
	expect(t, len(orders.Assignments), 1)

	node.report.Faults["GPU-n1-1"] = 8
	node.report.Revision = ""
	held := node.report
	held.Sequence, held.Revision = node.report.Sequence+1, node.sync().Revision
	expect(t, must(h.ClearDevice(t.Context(), request))(t).Device.Reason, "uncorrected ECC errors")
	news := meanwhile(t, func() (protocol.Orders, error) { return node.send(held) })
	expect(t, must(h.clear("GPU-n1-1"))(t).Device.Excluded, false)
	expect(t, news().Cleared, protocol.FaultMarks{"GPU-n1-1": 8})

	h.lose()
	successor := h.agent("another", *node.report.Node)
	successor.harness = h.as(api.NodeRole, "n1")
	expect(t, successor.takeUpName(), nil)
	successor.report.Faults = protocol.FaultMarks{"GPU-n1-1": 1}
	expect(t, successor.sync().Cleared, nil)
	expect(t, h.node("n1").Devices[1].Excluded, true)
}

func TestADeviceToClearIsNamedWithoutDoubt(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	expectRefusal(t, errorOf(h.clear("0")), api.NotFound, "there is no node")
	inventory := gpuNode("n1", 2)
	inventory.Devices = append(inventory.Devices, schema.Device{Type: "nec.com/ve", ID: "1", Index: 1, Healthy: true},
		schema.Device{Type: "nvidia.com/mig-1g.10gb", ID: "MIG-a", Healthy: true}, schema.Device{Type: "x.com/fpga", ID: "f", Healthy: true})
	h.join(inventory)
	expectRefusal(t, errorOf(h.clear("0")), api.Conflict, "GPU-n1-0 (gpu) or MIG-a (nvidia.com/mig-1g.10gb)")
	expectRefusal(t, errorOf(h.clear("2")), api.NotFound, `no device with the id or index "2"`)
	expect(t, must(h.clear("1"))(t).Device.ID, "GPU-n1-1")
	expect(t, must(h.clear("f"))(t).Device.Type, "x.com/fpga")
}

func TestMeasurementsAreShownWhileTheyAreCurrent(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 1))
	h.submit("", "")
	task := running(node.sync().Assignments[0].ID)
	task.Usage, node.report.Usage = schema.Amount{schema.CPU: 500}, schema.Amount{schema.Memory: 1 << 30}
	node.report.Devices = []protocol.DeviceUsage{{Type: schema.GPU, ID: "GPU-n1-0", Utilization: new(0.5)}}
	node.report.Node.OwnerlessMemory = map[schema.DeviceID]schema.Quantity{"GPU-n1-0": 5 << 30}
	node.report.Node.Providers = []schema.ProviderStatus{{Name: "host", Error: "broken"}}
	node.sync(task)
	shown := h.node("n1")
	expect(t, h.job("1").Tasks[0].Usage, task.Usage)
	expect(t, shown.Usage, node.report.Usage)
	expect(t, shown.Providers, node.report.Node.Providers)
	expect(t, fmt.Sprint(*shown.Devices[0].Utilization, shown.Devices[0].MemoryUsed, shown.Devices[0].Excluded), "0.5 <nil> true")

	node.report.Node.OwnerlessMemory = nil
	node.sync(task)
	expect(t, h.node("n1").Devices[0].Excluded, false)
	h.lose()
	shown = h.node("n1")
	expect(t, fmt.Sprint(len(shown.Usage), len(shown.Providers), shown.Devices[0].Utilization), "0 0 <nil>")
}

func TestTheEndsThatANodeBringsAbout(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	node := h.join(gpuNode("n1", 0))
	h.submit("", "")
	node.sync(exited(node.sync().Assignments[0].ID, schema.ExitMisplaced, 0))
	past := must(h.Explain(t.Context(), "1"))(t).Attempts[0]
	expect(t, fmt.Sprint(past.Cause, " ", past.ExitCode), "misplaced <nil>")
	eventually(t, "it is placed anew", func() bool { return len(node.sync().Assignments) == 1 })
	killed := exited(node.sync().Assignments[0].ID, schema.ExitOwn, 137)
	killed.Exit.OutOfMemory, killed.Exit.Message = true, "out of memory"
	node.sync(killed)
	job := h.job("1")
	expect(t, fmt.Sprint(job.Message, " ", job.Tasks[0].OutOfMemory), "out of memory true")
}

func TestHealthThatMakesNoSenseIsRefused(t *testing.T) {
	t.Parallel()
	h := start(t, options(t))
	for message, spoil := range map[string]func(*protocol.Report){
		"cpu and memory":   func(r *protocol.Report) { r.Usage = schema.Amount{schema.GPU: 1} },
		"utilization":      func(r *protocol.Report) { r.Devices = []protocol.DeviceUsage{{Utilization: new(2.0)}} },
		"faults of":        func(r *protocol.Report) { r.Faults = protocol.FaultMarks{"a": 1, "b": 2} },
		"ascending":        func(r *protocol.Report) { r.Node.Devices[0].Xids = []int{79, 48} },
		"none of its GPUs": func(r *protocol.Report) { r.Node.OwnerlessMemory = map[schema.DeviceID]schema.Quantity{"x": 1} },
		"name a provider":  func(r *protocol.Report) { r.Node.Providers = []schema.ProviderStatus{{}} },
		"33 notes": func(r *protocol.Report) {
			r.Node.Providers = []schema.ProviderStatus{{Name: "p", Notes: make([]string, 33)}}
		},
		"mechanism": func(r *protocol.Report) { r.Node.Confinement.Memory = true },
	} {
		node := h.agent("a", gpuNode("n1", 1))
		spoil(&node.report)
		expectRefusal(t, errorOf(node.trySync()), api.Invalid, message)
	}
}
