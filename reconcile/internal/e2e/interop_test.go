//go:build linux && cgo && interop

// These tests need python and torchrun on PATH. `make interop` installs them, and runs the tests.

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

// submitFromShell submits from a shell that has exported what keeps gloo on loopback.
func (c *cluster) submitFromShell(arguments ...string) {
	c.t.Helper()
	command := c.command(append([]string{"submit"}, arguments...)...)
	command.Env = append(command.Env, "GLOO_SOCKET_IFNAME=lo")
	if output, err := command.CombinedOutput(); err != nil {
		c.t.Fatalf("submit %s: %v\n%s", arguments, err, output)
	}
}

func (c *cluster) awaitSuccess(name string) {
	c.t.Helper()
	c.await("the end of "+name, func() bool { return c.job(name).State.Finished() })
	if state := c.job(name).State; state != schema.JobSucceeded {
		c.t.Fatalf("%s has %s:\n%s", name, state, c.run("logs", name))
	}
}

// wantWorld checks that a job's workers trained as one world, and returns each one's node and GPUs.
func (c *cluster) wantWorld(name string, size int) (places []string) {
	c.t.Helper()
	for rank := range size {
		record := c.read(fmt.Sprint(name, ".", rank))
		place, ok := strings.CutPrefix(record, fmt.Sprintf("%d %.2f ", size, float64(size-1)/2))
		if !ok {
			c.t.Errorf("rank %d of %s recorded %q, want a world of %d", rank, name, record, size)
		}
		places = append(places, strings.TrimSpace(place))
	}
	slices.Sort(places)
	return places
}

func TestInteropTorchrunTrainsOneWorld(t *testing.T) {
	readme := regexp.MustCompile("(?s)```hcl\n(queue .*?)(job .*?)```").FindStringSubmatch(readFile(t, "../../../README.md"))
	if readme == nil {
		t.Fatal("the README has no queue and job")
	}
	c := newCluster(t)
	c.write("train.py", readFile(t, "testdata/pytorch/world.py"))
	c.write("main.hcl", readme[1])
	c.startServer()
	c.run("apply", "--auto-approve")
	c.startA100s("a", "b")

	job := regexp.MustCompile(`resources *= {.*}`).ReplaceAllString(readme[2], `resources = { cpu = 0.5, memory = "2GiB", gpu = 2 }`)
	c.write("job.hcl", job)
	c.submitFromShell("job.hcl")
	c.awaitSuccess("pretrain")
	if places := c.wantWorld("pretrain", 4); !slices.Equal(places, []string{"a [0,1]", "a [0,1]", "b [0,1]", "b [0,1]"}) {
		t.Errorf("the workers were at %q", places)
	}

	c.write("job.hcl", regexp.MustCompile(`replicas *= 2`).ReplaceAllString(strings.Replace(job, `"pretrain"`, `"single"`, 1), "replicas = 1"))
	c.submitFromShell("job.hcl")
	c.awaitSuccess("single")
	c.wantWorld("single", 2)

	for _, row := range []struct {
		name, arguments string
		world           int
	}{
		{"cpu", "--replicas 2 -- torchrun", 2},
		{"fraction", "--replicas 2 --gpu 0.5 -- torchrun", 2},
		{"standalone", "--gpu 2 -- torchrun --standalone", 2},
		{"standalones", "--replicas 2 -- torchrun --standalone", 1},
		{"flags", "--replicas 2 --gpu 2 -- torchrun --nnodes=2 --nproc-per-node=1 --node-rank=$(NODE_RANK) --master-addr=$(MASTER_ADDR)", 2},
		{"c10d", "--replicas 2 -- torchrun --rdzv-backend=c10d --rdzv-endpoint=$(MASTER_ADDR):$(MASTER_PORT) --local-addr=127.0.0.1", 2},
		{"env", "--env PET_NPROC_PER_NODE=2 -- torchrun", 2},
	} {
		c.submitFromShell(strings.Fields("--queue nlp --cpu 0.1 --name " + row.name + " " + row.arguments + " train.py")...)
		c.awaitSuccess(row.name)
		c.wantWorld(row.name, row.world)
	}

	// Both agents are on this machine, so two jobs at once share its ports wherever they run.
	c.write("hold", "")
	for _, name := range []string{"first", "second"} {
		c.submitFromShell("--queue", "nlp", "--cpu", "0.1", "--name", name, "--", "torchrun", "train.py", "hold")
		c.await(name+" to train", func() bool { return c.read(name+".0") != "" || c.job(name).State.Finished() })
	}
	c.remove("hold")
	c.awaitSuccess("first")
	c.awaitSuccess("second")
}

// evict runs a command on borrowed room until it trains, has it evicted, and lets its next attempt end.
func evict(t *testing.T, command ...string) *cluster {
	c := newCluster(t)
	c.write("train.py", readFile(t, "testdata/pytorch/resume.py"))
	c.write("trap.sh", "#!/bin/bash\ntrap 'echo trapped >trap' TERM\npython train.py\n")
	c.must(os.Chmod(c.path("trap.sh"), 0o755))
	c.write("main.hcl", fmt.Sprintf(lendingCluster, "90s"))
	c.startServerWithAgent()
	c.run("apply", "--auto-approve")
	c.submitFromShell(append([]string{"--name", "victim", "--queue", "guest", "--cpu", "0.5"}, command...)...)
	c.awaitLog("training")
	c.run("run", "--queue", "owner", "--cpu", "1", "--", "true")
	c.awaitSuccess("victim")
	return c
}

func (c *cluster) wantResumed() {
	c.t.Helper()
	var saved, resumed int
	if _, err := fmt.Sscanf(c.read("log"), "training\nsaved at %d\nresumed at %d\n", &saved, &resumed); err != nil || saved != resumed {
		c.t.Errorf("it recorded %q, and printed:\n%s", c.read("log"), c.firstOutput())
	}
}

func (c *cluster) firstOutput() string {
	output, _ := c.command("logs", "victim", "--task", "0", "--attempt", "1").CombinedOutput()
	return string(output)
}

func TestInteropAnEvictedScriptSavesAndResumes(t *testing.T) {
	for name, command := range map[string][]string{
		"directly":       {"python", "train.py"},
		"served workers": {"python", "train.py", "--start-method=forkserver"},
		"under sh -c":    {"sh", "-c", "python train.py; exit $?"},
		"under a trap":   {"./trap.sh"},
		"piped into tee": {"sh", "-c", "python train.py | tee -a printed"},
	} {
		t.Run(name, func(t *testing.T) {
			c := evict(t, append([]string{"--"}, command...)...)
			c.wantResumed()
			if name == "under a trap" && c.read("trap") != "trapped\n" || name == "piped into tee" && c.read("printed") != "saving\n" {
				t.Errorf("the trap wrote %q, and tee %q", c.read("trap"), c.read("printed"))
			}
		})
	}
}

// These are the cases of the table in docs/pytorch.md.
func TestInteropAnEvictionUnderTorchrun(t *testing.T) {
	const bypass = "torchrun --signals-to-handle=SIGINT"
	for _, row := range []struct{ name, command, loss string }{
		{name: "no workers", command: "torchrun train.py --workers=0"},
		{name: "forked workers", command: "torchrun train.py", loss: "DataLoader worker"},
		{name: "forked workers that leave the group", command: "torchrun train.py --leave-group"},
		{name: "served workers that leave the group", command: "torchrun train.py --start-method=forkserver --leave-group"},
		{name: "a slow save", command: "torchrun train.py --workers=0 --save-seconds=35", loss: "forcefully exiting"},
		{name: "a slow save with workers and no handler", command: bypass + " train.py --save-seconds=35"},
	} {
		t.Run(row.name, func(t *testing.T) {
			c := evict(t, strings.Fields("--replicas 2 -- "+row.command)...)
			if row.loss == "" {
				c.wantResumed()
			} else if output := c.firstOutput(); c.read("log") != "training\nnothing was saved\n" || !strings.Contains(output, row.loss) {
				t.Errorf("it recorded %q, and printed:\n%s", c.read("log"), output)
			}
		})
	}
}
