package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/status"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/schema"
)

func (p *provider) Prepare(ctx context.Context, task providers.Task) (providers.Preparation, error) {
	wanted := map[schema.Resource][]string{}
	for _, device := range task.Devices {
		wanted[device.Type] = append(wanted[device.Type], string(device.ID))
	}
	preparation := providers.Preparation{Env: schema.Environment{}}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		answer, err := p.allocate(ctx, name, wanted[name])
		if err == nil {
			err = apply(name, answer, &preparation)
		}
		if err != nil {
			return providers.Preparation{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	return preparation, nil
}

// Release does nothing, since the API has no such call.
func (*provider) Release(context.Context, providers.Task) error { return nil }

// allocate readies devices of one resource for a task, and learns their files.
func (p *provider) allocate(ctx context.Context, name schema.Resource, ids []string) (*v1beta1.ContainerAllocateResponse, error) {
	p.mutex.Lock()
	target := p.resources[name]
	if target == nil {
		target = &resource{}
	}
	source, outage := target.plugin, target.outage()
	preStart := source != nil && source.preStart
	unknown := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, known := target.Files[schema.DeviceID(id)]; return known })
	p.mutex.Unlock()
	if outage != "" {
		return nil, errors.New(outage)
	}
	// An answer for several devices does not say which file is whose, so each new one is first
	// asked for alone. A plugin may refuse that, and the device's files then stay unknown.
	if len(ids) > 1 {
		for _, id := range unknown {
			_, _ = p.callAllocate(ctx, target, source, []string{id})
		}
	}
	answer, err := p.callAllocate(ctx, target, source, ids)
	if err != nil {
		return nil, err
	}
	if preStart {
		if _, err := source.client.PreStartContainer(ctx, &v1beta1.PreStartContainerRequest{DevicesIds: ids}); err != nil {
			return nil, fmt.Errorf("its plugin's PreStartContainer failed: %s", claim.Text(status.Convert(err).Message()))
		}
	}
	return answer, nil
}

// callAllocate checks the files in the answer, and remembers them if they are one device's.
func (p *provider) callAllocate(ctx context.Context, target *resource, source *plugin, ids []string) (*v1beta1.ContainerAllocateResponse, error) {
	response, err := source.client.Allocate(ctx, &v1beta1.AllocateRequest{ContainerRequests: []*v1beta1.ContainerAllocateRequest{{DevicesIds: ids}}})
	if err != nil {
		return nil, fmt.Errorf("its plugin's Allocate failed: %s", claim.Text(status.Convert(err).Message()))
	}
	if count := len(response.GetContainerResponses()); count != 1 {
		return nil, fmt.Errorf("its plugin gave %d answers to one request", count)
	}
	answer := response.GetContainerResponses()[0]
	var files []string
	for _, file := range answer.GetDevices() {
		if _, _, err := claim.DeviceFile(file.GetHostPath()); err != nil {
			return nil, fmt.Errorf("in its plugin's answer, %w", err)
		}
		files = append(files, file.GetHostPath())
	}
	if len(ids) == 1 {
		p.update(func() {
			if target.Files == nil {
				target.Files = map[schema.DeviceID][]string{}
			}
			target.Files[schema.DeviceID(ids[0])] = files
		})
	}
	return answer, nil
}

// apply adds to a preparation what a task can have of an answer, and notes on the rest.
func apply(name schema.Resource, answer *v1beta1.ContainerAllocateResponse, preparation *providers.Preparation) error {
	note := func(what string, items []string) {
		if len(items) > 0 {
			preparation.Notes = append(preparation.Notes, claim.Text(fmt.Sprintf("%s: %s: %s", name, what, strings.Join(items, ", "))))
		}
	}
	var barred, moved, limited, mounts, cdi []string
	for _, variable := range slices.Sorted(maps.Keys(answer.GetEnvs())) {
		value := answer.GetEnvs()[variable]
		if other, set := preparation.Env[variable]; set && other != value {
			return fmt.Errorf("its plugin and another set %s to different values", variable)
		}
		if claim.Variable(variable, value) == nil {
			preparation.Env[variable] = value
		} else {
			barred = append(barred, variable)
		}
	}
	for _, file := range answer.GetDevices() {
		path := file.GetHostPath()
		if slices.Contains(preparation.Files, path) {
			continue
		}
		preparation.Files = append(preparation.Files, path)
		if inside := file.GetContainerPath(); inside != "" && inside != path {
			moved = append(moved, path+" instead of "+inside)
			preparation.Mounts = append(preparation.Mounts, schema.Mount{Source: path, Target: inside})
		}
		if rights := file.GetPermissions(); strings.Contains(rights, "r") != strings.Contains(rights, "w") {
			limited = append(limited, fmt.Sprintf("%s (%s)", path, rights))
		}
	}
	for _, mount := range answer.GetMounts() {
		mounts = append(mounts, mount.GetHostPath()+" at "+mount.GetContainerPath())
		preparation.Mounts = append(preparation.Mounts, schema.Mount{Source: mount.GetHostPath(), Target: mount.GetContainerPath(), ReadOnly: mount.GetReadOnly()})
	}
	for _, device := range answer.GetCdiDevices() {
		cdi = append(cdi, device.GetName())
		preparation.CDIDevices = append(preparation.CDIDevices, providers.CDIName(device.GetName()))
	}
	note("variables that a plugin may not set are left out", barred)
	note("without an image, device files stay at the host's paths", moved)
	note("permissions are not narrowed", limited)
	note("without an image, mounts are not made", mounts)
	note("annotations are ignored", slices.Sorted(maps.Keys(answer.GetAnnotations())))
	note("without an image, CDI devices are not set up", cdi)
	return nil
}
