//go:build linux

package container

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"syscall"
)

// Hook is a program that a device's vendor wants run on each container, as the OCI runtime specification describes.
type Hook struct {
	Path      string
	Args, Env []string
}

const ociVersion = "1.1.0"

// ociState is what a hook reads from its input. It finds the root through the ociConfig in the Bundle.
type ociState struct {
	Version string `json:"ociVersion"`
	ID      string `json:"id"`
	Status  string `json:"status"`
	PID     int    `json:"pid"`
	Bundle  string `json:"bundle"`
}

type ociConfig struct {
	Version string `json:"ociVersion"`
	Root    struct {
		Path string `json:"path"`
	} `json:"root"`
}

// mountsForHooks returns the one part of /proc that hooks see in the root, since NVIDIA's fail without its
// nvidia/params. The rest has links that lead out of the image. The whole /proc later covers it.
func (s *Spec) mountsForHooks() []Mount {
	const drivers = "/proc/driver"
	if _, err := os.Stat(drivers); err != nil || len(s.Hooks) == 0 {
		return nil
	}
	return []Mount{{Source: drivers, Target: drivers, ReadOnly: true}}
}

func (b *builder) runHooks() error {
	if len(b.Hooks) == 0 {
		return nil
	}
	config := ociConfig{Version: ociVersion}
	config.Root.Path = path.Join(b.Scratch, rootFolder)
	encodedConfig, _ := json.Marshal(config) // Text and numbers cannot fail.
	state, _ := json.Marshal(ociState{ociVersion, path.Base(b.Scratch), "creating", os.Getpid(), b.Scratch})
	if err := errors.Join(os.WriteFile("config.json", encodedConfig, 0o600), os.WriteFile("state.json", state, 0o600)); err != nil {
		return nodeFault("describing the container to its hooks", err)
	}
	syscall.Umask(0o022)
	defer syscall.Umask(0)
	for _, hook := range b.Hooks {
		if err := hook.run(); err != nil {
			return nodeFault("running the CDI hook "+hook.Path, err)
		}
	}
	return nil
}

// run gives the hook none of the job's variables, since it runs as root.
func (h Hook) run() error {
	input, inputErr := os.Open("state.json")
	output, outputErr := os.Create("hook.log")
	defer func() { _, _ = input.Close(), output.Close() }()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	if len(h.Args) == 0 {
		h.Args = []string{h.Path}
	}
	environment := append([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, h.Env...)
	process, err := os.StartProcess(h.Path, h.Args, &os.ProcAttr{Env: environment, Files: []*os.File{input, output, output}})
	if err != nil {
		return err
	}
	end, err := process.Wait()
	if err != nil || end.Success() {
		return err
	}
	said, _ := os.ReadFile(output.Name())
	return fmt.Errorf("%s: %.300s", end, bytes.TrimSpace(said))
}
