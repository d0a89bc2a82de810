//go:build linux

package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cdi"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/image"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/inventory"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// containers is what a node needs to run images.
type containers struct {
	// cache is nil if the node cannot, and whyNot then says why.
	cache   *image.Cache
	whyNot  string
	devices *cdi.Registry
}

// openContainers fails only for options that are wrong. The caller closes the result.
func (a *agent) openContainers(open []schema.AttemptID) (containers, error) {
	options := a.Images
	if options.AuthFile != "" {
		if _, err := os.Stat(options.AuthFile); err != nil {
			return containers{}, fmt.Errorf("--registry-auth: %w", err)
		}
	}
	if slices.ContainsFunc(options.PlainHTTP, func(host string) bool { return host == "" || strings.Contains(host, "/") }) {
		return containers{}, errors.New("--plain-http-registry takes HOST or HOST:PORT, as an image's name begins")
	}
	dir := filepath.Join(a.directory.Path, "images")
	if options.Dir != "" {
		dir = filepath.Join(options.Dir, "clusterctl-images-"+string(a.Name))
	}
	if len(options.CDIDirs) == 0 {
		options.CDIDirs = cdi.DefaultDirs
	}
	cache, err := image.Open(image.Options{
		Dir: dir, Size: int64(options.CacheSize), AuthFile: options.AuthFile, PlainHTTP: options.PlainHTTP,
		Timeout: options.PullTimeout, BootID: role.BootID(), Changed: a.news.raise,
	}, open)
	if err != nil {
		a.Logger.Info("this node runs no images", "reason", err)
		return containers{whyNot: err.Error()}, nil
	}
	return containers{cache: cache, devices: &cdi.Registry{Dirs: options.CDIDirs, OwnSpec: filepath.Join(dir, "nvidia-cdi.json")}}, nil
}

func (c containers) run(ctx context.Context) {
	if c.cache != nil {
		c.cache.Run(ctx)
	}
}

func (c containers) close() {
	if c.cache != nil {
		_ = c.cache.Close()
	}
}

func (c containers) describe(node *schema.Node) {
	node.NoImages = c.whyNot
	if c.cache != nil {
		node.Images = c.cache.Keys()
	}
}

func (c containers) release(id schema.AttemptID) {
	if c.cache != nil {
		c.cache.Release(id)
	}
}

// fittingsFile is in the directory of an attempt that has any, since a later exec may ask for a container.
const fittingsFile = "fittings.json"

// fittings are what the node adds to every container of an attempt.
type fittings struct {
	// Files keep their paths. Those that are missing are left out, as a GPU's optional ones may be.
	Files      []string            `json:"files,omitempty"`
	Mounts     []schema.Mount      `json:"mounts,omitempty"`
	CDIDevices []providers.CDIName `json:"cdi_devices,omitempty"`
}

// sharedDevices belong to no task, and every container gets them where the node has them.
var sharedDevices = []string{"/dev/infiniband", "/dev/gdrdrv", "/dev/fuse"}

func (a *agent) fittingsOf(equipment inventory.Equipment) fittings {
	fitted := fittings{Files: equipment.Own, Mounts: equipment.Mounts, CDIDevices: equipment.CDIDevices}
	// CUDA numbers the GPUs that it can open, and the task's numbers were worked out for the host.
	if !a.cgroups.Confinement().Devices && len(equipment.Own) > 0 {
		fitted.Files = slices.Concat(equipment.Own, equipment.Denied)
	}
	return fitted
}

func (f fittings) save(dir string) error {
	if len(f.Files)+len(f.Mounts)+len(f.CDIDevices) == 0 {
		return nil
	}
	content, err := json.Marshal(f)
	return cmp.Or(err, os.WriteFile(filepath.Join(dir, fittingsFile), content, 0o600))
}

func readFittings(dir string) (fitted fittings, _ error) {
	content, err := os.ReadFile(filepath.Join(dir, fittingsFile))
	if errors.Is(err, os.ErrNotExist) {
		return fitted, nil
	}
	err = cmp.Or(err, json.Unmarshal(content, &fitted))
	return fitted, err
}

// specOf describes a container of an attempt whose directory has its fittings and its hosts.
func (c containers) specOf(ctx context.Context, id schema.AttemptID, dir string, pulled image.Image, mounts []schema.Mount) (*container.Spec, error) {
	fitted, err := readFittings(dir)
	if err != nil {
		return nil, err
	}
	spec := &container.Spec{
		Scratch: pulled.Scratch, Env: map[string]string{}, SharedMemory: c.cache.SharedMemoryOf(id),
		NodeMounts: convertMounts(fitted.Mounts), UserMounts: convertMounts(mounts),
	}
	for _, variable := range pulled.Env {
		if name, value, _ := strings.Cut(variable, "="); name != "" && !strings.ContainsRune(variable, 0) {
			spec.Env[name] = value
		}
	}
	for _, file := range slices.Concat(sharedDevices, fitted.Files) {
		if _, err := os.Stat(file); err == nil {
			spec.NodeMounts = append(spec.NodeMounts, container.Mount{Source: file, Target: file})
		}
	}
	for _, file := range hostsFilesIn(dir) {
		spec.NodeMounts = append(spec.NodeMounts, container.Mount{Source: file, Target: file, ReadOnly: true})
	}
	return spec, c.devices.Add(ctx, spec, fitted.CDIDevices)
}

func convertMounts(mounts []schema.Mount) (converted []container.Mount) {
	for _, mount := range mounts {
		converted = append(converted, container.Mount{Source: mount.Source, Target: mount.Path(), ReadOnly: mount.ReadOnly})
	}
	return converted
}

// containerFor returns the container of a task's own command, or nil if it has no image. It fills in the image's command.
func (a *agent) containerFor(ctx context.Context, attempt *attempt, assignment *protocol.Assignment) (*container.Spec, error) {
	if assignment.Image == "" {
		return nil, nil
	}
	pulled := attempt.pulling.image
	spec, err := a.containers.specOf(ctx, attempt.id, attempt.dir, pulled, assignment.Mounts)
	if err != nil {
		return nil, err
	}
	if len(assignment.Command) == 0 {
		assignment.Command = pulled.Command
		if pulled.Workdir != "" {
			spec.StartIn = filepath.Join("/", pulled.Workdir)
		}
	}
	// mpirun starts its ranks through this program.
	if program, err := os.Executable(); err == nil && assignment.Gang != nil && len(assignment.Gang.Nodes) > 0 {
		spec.NodeMounts = append(spec.NodeMounts, container.Mount{Source: program, Target: program, ReadOnly: true})
	}
	return spec, nil
}
