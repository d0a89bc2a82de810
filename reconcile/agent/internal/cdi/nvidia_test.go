//go:build linux

package cdi

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
)

// toolkit describes one GPU, with the driver's library that is beside it. It counts its runs.
const toolkit = `#!/bin/sh
cd "${0%/*}"
echo >>runs
set -- "${4#--output=}" "$PWD"/libcuda.so.*
echo '{"kind": "nvidia.com/gpu", "devices": [{"name": "GPU-a"}], "containerEdits": {"mounts": [{"hostPath": "'$2'", "containerPath": "/libcuda.so"}]}}' >"$1"
`

func TestNVIDIAsSpecIsMadeWhenItIsMissingOrStale(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	registry := &Registry{OwnSpec: filepath.Join(dir, "own.json")}
	add := func(name providers.CDIName) (*container.Spec, error) {
		spec := &container.Spec{Env: map[string]string{}}
		return spec, registry.Add(t.Context(), spec, []providers.CDIName{name})
	}
	if _, err := add("nvidia.com/gpu=GPU-a"); err == nil || !strings.Contains(err.Error(), "needs NVIDIA's container toolkit") {
		t.Errorf("with no toolkit: %v", err)
	}
	agenttest.Must(t, os.WriteFile(filepath.Join(dir, "nvidia-ctk"), []byte(toolkit), 0o755))
	for runs, version := range []string{"550", "560"} {
		library := filepath.Join(dir, "libcuda.so."+version)
		agenttest.Must(t, os.WriteFile(library, nil, 0o644))
		for range 2 {
			spec, err := add("nvidia.com/gpu=GPU-a")
			if err != nil || len(spec.NodeMounts) != 1 || spec.NodeMounts[0].Source != library {
				t.Fatalf("with driver %s: %+v, %v", version, spec, err)
			}
		}
		if counted, _ := os.ReadFile(filepath.Join(dir, "runs")); len(counted) != runs+1 {
			t.Errorf("the toolkit has run %d times, want %d", len(counted), runs+1)
		}
		agenttest.Must(t, os.Remove(library))
	}
	if _, err := add("example.com/card=0"); err == nil || !strings.Contains(err.Error(), "no CDI spec has the device example.com/card=0") {
		t.Errorf("for another vendor's device: %v", err)
	}
}
