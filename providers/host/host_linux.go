package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

func (provider) Discover(context.Context) (providers.Facts, error) {
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return providers.Facts{}, fmt.Errorf("reading the size of the memory: %w", err)
	}
	var names unix.Utsname
	if err := unix.Uname(&names); err != nil {
		return providers.Facts{}, fmt.Errorf("reading the kernel's version: %w", err)
	}
	return providers.Facts{
		Resources: schema.Amount{
			// NumCPU counts the affinity mask, which tasks inherit.
			schema.CPU:    schema.Quantity(runtime.NumCPU()) * schema.Whole,
			schema.Memory: schema.Quantity(system.Totalram) * schema.Quantity(system.Unit),
		},
		Attributes: schema.Attributes{
			schema.OSAttribute:       runtime.GOOS,
			schema.ArchAttribute:     runtime.GOARCH,
			schema.KernelAttribute:   unix.ByteSliceToString(names.Release[:]),
			schema.CPUModelAttribute: cpuModel(),
		},
	}, nil
}

// cpuModel is read once, since /proc/cpuinfo is slow on a large machine. Many ARM kernels name no model.
var cpuModel = sync.OnceValue(func() string {
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			return cpus[0].ModelName
		}
	}
	return "unknown"
})

// BusyPorts returns the ports of listening TCP sockets and of bound UDP sockets.
func (provider) BusyPorts(context.Context) (schema.PortSet, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	tcp4, tcp4Err := proc.NetTCP()  //nolint:staticcheck // Its successor needs the kernel module tcp_diag, which not every host has.
	tcp6, tcp6Err := proc.NetTCP6() //nolint:staticcheck // Likewise.
	udp4, udp4Err := proc.NetUDP()
	udp6, udp6Err := proc.NetUDP6()
	if err := errors.Join(tcp4Err, udp4Err, unlessAbsent(tcp6Err), unlessAbsent(udp6Err)); err != nil {
		return nil, fmt.Errorf("listing sockets: %w", err)
	}
	var spans []schema.PortSpan
	add := func(port uint64) {
		if port != 0 {
			spans = append(spans, schema.PortSpan{First: schema.Port(port), Last: schema.Port(port)})
		}
	}
	for _, socket := range append(tcp4, tcp6...) {
		if socket.St == unix.BPF_TCP_LISTEN {
			add(socket.LocalPort)
		}
	}
	for _, socket := range append(udp4, udp6...) {
		add(socket.LocalPort)
	}
	return schema.NewPortSet(spans...), nil
}

// unlessAbsent excuses a kernel without IPv6.
func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
