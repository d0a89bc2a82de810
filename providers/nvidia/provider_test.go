//go:build linux && cgo

package nvidia

import (
	"context"
	"debug/elf"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/providers/nvidia/internal/reader"
	"github.com/clusterctl/clusterctl/schema"
)

const oneGPU = driver + "gpu uuid=GPU-a minor=0 ecc=0\n"

// collectXids discovers at each announced change, until that many Xids have come.
func (m *machine) collectXids(count int) map[schema.DeviceID][]int {
	m.t.Helper()
	xids := make(map[schema.DeviceID][]int)
	for count > 0 {
		m.awaitChange()
		for _, device := range m.discover().Devices {
			for _, xid := range device.Reading.NewXids {
				xids[device.ID] = append(xids[device.ID], xid)
				slices.Sort(xids[device.ID])
				count--
			}
		}
	}
	return xids
}

func TestEventsAreAnnouncedAndReportedOnce(t *testing.T) {
	for _, variant := range []string{modern, old} {
		t.Run(variant, func(t *testing.T) {
			m := newMachine(t, variant, dgx1(t))
			stop := m.watch()
			m.discover()

			m.set("gpu uuid=GPU-b", "ecc=1")
			m.steer(m.state + "event gpu=1\n")
			m.awaitChange()
			equal(t, "ECC errors", m.discover().Devices[1].Reading.UncorrectedErrors, new(uint64(1)))

			m.set("gpu uuid=GPU-f", "error=15")
			m.awaitChange()
			equal(t, "GPU 5 is lost", m.discover().Devices[5].Lost, true)

			m.steer(m.state + "event gpu=0 xid=94\nevent gpu=7 xid=74\nevent gpu=7 xid=48\n")
			equal(t, "Xids", m.collectXids(3), map[schema.DeviceID][]int{"GPU-a": {94}, "GPU-h": {48, 74}})
			equal(t, "Xids the next time", m.discover().Devices[7].Reading.NewXids, nil)
			equal(t, "readers started", len(m.readers()), 1)
			stop()
			equal(t, "processes left", m.liveReaders(), []string{})
		})
	}
}

func TestCrashIsAnErrorAndLosesNoXid(t *testing.T) {
	m := newMachine(t, modern, oneGPU)
	m.watch()
	m.discover()
	m.steer(m.state + "event gpu=0 xid=79\n")
	m.awaitChange()
	m.set("driver", "crash=nvmlDeviceGetName")
	m.wantError("SIGSEGV")
	m.steer(oneGPU)
	await(t, "a new reader", func() bool {
		facts, err := m.Discover(t.Context())
		if err == nil {
			equal(t, "Xids", facts.Devices[0].Reading.NewXids, []int{79})
		}
		return err == nil
	})

	m.set("driver", "crash=nvmlEventSetWait")
	await(t, "the reader to crash", func() bool { return len(m.liveReaders()) == 0 })
	m.awaitChange()
	m.wantError("SIGSEGV")
}

func TestFailingReaderIsNotRestartedAtOnce(t *testing.T) {
	m := newMachine(t, modern, oneGPU)
	m.retry.first = time.Hour
	m.set("driver", "crash=nvmlInit_v2")
	for range 3 {
		m.wantError("the process that calls NVML ended")
	}
	equal(t, "readers started", len(m.readers()), 1)
}

func TestBackOffDoublesUpToALimit(t *testing.T) {
	r := retry{first: 10 * time.Second}
	for _, want := range []time.Duration{10 * time.Second, 20 * time.Second, 40 * time.Second, time.Minute, time.Minute} {
		r.postpone(false)
		equal(t, "the wait", r.wait, want)
	}
}

func TestHangingReaderIsKilled(t *testing.T) {
	m := newMachine(t, modern, oneGPU)
	m.watch()
	m.discover()
	m.set("driver", "hang=nvmlDeviceGetUUID")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := m.Discover(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want the context's error", err)
	}
	equal(t, "readers while there is hope", len(m.liveReaders()), 1)
	m.child.patience = 50 * time.Millisecond
	m.wantError("NVML gave no answer")
	equal(t, "processes left", m.liveReaders(), []string{})
	m.steer(oneGPU)
	m.awaitDevices(1)
}

func TestHangingWaitForEventsEndsTheReader(t *testing.T) {
	m := newMachine(t, modern, oneGPU)
	m.patience = 500 * time.Millisecond
	m.watch()
	m.set("driver", "hang=nvmlEventSetWait")
	await(t, "the hang to be noticed", func() bool {
		_, err := m.Discover(t.Context())
		return err != nil && strings.Contains(err.Error(), "the wait for events hangs")
	})
}

func TestCancelledDiscoverLeavesNoProcess(t *testing.T) {
	m := newMachine(t, modern, "driver hang=nvmlInit_v2\n")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { _, err := m.Discover(ctx); ended <- err }()
	await(t, "the reader", func() bool { return len(m.readers()) == 1 })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the context's error", err)
	}
	equal(t, "processes left", m.liveReaders(), []string{})
}

func TestHangingReaderEndsWithItsParent(t *testing.T) {
	m := newMachine(t, modern, "driver hang=nvmlInit_v2\n")
	parent := exec.CommandContext(t.Context(), "/proc/self/exe")
	parent.Env = append(os.Environ(), parentVariable+"=1")
	m.must(parent.Start())
	await(t, "the reader", func() bool { return len(m.liveReaders()) == 1 })
	m.must(parent.Process.Kill())
	_ = parent.Wait()
	await(t, "the reader to end", func() bool { return len(m.liveReaders()) == 0 })
}

func TestNoLibraryIsTriedAgainOnlyOnceOneIsInstalled(t *testing.T) {
	m := newMachine(t, "", oneGPU)
	m.watch()
	facts, err := m.Discover(t.Context())
	if err != nil || len(m.known) > 0 || strings.Contains(m.absence, "loaded") {
		t.Skipf("this machine has a real %s", reader.Library)
	}
	wantNote(t, facts, "library is not installed")
	first := m.retry
	equal(t, "the next answer", m.discover(), facts)
	if m.retry != first || first.wait < time.Minute {
		t.Errorf("the retry went from %+v to %+v", first, m.retry)
	}
	m.install(modern)
	equal(t, "devices", summary(m.discover()), []string{"0 GPU-a nvidia0"})
}

func TestDriverComesAndGoes(t *testing.T) {
	m := newMachine(t, modern, "")
	m.watch()
	m.retry.first = time.Hour
	wantNote(t, m.discover(), "driver is not loaded")
	wantNote(t, m.discover(), "driver is not loaded")
	equal(t, "readers started", len(m.readers()), 1)

	m.retry.first = time.Millisecond
	m.steer(driver)
	m.write("proc/driver/nvidia/version", "550.54.15")
	wantNote(t, m.discover(), "is loaded, and has no GPU")
	equal(t, "processes left", m.liveReaders(), []string{})

	m.steer(oneGPU)
	m.awaitDevices(1)

	m.steer("")
	m.wantError("Driver Not Loaded")
	m.retry.reset()
	m.wantError("the driver has gone away")
	m.steer(oneGPU)
	m.awaitDevices(1)
}

func TestMismatchedDriverIsAnError(t *testing.T) {
	newMachine(t, modern, "driver error=18\n").wantError("version mismatch")
}

// A program that binds eagerly starts only where the library has every function.
func TestProgramBindsLazily(t *testing.T) {
	program, err := elf.Open("/proc/self/exe")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	if flags, _ := program.DynValue(elf.DT_FLAGS); len(flags) > 0 && elf.DynFlag(flags[0])&elf.DF_BIND_NOW != 0 {
		t.Error("the program binds eagerly: link it with -ldflags=-extldflags=-Wl,-z,lazy")
	}
	if needed, _ := program.ImportedLibraries(); slices.Contains(needed, reader.Library) {
		t.Errorf("the program needs %s to start", reader.Library)
	}
}
