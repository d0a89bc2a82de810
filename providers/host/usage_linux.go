package host

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/schema"
)

// firstSample is how long the first call of Usage watches the CPUs: several of the kernel's ticks.
const firstSample = 50 * time.Millisecond

// meter remembers the CPUs' times at the last call.
type meter struct {
	mutex sync.Mutex
	last  map[int64]procfs.CPUStat
}

// Usage counts the CPUs of the affinity mask, whoever uses them, and the memory that is not available.
func (m *meter) Usage(context.Context) (schema.Amount, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	cores, err := m.busyCores(proc)
	if err != nil {
		return nil, fmt.Errorf("measuring the use of the CPUs: %w", err)
	}
	memory, err := proc.Meminfo()
	if err == nil && (memory.MemTotalBytes == nil || memory.MemAvailableBytes == nil) {
		err = errors.New("the kernel does not say how much is available")
	}
	if err != nil {
		return nil, fmt.Errorf("measuring the use of memory: %w", err)
	}
	return schema.Amount{
		schema.CPU:    schema.Quantity(cores * float64(schema.Whole)),
		schema.Memory: max(0, schema.Quantity(*memory.MemTotalBytes)-schema.Quantity(*memory.MemAvailableBytes)),
	}, nil
}

func (m *meter) busyCores(proc procfs.FS) (cores float64, _ error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.last == nil {
		first, err := proc.Stat()
		if err != nil {
			return 0, err
		}
		m.last = first.CPU
		time.Sleep(firstSample)
	}
	now, err := proc.Stat()
	if err != nil {
		return 0, err
	}
	var allowed unix.CPUSet
	isMasked := unix.SchedGetaffinity(0, &allowed) == nil
	for number, after := range now.CPU {
		before := m.last[number]
		busy, idle := busyTime(after)-busyTime(before), idleTime(after)-idleTime(before)
		if busy > 0 && (!isMasked || allowed.IsSet(int(number))) {
			cores += busy / (busy + max(0, idle))
		}
	}
	m.last = now.CPU
	return cores, nil
}

func busyTime(cpu procfs.CPUStat) float64 {
	return cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ
}

func idleTime(cpu procfs.CPUStat) float64 { return cpu.Idle + cpu.Iowait + cpu.Steal }
