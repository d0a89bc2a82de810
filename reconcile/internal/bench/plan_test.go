//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// forgetPeak brings a process's peak of resident memory down to what it holds now.
func forgetPeak(b *testing.B, pid int) {
	check(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0))
}

// commandCost gives the wall time and the peak resident memory of a command that must print want.
func commandCost(b *testing.B, command *exec.Cmd, want string) cost {
	// A child's peak starts at its parent's.
	debug.FreeOSMemory()
	forgetPeak(b, os.Getpid())
	start := time.Now()
	printed := must(output(command))(b)
	elapsed := time.Since(start)
	if !bytes.Contains(printed, []byte(want)) {
		b.Fatalf("%s did not print %q:\n%.2000s", command, want, printed)
	}
	return cost{time: elapsed, bytes: uint64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10}
}

// plannedFolder is a configuration with a data directory of its own.
type plannedFolder struct {
	b    *testing.B
	path string
	jobs int
}

func (f plannedFolder) command(arguments ...string) *exec.Cmd {
	command := exec.Command(clusterctl(f.b), arguments...)
	command.Dir, command.Env = f.path, []string{"HOME=" + f.path}
	return command
}

// serve runs a server that simulates the folder's nodes, for as long as use takes.
func (f plannedFolder) serve(use func(pid int)) {
	server := f.command("server", "--listen", "127.0.0.1:0", "--simulated-nodes", "fleet.csv")
	log := must(server.StderrPipe())(f.b)
	check(f.b, server.Start())
	defer func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	}()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			use(server.Process.Pid)
			return
		}
	}
	f.b.Fatal("the server ended before it was ready")
}

// apply returns once every job runs.
func (f plannedFolder) apply() {
	must(output(f.command("apply", "--auto-approve")))(f.b)
	running := fmt.Appendf(nil, " %d running", f.jobs)
	for deadline := time.Now().Add(2 * time.Minute); f.jobs > 0 && !bytes.Contains(must(output(f.command("status")))(f.b), running); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.b.Fatalf("the status never showed%s", running)
		}
	}
}

const noChanges = "No changes"

func (f plannedFolder) plan(want string) func() cost {
	return func() cost { return commandCost(f.b, f.command("plan"), want) }
}

// planOn adds to a plan's memory what its server grows by. That is the most that any one plan so far
// has added, since a server reuses what an earlier one has freed.
func (f plannedFolder) planOn(pid int, want string) func() cost {
	status := func() procfs.ProcStatus { return must(must(procfs.NewProc(pid))(f.b).NewStatus())(f.b) }
	var growth uint64
	return func() cost {
		forgetPeak(f.b, pid)
		before := status().VmRSS
		took := f.plan(want)()
		growth = max(growth, max(status().VmHWM, before)-before)
		return cost{time: took.time, bytes: took.bytes + growth}
	}
}

// BenchmarkEmptyPlan times the whole command after an apply. Its memory includes the server's growth.
// Small blocks are queues of one argument. The mix is 100 pools, 100 placements, 800 queues, 3,000 nodes and 6,000 running jobs.
// The module has a placement, 3 queues and 6 running jobs. OpenTofu plans once, on terraform_data blocks with the same arguments.
func BenchmarkEmptyPlan(b *testing.B) {
	const count = 10_000
	for _, shape := range []struct {
		name   string
		blocks team
	}{{"small", smallBlocks}, {"mixed", mixedBlocks}} {
		b.Run(shape.name, func(b *testing.B) {
			benchmarkEmptyPlan(b, shape.blocks.write(b, count, repeatedBlock.writtenOut), func(peer tofu) { peer.applyBlocks(shape.blocks, count/teamBlocks) })
		})
	}
	b.Run("modules", func(b *testing.B) {
		benchmarkEmptyPlan(b, moduleBlocks.writeAsModule(b), func(peer tofu) { peer.applyModules(moduleBlocks) })
	})
}

func benchmarkEmptyPlan(b *testing.B, folder plannedFolder, applySame func(tofu)) {
	ours := map[string]cost{}
	folder.serve(func(int) { folder.apply() })
	// A new server does not hold the memory that the apply has freed.
	folder.serve(func(pid int) { ours["server"] = medians(folder.planOn(pid, noChanges))[0] })
	ours["no-server"] = medians(folder.plan(noChanges))[0]
	figures := map[string]float64{}
	for name, took := range ours {
		figures["ms-"+name], figures["MiB-"+name] = took.time.Seconds()*1000, float64(took.bytes)/(1<<20)
	}
	if program, err := exec.LookPath("tofu"); err != nil {
		b.Log("for the peer, put tofu on PATH: micromamba create -p DIR -c conda-forge opentofu")
	} else {
		peer := tofu{b, program, b.TempDir()}.emptyPlan(applySame)
		figures["ms-tofu"], figures["MiB-tofu"] = peer.time.Seconds()*1000, float64(peer.bytes)/(1<<20)
		for name, took := range ours {
			figures["times-faster-"+name] = float64(peer.time) / float64(took.time)
			figures["of-its-memory-"+name] = float64(took.bytes) / float64(peer.bytes)
		}
	}
	report(b, figures)
}

// BenchmarkPlanGrowth plans on running servers, before the first apply and after it.
func BenchmarkPlanGrowth(b *testing.B) {
	const few, many = 2000, 20_000
	for _, form := range []struct {
		name  string
		spell func(repeatedBlock) string
	}{{"written", repeatedBlock.writtenOut}, {"for_each", repeatedBlock.withForEach}} {
		for _, kind := range []string{"create", "empty"} {
			b.Run(form.name+"/"+kind, func(b *testing.B) {
				withPlan := func(objects int, use func(plan func() cost)) {
					folder, want := mixedBlocks.write(b, objects, form.spell), fmt.Sprintf("Plan: %d to add", objects)
					folder.serve(func(pid int) {
						if kind == "empty" {
							folder.apply()
							want = noChanges
						}
						use(folder.planOn(pid, want))
					})
				}
				withPlan(few, func(once func() cost) {
					withPlan(many, func(tenfold func() cost) { reportGrowth(b, once, tenfold) })
				})
			})
		}
	}
}
