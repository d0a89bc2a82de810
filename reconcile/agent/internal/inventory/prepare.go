package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// taskTimeout bounds one call of a provider's Prepare or Release.
	taskTimeout  = 30 * time.Second
	releaseTries = 3
	releasePause = time.Second
	// rereadWait is how long the end of an attempt waits for its devices to be read again.
	rereadWait  = 2 * time.Second
	maxEnvBytes = 64 << 10
)

// Equipment is what a task gets from the providers of its devices.
type Equipment struct {
	Env schema.Environment `json:"env,omitempty"`
	// Own are the device files that the task may open, and Denied those of every other managed device.
	Own    []string `json:"own,omitempty"`
	Denied []string `json:"denied,omitempty"`
	// Mounts and CDIDevices apply only to a task in a container.
	Mounts     []schema.Mount      `json:"mounts,omitempty"`
	CDIDevices []providers.CDIName `json:"cdi_devices,omitempty"`
}

// devicesOf returns an allocation's devices, of which only the types and ids are known.
func devicesOf(allocation schema.Allocation) (devices []schema.Device) {
	for _, gpu := range allocation.GPUs {
		devices = append(devices, schema.Device{Type: schema.GPU, ID: gpu.ID, Index: gpu.Index})
	}
	for _, kind := range slices.Sorted(maps.Keys(allocation.Devices)) {
		for _, id := range allocation.Devices[kind] {
			devices = append(devices, schema.Device{Type: kind, ID: id})
		}
	}
	return devices
}

// find returns the provider of a device's type, if there is one, and what it knows of the device.
func (i *Inventory) find(wanted schema.Device) (owner *member, device providers.Device, found bool) {
	if owner = i.owner(wanted.Type); owner != nil {
		for _, device := range owner.devices() {
			if device.Type == wanted.Type && device.ID == wanted.ID {
				return owner, device, true
			}
		}
	}
	return owner, providers.Device{Device: wanted}, false
}

// Hold notes that an attempt has its devices, until Release.
func (i *Inventory) Hold(id schema.AttemptID, allocation schema.Allocation) {
	if len(allocation.GPUs) == 0 {
		return
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.tenancy.holders[id] = allocation.GPUs
	i.publish()
}

// Prepare holds an attempt's devices and readies them. It waits for discovery to end, since a task
// with no device is denied every one. Release must follow, also after an error.
func (i *Inventory) Prepare(ctx context.Context, id schema.AttemptID, allocation schema.Allocation) (Equipment, error) {
	i.Hold(id, allocation)
	if err := i.AwaitNode(ctx); err != nil {
		return Equipment{}, err
	}
	equipment, shares, err := i.survey(allocation)
	if err != nil {
		return Equipment{}, err
	}
	for _, m := range i.members {
		if preparer, ok := m.provider.(providers.Preparer); ok && len(shares[m]) > 0 {
			if err := i.prepareWith(ctx, m, preparer, providers.Task{ID: id, Devices: shares[m]}, &equipment); err != nil {
				return Equipment{}, fmt.Errorf("the provider %s cannot prepare its devices: %s", m.name, shorten(err.Error()))
			}
		}
	}
	equipment.Own = slices.Compact(slices.Sorted(slices.Values(equipment.Own)))
	equipment.Denied = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(equipment.Denied))), func(file string) bool {
		_, isOwn := slices.BinarySearch(equipment.Own, file)
		return isOwn
	})
	return equipment, nil
}

// survey returns the files of an allocation's devices as Own and those of all as Denied, and
// each provider's share of the devices.
func (i *Inventory) survey(allocation schema.Allocation) (equipment Equipment, shares map[*member][]schema.Device, _ error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	shares = map[*member][]schema.Device{}
	for _, wanted := range devicesOf(allocation) {
		owner, device, found := i.find(wanted)
		if !found {
			return Equipment{}, nil, fmt.Errorf("the node no longer has the %s device %s", wanted.Type, wanted.ID)
		}
		if !device.Healthy {
			return Equipment{}, nil, fmt.Errorf("the %s device %s is not healthy: %s", device.Type, device.ID, shorten(device.Reason))
		}
		shares[owner], equipment.Own = append(shares[owner], device.Device), append(equipment.Own, filesOf(device)...)
	}
	for _, m := range i.members {
		for _, device := range i.managed(m) {
			equipment.Denied = append(equipment.Denied, filesOf(device)...)
		}
	}
	return equipment, shares, nil
}

func (i *Inventory) prepareWith(ctx context.Context, m *member, preparer providers.Preparer, task providers.Task, equipment *Equipment) error {
	preparation, err := guard(ctx, m.taskCalls, taskTimeout, func(ctx context.Context) (providers.Preparation, error) {
		return preparer.Prepare(ctx, task)
	})
	if err != nil {
		return err
	}
	if err := checkFiles(preparation.Files); err != nil {
		return err
	}
	equipment.Own = append(equipment.Own, preparation.Files...)
	equipment.Mounts = append(equipment.Mounts, preparation.Mounts...)
	equipment.CDIDevices = append(equipment.CDIDevices, preparation.CDIDevices...)
	dropped, err := equipment.addEnv(preparation.Env)
	if err != nil {
		return err
	}
	notes := slices.Clone(preparation.Notes)
	if len(dropped) > 0 {
		notes = append(notes, "a provider may not set "+strings.Join(dropped, ", ")+", which tasks do not get")
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if !slices.Equal(notes, m.taskNotes) {
		m.taskNotes = notes
		i.publish()
	}
	return nil
}

// addEnv adds a provider's variables, less those that it may not set.
func (e *Equipment) addEnv(env schema.Environment) (dropped []string, _ error) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		earlier, isSet := e.Env[name]
		switch size += len(name) + len(value); {
		case size > maxEnvBytes:
			return nil, fmt.Errorf("its variables take over %d bytes", maxEnvBytes)
		case name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0):
			return nil, fmt.Errorf("the variable %.80q has a name or a value that no environment can hold", name)
		case isReserved(name):
			dropped = append(dropped, name)
		case isSet && earlier != value:
			return nil, fmt.Errorf("another provider gives %.80q another value", name)
		case e.Env == nil:
			e.Env = schema.Environment{name: value}
		default:
			e.Env[name] = value
		}
	}
	return dropped, nil
}

// isReserved reports whether a variable is the cluster's, or decides which code a program loads.
func isReserved(name string) bool {
	return strings.HasPrefix(name, "CLUSTERCTL_") || strings.HasPrefix(name, "LD_") || name == "GLIBC_TUNABLES" || name == "GCONV_PATH"
}

// Release gives an attempt's devices back, once its processes are gone. It then has them read again,
// so that a fault or memory that the attempt left behind is reported along with its end.
func (i *Inventory) Release(ctx context.Context, id schema.AttemptID, allocation schema.Allocation) {
	devices := devicesOf(allocation)
	if len(devices) == 0 {
		return
	}
	shares := i.sharesToRelease(ctx, devices)
	var group sync.WaitGroup
	for m, share := range shares {
		if preparer, ok := m.provider.(providers.Preparer); ok {
			group.Go(func() { i.releaseWith(ctx, m, preparer, providers.Task{ID: id, Devices: share}) })
		}
	}
	group.Wait()
	ctx, cancel := context.WithTimeout(ctx, rereadWait)
	defer cancel()
	i.mutex.Lock()
	i.tenancy.release(id, allocation.GPUs)
	for m := range shares {
		if m.facts.failure == "" {
			group.Go(func() { m.facts.refresh(ctx) })
		}
	}
	i.mutex.Unlock()
	group.Wait()
}

// sharesToRelease waits for a provider's first answer only while that may have something to release.
func (i *Inventory) sharesToRelease(ctx context.Context, devices []schema.Device) map[*member][]schema.Device {
	var shares map[*member][]schema.Device
	_ = i.await(ctx, func() bool { // If the agent stops, its next run releases them.
		shares = map[*member][]schema.Device{}
		areKnown := true
		for _, wanted := range devices {
			if owner, device, _ := i.find(wanted); owner != nil {
				shares[owner] = append(shares[owner], device.Device)
			} else {
				areKnown = false
			}
		}
		return areKnown || !slices.ContainsFunc(i.members, func(m *member) bool {
			_, prepares := m.provider.(providers.Preparer)
			return prepares && !m.facts.heard
		})
	})
	return shares
}

// releaseWith tries a few times, during which the devices stay the task's.
func (i *Inventory) releaseWith(ctx context.Context, m *member, preparer providers.Preparer, task providers.Task) {
	for try := 1; ; try++ {
		_, err := guard(ctx, m.taskCalls, taskTimeout, func(ctx context.Context) (struct{}, error) { return struct{}{}, preparer.Release(ctx, task) })
		if err == nil || ctx.Err() != nil {
			return
		}
		if try == releaseTries {
			i.options.Logger.Warn("a provider cannot release a task's devices", "provider", m.name, "attempt", task.ID.String(), "error", shorten(err.Error()))
			return
		}
		select {
		case <-time.After(releasePause):
		case <-ctx.Done():
			return
		}
	}
}
