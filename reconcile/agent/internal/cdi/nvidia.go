//go:build linux

package cdi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/clusterctl/clusterctl/providers"
)

const generateTimeout = time.Minute

func isNVIDIAs(name providers.CDIName) bool {
	return strings.HasPrefix(string(name), providers.NVIDIAKind+"=")
}

// findWithOwnSpec has NVIDIA's toolkit describe the GPUs, where no one has done that since the driver was installed.
func (r *Registry) findWithOwnSpec(ctx context.Context, files []string, names []providers.CDIName) ([]*specs.ContainerEdits, error) {
	r.generating.Lock()
	defer r.generating.Unlock()
	files = append(slices.Clip(files), r.OwnSpec)
	if edits, err := findAll(files, names); err == nil {
		return edits, nil
	}
	ctx, cancel := context.WithTimeout(ctx, generateTimeout)
	defer cancel()
	// On the host, CUDA makes /dev/nvidia-uvm when it first needs it. In a container it cannot.
	_ = exec.CommandContext(ctx, "nvidia-modprobe", "--unified-memory", "--create-nvidia-device-file=0").Run()
	output, err := exec.CommandContext(ctx, "nvidia-ctk", "cdi", "generate", "--device-name-strategy=uuid", "--output="+r.OwnSpec).CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("a container with GPUs needs NVIDIA's container toolkit on the node, and nvidia-ctk is not in its agent's PATH")
	}
	if err != nil {
		output = bytes.TrimSpace(output)
		return nil, fmt.Errorf("nvidia-ctk cannot describe the GPUs: %w: %.300s", err, output[bytes.LastIndexByte(output, '\n')+1:])
	}
	return findAll(files, names)
}
