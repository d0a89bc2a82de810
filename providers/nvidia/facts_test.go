//go:build linux && cgo

package nvidia

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

const driver = "driver version=550.54.15\n"

var dgx1Topology = []string{
	"X NV1 NV1 NV2 NV2 SYS SYS SYS",
	"NV1 X NV2 NV1 SYS NV2 SYS SYS",
	"NV1 NV2 X NV2 SYS SYS NV1 SYS",
	"NV2 NV1 NV2 X SYS SYS SYS NV1",
	"NV2 SYS SYS SYS X NV1 NV1 NV2",
	"SYS NV2 SYS SYS NV1 X NV2 NV1",
	"SYS SYS NV1 SYS NV1 NV2 X NV2",
	"SYS SYS SYS NV1 NV2 NV1 NV2 X",
}

func TestDGX1(t *testing.T) {
	for _, variant := range []string{modern, old} {
		t.Run(variant, func(t *testing.T) {
			m := newMachine(t, variant, dgx1(t))
			m.set("gpu uuid=GPU-f", "used=5120 utilization=40 ecc=2")
			m.link("/dev/null", "dev/nvidia7")
			m.write("sys/bus/pci/devices/0000:86:00.0/numa_node", "1\n")
			m.write("sys/bus/pci/devices/0000:06:00.0/numa_node", "-1\n")
			facts := m.discover()
			equal(t, "GPU 5", facts.Devices[5], providers.Device{
				Device: schema.Device{
					Type: schema.GPU, ID: "GPU-f", Index: 5, Healthy: true, NUMANode: new(1),
					Path: m.files.path("dev/nvidia7"), Major: new(1), Minor: new(7), BusID: "0000:86:00.0",
				},
				Reading: providers.Reading{MemoryUsed: new(schema.Quantity(5 << 30)), Utilization: new(0.4), UncorrectedErrors: new(uint64(2))},
			})
			idle := facts.Devices[0]
			equal(t, "an idle GPU's memory", idle.Reading.MemoryUsed, new(schema.Quantity(0)))
			equal(t, "an unknown NUMA node and a missing file's major", []*int{idle.NUMANode, idle.Major}, []*int{nil, nil})
			equal(t, "attributes", facts.Attributes, schema.Attributes{"gpu_model": "Tesla V100-SXM2-32GB", "gpu_memory_mib": "32768", "gpu_driver": "550.54.15"})
			equal(t, "links", topology(facts), dgx1Topology)
			equal(t, "notes", facts.Notes, nil)
			equal(t, "processes left", m.liveReaders(), []string{})
		})
	}
}

func TestNVSwitchJoinsEveryPair(t *testing.T) {
	state := driver
	for index, links := range []string{"s200,s200,s201,s201", "s200,s200,s201,s201", "s200,x,s201,s201", "202,202"} {
		state += fmt.Sprintf("gpu uuid=GPU-%d bus=%d pcie=%d.0.0.0 nvlinks=%s\n", index, index, index, links)
	}
	for _, variant := range []string{modern, old} {
		t.Run(variant, func(t *testing.T) {
			m := newMachine(t, variant, state)
			if variant == old { // Only sysfs tells a switch from a processor's bridge.
				for bus, vendor := range map[string]string{"c8": "0x10de", "c9": "0x10de", "ca": "0x1014"} {
					m.write("sys/bus/pci/devices/0000:"+bus+":00.0/vendor", vendor+"\n")
					m.write("sys/bus/pci/devices/0000:"+bus+":00.0/class", "0x068000\n")
				}
			}
			equal(t, "links", topology(m.discover()), []string{"X NV4 NV3 SYS", "NV4 X NV3 SYS", "NV3 NV3 X SYS", "SYS SYS SYS X"})
		})
	}
}

func TestPCIeLevels(t *testing.T) {
	state := driver
	for index, place := range []string{"0.0.0.0", "0.0.0.0", "0.0.0.1", "0.0.1.0", "0.1.0.0", "1.0.0.0", ""} {
		state += fmt.Sprintf("gpu uuid=GPU-%d bus=%d pcie=%s\n", index, index, place)
	}
	equal(t, "GPU 0's links", topology(newMachine(t, modern, state).discover())[0], "X PIX PXB PHB NODE SYS X")
}

func TestWhatAConsumerCardLacksIsUnknown(t *testing.T) {
	m := newMachine(t, modern, driver+"gpu uuid=GPU-a minor=0 name=GeForce_RTX_4090 total=24564 reserved=350\n"+
		"gpu uuid=GPU-b minor=1 name=GeForce_GT_710 total=2048 events=0\ngpu uuid=GPU-c\n")
	facts := m.discover()
	equal(t, "devices", summary(facts), []string{"0 GPU-a nvidia0", "1 GPU-b nvidia1", "2 GPU-c ."})
	equal(t, "the reading", facts.Devices[0].Reading, providers.Reading{MemoryUsed: new(schema.Quantity(0))})
	equal(t, "a reading of nothing", facts.Devices[2].Reading, providers.Reading{})
	equal(t, "links", facts.GPULinks, nil)
	equal(t, "notes", facts.Notes, []string{"GPU 1: its Xid events are not seen: Not Supported"})
	equal(t, "attributes", facts.Attributes, schema.Attributes{"gpu_model": "GeForce GT 710, GeForce RTX 4090", "gpu_memory_mib": "2048", "gpu_driver": "550.54.15"})
}

func TestDriverWithoutTopologyCalls(t *testing.T) {
	facts := newMachine(t, ancient, dgx1(t)).discover()
	equal(t, "GPUs", len(facts.Devices), 8)
	equal(t, "links", facts.GPULinks, nil)
}

func TestFileFollowsTheUUIDAcrossAReboot(t *testing.T) {
	m := newMachine(t, modern, driver+"gpu uuid=GPU-a minor=1\ngpu uuid=GPU-b minor=2\ngpu uuid=GPU-c minor=0\n")
	equal(t, "before", summary(m.discover()), []string{"0 GPU-a nvidia1", "1 GPU-b nvidia2", "2 GPU-c nvidia0"})
	m.steer(driver + "gpu uuid=GPU-c minor=2\ngpu uuid=GPU-a minor=0\ngpu uuid=GPU-b minor=1\n")
	equal(t, "after", summary(m.discover()), []string{"0 GPU-c nvidia2", "1 GPU-a nvidia0", "2 GPU-b nvidia1"})
	m.steer(driver + "gpu uuid=GPU-a minor=2\ngpu uuid=GPU-b minor=1\n")
	equal(t, "with one gone, whose index and file others have", summary(m.discover()), []string{"0 GPU-a nvidia2", "1 GPU-b nvidia1", "2 GPU-c . unhealthy lost"})
}

func TestFailingGPUKeepsItsPlaceAndHidesNoOther(t *testing.T) {
	for pairs, fault := range map[string]string{
		"error=15": " unhealthy lost",
		"error=15 only=nvmlDeviceGetMemoryInfo_v2": " unhealthy lost",
		"error=16":                            " unhealthy",
		"error=999":                           " unhealthy",
		"error=999 only=nvmlDeviceGetMigMode": " unhealthy",
		"error=999 only=nvmlDeviceGetUtilizationRates": "",
	} {
		t.Run(pairs, func(t *testing.T) {
			m := newMachine(t, modern, dgx1(t))
			before := m.discover()
			m.set("gpu uuid=GPU-f", pairs)
			want := summary(before)
			want[5] += fault
			for range 2 { // Each has a new reader.
				facts := m.discover()
				equal(t, "devices", summary(facts), want)
				equal(t, "its utilization", facts.Devices[5].Reading.Utilization, nil)
				equal(t, "links", topology(facts), dgx1Topology)
			}
			m.steer(dgx1(t))
			equal(t, "once it is back", m.discover(), before)
		})
	}
}

func TestGPULostBeforeItWasSeenIsNoted(t *testing.T) {
	m := newMachine(t, modern, driver+"gpu uuid=GPU-a error=15\ngpu uuid=GPU-b minor=0\n")
	facts := m.discover()
	equal(t, "devices", summary(facts), []string{"1 GPU-b nvidia0"})
	wantNote(t, facts, "GPU 0 is passed over, since it has never told its UUID: the GPU is lost")
}

func TestGPULostWhileNoAgentRanKeepsItsName(t *testing.T) {
	m := newMachine(t, modern, driver+"gpu uuid=GPU-a error=15\ngpu uuid=GPU-c minor=0\ngpu uuid=GPU-x error=15\n")
	var earlier []providers.Device
	for index, id := range []schema.DeviceID{"GPU-a", "GPU-replaced", "GPU-c", "GPU-removed"} {
		earlier = append(earlier, providers.Device{Device: schema.Device{Type: schema.GPU, ID: id, Index: index}, MoreFiles: []string{m.files.gpuFile(3 - index)}})
	}
	m.Recall(earlier)
	for range 2 {
		facts := m.discover()
		equal(t, "devices", summary(facts), []string{"0 GPU-a nvidia3 unhealthy lost", "1 GPU-c nvidia0"})
		wantNote(t, facts, "GPU 2 is passed over")
	}
}

func TestGPUThatIsANUMANodeCountsOnlyItsProcesses(t *testing.T) {
	m := newMachine(t, modern, driver+"gpu uuid=GPU-a minor=0 total=97871 used=100 cached=30000 node=1\n")
	equal(t, "memory in use", m.discover().Devices[0].Reading.MemoryUsed, new(schema.Quantity(100<<20)))
}

func newMIGMachine(t *testing.T) *machine {
	m := newMachine(t, modern, driver+`gpu uuid=GPU-a minor=1 bus=7 name=A100 total=81920 ecc=0 mig=1
gpu uuid=GPU-b minor=0 bus=8 name=A100 total=81920 ecc=0 mig=0
gpu uuid=GPU-c minor=2 bus=9 name=A100 total=81920 ecc=0 mig=1
mig gpu=0 slot=0 gi=2 ci=0 uuid=MIG-big name=A100_MIG_3g.40gb total=40192
mig gpu=0 slot=2 gi=9 ci=0 uuid=MIG-small name=A100_MIG_1g.10gb total=9728 used=100
mig gpu=0 slot=3 gi=10 ci=0 uuid=MIG-media name=A100_MIG_1g.10gb+me total=9728
mig gpu=2 slot=0 gi=7 ci=0 uuid=GPU-c name=A100_MIG_1g.10gb total=9728
`)
	m.write("proc/driver/nvidia-caps/mig-minors", `config 1
gpu0/gi9/access 84
gpu0/gi9/ci0/access 85
gpu1/gi2/access 156
gpu1/gi2/ci0/access 157
gpu1/gi9/access 219
gpu1/gi9/ci0/access 220
gpu1/gi10/access 228
gpu1/gi10/ci0/access 229
`)
	return m
}

func TestMIGInstancesReplaceTheirParent(t *testing.T) {
	m := newMIGMachine(t)
	facts := m.discover()
	var got []string
	for _, device := range facts.Devices {
		files := strings.Join(append([]string{device.Path}, device.MoreFiles...), " ")
		got = append(got, fmt.Sprint(device.Type, " ", device.Index, " ", device.ID, " ", strings.ReplaceAll(files, m.files.path("dev")+string(filepath.Separator), "")))
	}
	equal(t, "devices", got, []string{
		"gpu 1 GPU-b nvidia0",
		"nvidia.com/mig-1g.10gb 0 MIG-small nvidia-caps/nvidia-cap220 nvidia1 nvidia-caps/nvidia-cap219",
		"nvidia.com/mig-1g.10gb 1 MIG-GPU-c/7/0  nvidia2",
		"nvidia.com/mig-1g.10gb.me 0 MIG-media nvidia-caps/nvidia-cap229 nvidia1 nvidia-caps/nvidia-cap228",
		"nvidia.com/mig-3g.40gb 0 MIG-big nvidia-caps/nvidia-cap157 nvidia1 nvidia-caps/nvidia-cap156",
	})
	equal(t, "an instance's memory", facts.Devices[1].Reading.MemoryUsed, new(schema.Quantity(100<<20)))
	wantNote(t, facts, "GPU 0 (GPU-a) is in MIG mode")
	wantNote(t, facts, "MIG-GPU-c/7/0 is not kept from tasks on the same GPU")

	for position, want := range []schema.Environment{nil, {"CUDA_VISIBLE_DEVICES": "MIG-small"}} {
		preparation, err := m.Prepare(t.Context(), providers.Task{Devices: []schema.Device{facts.Devices[position].Device}})
		m.must(err)
		equal(t, "the environment", preparation.Env, want)
	}
}

func TestMIGInstancesShareTheirParentsFaults(t *testing.T) {
	m := newMIGMachine(t)
	m.watch()
	m.discover()
	m.steer(m.state + "event gpu=0 xid=94 gi=9\nevent gpu=0 xid=62\n")
	equal(t, "Xids", m.collectXids(4), map[schema.DeviceID][]int{"MIG-small": {62, 94}, "MIG-media": {62}, "MIG-big": {62}})
	m.set("gpu uuid=GPU-a", "ecc=3")
	equal(t, "ECC errors", m.discover().Devices[4].Reading.UncorrectedErrors, new(uint64(3)))
	m.set("gpu uuid=GPU-a", "error=15")
	equal(t, "devices", summary(m.discover()), []string{
		"1 GPU-b nvidia0", "0 MIG-small nvidia-cap220 unhealthy lost", "1 MIG-GPU-c/7/0 .",
		"0 MIG-media nvidia-cap229 unhealthy lost", "0 MIG-big nvidia-cap157 unhealthy lost",
	})
}
