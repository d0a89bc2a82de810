//go:build linux && cgo

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const standIn = "../../../providers/nvidia/testdata/"

// gpuCluster has one node, "dgx", whose GPUs are those of a stand-in for NVIDIA's library.
// It starts as a DGX-1, with GPU-a at index 0 and GPU-h at index 7.
type gpuCluster struct {
	*cluster
	agent daemon
}

func newGPUCluster(t *testing.T) *gpuCluster {
	t.Parallel()
	c := &gpuCluster{cluster: newCluster(t)}
	if output, err := exec.Command("gcc", "-shared", "-fPIC", "-o", c.path("libnvidia-ml.so.1"), standIn+"nvml.c").CombinedOutput(); err != nil {
		t.Fatalf("building the stand-in: %v\n%s", err, output)
	}
	state, err := os.ReadFile(standIn + "dgx1.txt")
	if err != nil {
		t.Fatal(err)
	}
	c.steer(string(state))
	c.write("main.hcl", "cluster {}")
	c.startServer()
	c.run("apply", "--auto-approve")
	c.restartAgent()
	c.await("the GPUs", func() bool { return len(c.devices()) == 8 })
	return c
}

func (c *gpuCluster) restartAgent() {
	c.t.Helper()
	if c.agent.Cmd != nil {
		c.agent.kill()
	}
	c.agent = c.launch(c.gpuAgentCommand())
}

func (c *gpuCluster) gpuAgentCommand() *exec.Cmd {
	command := c.agentCommand("dgx")
	command.Env = append(command.Env, "LD_LIBRARY_PATH="+c.folder, "NVML_STANDIN="+c.path("gpus"))
	return command
}

func (c *gpuCluster) steer(state string) {
	c.t.Helper()
	c.write("gpus.new", state)
	if err := os.Rename(c.path("gpus.new"), c.path("gpus")); err != nil {
		c.t.Fatal(err)
	}
}

// set overrides some of a GPU's KEY=VALUE pairs.
func (c *gpuCluster) set(id, pairs string) {
	c.steer(strings.Replace(c.read("gpus"), "uuid="+id+" ", "uuid="+id+" "+pairs+" ", 1))
}

func (c *gpuCluster) devices() (devices []api.Device) {
	for _, node := range query[[]api.Node](c.cluster, "nodes") {
		devices = append(devices, node.Devices...)
	}
	return devices
}

func (c *gpuCluster) wantExcluded(want ...schema.DeviceID) {
	c.t.Helper()
	var got []schema.DeviceID
	for _, device := range c.devices() {
		if device.Excluded {
			got = append(got, device.ID)
		}
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("%v are excluded, want %v", got, want)
	}
}

// submit adds a job that records its GPUs, and its stop, in a file of its name.
func (c *gpuCluster) submit(name string, flags ...string) {
	script := fmt.Sprintf(`trap 'echo stopped >>%[1]s; exit 143' TERM; echo $CLUSTERCTL_GPU_IDS >>%[1]s; %s`, name, whileThereIs("main.hcl"))
	c.run(slices.Concat([]string{"submit", "--name", name}, flags, []string{"--", "sh", "-c", script})...)
}

// wantRecord waits for a job to have recorded as many lines as it should.
func (c *gpuCluster) wantRecord(name string, want ...string) {
	c.t.Helper()
	c.await("the record of "+name, func() bool { return strings.Count(c.read(name), "\n") >= len(want) })
	if got := strings.Fields(c.read(name)); !slices.Equal(got, want) {
		c.t.Errorf("%s recorded %q, want %q", name, got, want)
	}
}

// finish cancels jobs and waits for their end, so that they leave nothing behind.
func (c *gpuCluster) finish(names ...string) {
	c.run(append([]string{"cancel"}, names...)...)
	for _, name := range names {
		c.await("the end of "+name, func() bool { return c.job(name).State == schema.JobCancelled })
	}
}

func TestGPUIsItsUUIDWhateverItsMinorNumber(t *testing.T) {
	c := newGPUCluster(t)
	check := func(name string, index int, id schema.DeviceID, path string) {
		t.Helper()
		c.submit(name, "--gpu-indexes", strconv.Itoa(index))
		c.wantRecord(name, string(id))
		device := c.devices()[index]
		if device.ID != id || device.Path != path || !slices.Equal(device.Jobs, []schema.JobID{c.job(name).ID}) {
			t.Errorf("GPU %d is %s at %s with the jobs %v, want %s at %s with %s", index, device.ID, device.Path, device.Jobs, id, path, name)
		}
		c.finish(name)
	}
	check("before", 0, "GPU-a", "/dev/nvidia2")
	c.steer(c.read("gpus") + "event gpu=2 xid=74\n")
	c.await("the fault", func() bool { return c.devices()[2].Excluded })
	c.wantExcluded("GPU-c")

	c.agent.kill()
	c.steer("driver version=550.54.15\ngpu uuid=GPU-c minor=2\ngpu uuid=GPU-a minor=0\ngpu uuid=GPU-b minor=1\n")
	c.restartAgent()
	c.await("the new order", func() bool { return len(c.devices()) == 3 })
	c.wantExcluded("GPU-c")
	check("after", 1, "GPU-a", "/dev/nvidia0")
}

func TestGPUFaultOutlivesTheAgentUntilItIsCleared(t *testing.T) {
	c := newGPUCluster(t)
	c.submit("first", "--gpu-indexes", "0")
	c.wantRecord("first", "GPU-a")
	c.set("GPU-b", "ecc=1")
	c.steer(c.read("gpus") + "event gpu=0 xid=94\nevent gpu=1\n")
	c.await("both faults", func() bool { devices := c.devices(); return len(devices[0].Xids) > 0 && devices[1].ECCErrors })
	c.wantExcluded("GPU-b")

	// The count starts anew, so only the agent's own record keeps the GPU out.
	c.agent.kill()
	c.set("GPU-b", "ecc=0 utilization=50")
	c.restartAgent()
	c.await("the new agent's report", func() bool { busy := c.devices()[1].Utilization; return busy != nil && *busy == 0.5 })
	c.wantExcluded("GPU-b")
	c.submit("second", "--gpu-indexes", "1")
	if job := c.job("second"); len(job.Tasks) > 0 {
		t.Errorf("a job was placed on the excluded GPU: %+v", job.Tasks)
	}

	c.run("node", "clear", "dgx", "GPU-b")
	c.wantRecord("second", "GPU-b")
	c.wantExcluded()
	c.wantRecord("first", "GPU-a")
	c.finish("first", "second")
}

func TestLostGPUTouchesOnlyItsOwnJob(t *testing.T) {
	c := newGPUCluster(t)
	c.submit("low", "--gpu-indexes", "0,1,2,3,4")
	c.submit("high", "--gpu-indexes", "6,7")
	c.submit("unlucky", "--gpu", "1")
	c.wantRecord("low", "GPU-a,GPU-b,GPU-c,GPU-d,GPU-e")
	c.wantRecord("high", "GPU-g,GPU-h")
	c.wantRecord("unlucky", "GPU-f")

	c.set("GPU-f", "error=15")
	c.wantRecord("unlucky", "GPU-f", "stopped")
	c.wantExcluded("GPU-f")
	if devices := c.devices(); len(devices) != 8 || !devices[5].Lost {
		t.Errorf("the devices are %+v, want eight with GPU 5 lost", devices)
	}
	for _, name := range []string{"low", "high"} {
		if task := c.job(name).Tasks[0]; task.State != schema.TaskRunning && task.State != schema.TaskStarting || strings.Count(c.read(name), "\n") != 1 {
			t.Errorf("%s is %s, and recorded %q", name, task.State, c.read(name))
		}
	}

	c.finish("high")
	c.await("the job to start anew", func() bool { return len(strings.Fields(c.read("unlucky"))) == 3 })
	if id := strings.Fields(c.read("unlucky"))[2]; id != "GPU-g" && id != "GPU-h" {
		t.Errorf("the job moved to %s", id)
	}
	c.finish("low", "unlucky")
}

func TestGPUWithOwnerlessMemoryIsExcludedUntilThatIsFreed(t *testing.T) {
	c := newGPUCluster(t)
	c.wantExcluded() // The driver reserves more of each GPU than the policy allows a stranger.
	c.set("GPU-d", "used=5120")
	c.await("the exclusion", func() bool { return c.devices()[3].Excluded })
	c.wantExcluded("GPU-d")
	if reason := c.devices()[3].Reason; !strings.Contains(reason, "5GiB") {
		t.Errorf("the reason is %q", reason)
	}
	c.submit("patient", "--gpu-indexes", "3")
	if job := c.job("patient"); len(job.Tasks) > 0 {
		t.Errorf("a job was placed on the excluded GPU: %+v", job.Tasks)
	}

	c.set("GPU-d", "used=0")
	c.wantRecord("patient", "GPU-d")
	c.wantExcluded()
	c.finish("patient")
}

func TestMIGInstanceIsNamedToItsTaskAndExcludedWithItsParent(t *testing.T) {
	c := newGPUCluster(t)
	c.agent.kill()
	c.steer("driver version=550.54.15\ngpu uuid=GPU-a minor=0 ecc=0 mig=1\nmig gpu=0 slot=0 gi=9 ci=0 uuid=MIG-a name=A100_MIG_1g.10gb\n")
	c.write("main.hcl", `device_type "nvidia.com/mig-1g.10gb" {}`)
	c.run("apply", "--auto-approve")
	c.restartAgent()
	c.await("the instance", func() bool { return len(c.devices()) == 1 })
	c.submit("small", "--device", "nvidia.com/mig-1g.10gb=1")
	c.wantRecord("small", "MIG-a")
	c.finish("small")
	if got := c.run("run", "--device", "nvidia.com/mig-1g.10gb=1", "--", "printenv", "CUDA_VISIBLE_DEVICES"); got != "MIG-a\n" {
		t.Errorf("CUDA is given %q", got)
	}

	c.steer(c.read("gpus") + "event gpu=0 xid=62\n")
	c.await("the fault", func() bool { return c.devices()[0].Excluded })
	c.wantExcluded("MIG-a")
}

// startA100s starts agents that each have two A100s of the stand-in library.
func (c *cluster) startA100s(names ...string) {
	if output, err := exec.Command("gcc", "-shared", "-fPIC", "-o", c.path("libnvidia-ml.so.1"), standIn+"nvml.c").CombinedOutput(); err != nil {
		c.t.Fatalf("building the stand-in: %v\n%s", err, output)
	}
	for _, name := range names {
		state := "driver version=550.54.15\n"
		for index := range 2 {
			state += fmt.Sprintf("gpu uuid=GPU-%s%d minor=%[2]d bus=%d name=NVIDIA_A100-SXM4-80GB total=81920\n", name, index, index+1)
		}
		c.write(name+".gpus", state)
		agent := c.agentCommand(name, "--advertise", "127.0.0.1")
		agent.Env = append(agent.Env, "LD_LIBRARY_PATH="+c.folder, "NVML_STANDIN="+c.path(name+".gpus"))
		c.launch(agent)
	}
	c.await("the nodes", func() bool { return len(query[[]api.Node](c, "nodes")) == len(names) })
}
