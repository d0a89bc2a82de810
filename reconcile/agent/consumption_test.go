//go:build linux

package agent_test

import (
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func TestAnExitSaysWhatWasUsed(t *testing.T) {
	n := newNode(t)
	hungry, absent := n.script(1, "dd if=/dev/zero of=/dev/null bs=100M count=2"), n.script(2, "")
	absent.Command = []string{"no-such-program"}
	n.assign(hungry, absent)
	n.run()
	used := n.expectExit(hungry.ID, schema.ExitOwn, 0).Used
	if used.PeakMemory == nil || used.CPUSeconds == nil || used.GPUUtilization != nil || used.PeakGPUMemory != nil {
		t.Fatalf("it used %+v", used)
	}
	if *used.PeakMemory < 100<<20 || *used.PeakMemory > 150<<20 || *used.CPUSeconds <= 0 {
		t.Errorf("it used %d bytes and %g seconds", *used.PeakMemory, *used.CPUSeconds)
	}
	if used := n.expectExit(absent.ID, schema.ExitOwn, 127).Used; used != (schema.Consumption{}) {
		t.Errorf("a command that never ran used %+v", used)
	}
}
