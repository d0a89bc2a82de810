//go:build linux && cgo

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestIdleGPUsAreFlaggedOrEvicted(t *testing.T) {
	c := newGPUCluster(t)
	configure := func(watchedAction string) {
		const queue = "queue %q {\n idle_gpu {\n after = \"10s\"\n action = %q\n }\n}\n"
		c.write("main.hcl", fmt.Sprintf(queue+queue, "watched", watchedAction, "strict", "evict"))
	}
	configure("flag")
	c.run("apply", "--auto-approve")
	c.set("GPU-c", "utilization=60")
	c.steer(regexp.MustCompile(`(uuid=GPU-d .*) utilization=0`).ReplaceAllString(c.read("gpus"), "$1"))
	for index, job := range [][2]string{{"flagged", "watched"}, {"evicted", "strict"}, {"busy", "strict"}, {"unmeasured", "strict"}} {
		c.submit(job[0], "--queue", job[1], "--gpu", "1", "--gpu-indexes", fmt.Sprint(index))
	}

	c.wantRecord("evicted", "GPU-b", "stopped")
	c.await("the pause", func() bool { return c.job("evicted").Reason == schema.ReasonPaused })
	c.await("the flag", func() bool { return c.job("flagged").Message != "" })
	for command, want := range map[string]string{
		"jobs":            "idle: its GPUs have been under 5% busy for 10s",
		"explain flagged": "idle: its GPUs have been under 5% busy for 10s",
		"explain evicted": "its GPUs were under 5% busy for 10s, which idle_gpu rules out in queue strict",
	} {
		if shown := c.run(strings.Fields(command)...); !strings.Contains(shown, want) {
			t.Errorf("%s lacks %q:\n%s", command, want, shown)
		}
	}

	configure("evict")
	plan := c.run("plan")
	for _, want := range []string{"evict  flagged", "cannot tell of every eviction or stop beyond the next 10s", "may evict and pause 1 running job: flagged"} {
		if !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %q:\n%s", want, plan)
		}
	}
	if output, err := c.command("apply", "--auto-approve").CombinedOutput(); err == nil {
		t.Errorf("an unattended apply evicts:\n%s", output)
	}

	c.set("GPU-a", "utilization=60")
	c.await("the end of the flag", func() bool { return c.job("flagged").Message == "" })
	for _, name := range []string{"flagged", "busy", "unmeasured"} {
		if job := c.job(name); job.State != schema.JobRunning || job.Paused || job.Message != "" {
			t.Errorf("%s is %s: %s", name, job.State, job.Message)
		}
	}
	c.finish("flagged", "evicted", "busy", "unmeasured")
}
