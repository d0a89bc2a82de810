//go:build linux

// Package cdi adds devices to a container, as the specs of the Container Device Interface describe them.
package cdi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
)

// DefaultDirs are where vendors' tools write specs. Those of a later one win.
var DefaultDirs = []string{"/etc/cdi", "/var/run/cdi"}

// Registry finds devices in specs. It reads them anew for each container, since they change with a driver.
type Registry struct {
	Dirs []string
	// OwnSpec is the file in which it keeps NVIDIA's spec, if it has to have one made.
	OwnSpec string
	// generating is held while that is done.
	generating sync.Mutex
}

// Add gives a container some devices, with their libraries, variables and hooks.
func (r *Registry) Add(ctx context.Context, spec *container.Spec, names []providers.CDIName) error {
	if len(names) == 0 {
		return nil
	}
	var files []string
	for _, dir := range r.Dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if extension := filepath.Ext(entry.Name()); extension == ".json" || extension == ".yaml" {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	edits, err := findAll(files, names)
	if err != nil && slices.ContainsFunc(names, isNVIDIAs) {
		edits, err = r.findWithOwnSpec(ctx, files, names)
	}
	if err != nil {
		return err
	}
	for _, each := range edits {
		if err := apply(spec, each); err != nil {
			return err
		}
	}
	return nil
}

// findAll returns the edits for some devices, each after those that its spec has for all of its devices.
func findAll(files []string, names []providers.CDIName) (edits []*specs.ContainerEdits, _ error) {
	var all []*specs.Spec
	var unreadable error
	for _, file := range slices.Backward(files) {
		spec := new(specs.Spec)
		content, err := os.ReadFile(file)
		if err = cmp.Or(err, yaml.Unmarshal(content, spec)); err != nil {
			unreadable = fmt.Errorf("%s cannot be read: %.200w", file, err)
			continue
		}
		all = append(all, spec)
	}
	for _, name := range names {
		common, own := find(all, name)
		if own == nil {
			return nil, errors.Join(fmt.Errorf("no CDI spec has the device %s", name), unreadable)
		}
		for _, each := range []*specs.ContainerEdits{common, own} {
			if !slices.Contains(edits, each) {
				edits = append(edits, each)
			}
		}
	}
	return edits, checkFresh(edits)
}

func find(all []*specs.Spec, name providers.CDIName) (common, own *specs.ContainerEdits) {
	for _, spec := range all {
		for index, device := range spec.Devices {
			if spec.Kind+"="+device.Name == string(name) {
				return &spec.ContainerEdits, &spec.Devices[index].ContainerEdits
			}
		}
	}
	return nil, nil
}

// checkFresh finds a spec that has outlived its driver, whose files have the version in their names.
func checkFresh(edits []*specs.ContainerEdits) error {
	for _, each := range edits {
		for _, mount := range mountsOf(each) {
			if _, err := os.Stat(mount.Source); err != nil {
				return fmt.Errorf("a CDI spec names %s, which is missing: have the vendor's tool write the spec again", mount.Source)
			}
		}
	}
	return nil
}

// mountsOf has device files mounted too, so that they keep the host's owners and permissions.
func mountsOf(edits *specs.ContainerEdits) (mounts []container.Mount) {
	for _, node := range edits.DeviceNodes {
		if node != nil {
			mounts = append(mounts, container.Mount{Source: cmp.Or(node.HostPath, node.Path), Target: path.Join("/", node.Path)})
		}
	}
	for _, mount := range edits.Mounts {
		if mount != nil && isBind(mount) {
			mounts = append(mounts, container.Mount{Source: mount.HostPath, Target: path.Join("/", mount.ContainerPath), ReadOnly: slices.Contains(mount.Options, "ro")})
		}
	}
	return mounts
}

func isBind(mount *specs.Mount) bool {
	return slices.Contains([]string{"", "bind", "rbind", "none"}, mount.Type)
}

// earlyHooks are those that run before the container has its root, where the host's programs can.
var earlyHooks = []string{"prestart", "createRuntime", "createContainer"}

func apply(spec *container.Spec, edits *specs.ContainerEdits) error {
	isOtherMount := func(mount *specs.Mount) bool { return mount != nil && !isBind(mount) }
	if len(edits.NetDevices) > 0 || edits.IntelRdt != nil || slices.ContainsFunc(edits.Mounts, isOtherMount) {
		return errors.New("a CDI spec asks for a network device, Intel RDT or a file system of its own, which a task's container cannot have")
	}
	spec.NodeMounts = append(spec.NodeMounts, mountsOf(edits)...)
	for _, variable := range edits.Env {
		name, value, _ := strings.Cut(variable, "=")
		spec.Env[name] = value
	}
	for _, group := range edits.AdditionalGIDs {
		if group != 0 {
			spec.Groups = append(spec.Groups, int(group))
		}
	}
	for _, hook := range edits.Hooks {
		if hook == nil || !slices.Contains(earlyHooks, hook.HookName) {
			return fmt.Errorf("a CDI spec has a hook that is none of %s, and only those are run", strings.Join(earlyHooks, ", "))
		}
		spec.Hooks = append(spec.Hooks, container.Hook{Path: hook.Path, Args: hook.Args, Env: hook.Env})
	}
	return nil
}
