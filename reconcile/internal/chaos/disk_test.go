//go:build linux && cgo

package chaos

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	diskSize = 1 << 30
	// A slow disk takes no write for diskStall seconds, and then works for diskRespite.
	// The stall outlasts etcd's election timeout.
	diskStall   = "1.5"
	diskRespite = 50 * time.Millisecond
)

// disk is an ext4 file system in a sparse file. Only its own machine has it mounted.
type disk struct {
	machine *machine
	folder  string
	// stopStalling is set while the disk is slow.
	stopStalling func()
}

func (m *machine) addDisk(folder string) {
	m.disk = &disk{machine: m, folder: folder}
	check(m.t, os.Mkdir(folder, 0o700))
	check(m.t, os.WriteFile(m.disk.image(), nil, 0o600))
	check(m.t, os.Truncate(m.disk.image(), diskSize))
	check(m.t, execute(exec.Command("mkfs.ext4", "-q", "-m", "0", "-E", "lazy_journal_init=1", m.disk.image())))
	m.disk.mount()
}

func (d *disk) image() string  { return d.folder + ".ext4" }
func (d *disk) filler() string { return filepath.Join(d.folder, "filler") }

func (d *disk) mount() {
	d.machine.within(func() error {
		return execute(exec.Command("mount", "-o", "loop,noinit_itable", d.image(), d.folder))
	})
}

// loseUnsynced does what a power cut does to a disk: only what was synced is sure to be left.
func (d *disk) loseUnsynced() {
	const shutdown, withoutFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	d.machine.within(func() error {
		root, err := os.Open(d.folder)
		if err != nil {
			return err
		}
		return errors.Join(unix.IoctlSetPointerInt(int(root.Fd()), shutdown, withoutFlush), root.Close())
	})
	awaitRegardless(d.machine.t, "the killed processes to let go of "+d.folder, func() (isUnmounted bool) {
		d.machine.within(func() error {
			isUnmounted = syscall.Unmount(d.folder, 0) == nil
			return nil
		})
		return isUnmounted
	})
	d.mount()
}

// slowDown stalls the disk's writes again and again. Each stall is a process in a session of its
// own, so that it thaws the disk even if the test is killed.
func (d *disk) slowDown() {
	const stall = `fsfreeze --freeze "$0" && sleep "$1"; fsfreeze --unfreeze "$0"`
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			command := exec.Command("nsenter", "--mount="+d.machine.namespace("mnt"), "sh", "-c", stall, d.folder, diskStall)
			command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			if err := execute(command); err != nil {
				d.machine.t.Error(err)
				return
			}
			select {
			case <-stop:
				return
			case <-time.After(diskRespite):
			}
		}
	}()
	d.stopStalling = func() {
		close(stop)
		<-stopped
	}
}

func (d *disk) speedUp() {
	if d.stopStalling != nil {
		d.stopStalling()
		d.stopStalling = nil
	}
}

// fill takes every free block, without writing to them.
func (d *disk) fill() {
	d.machine.within(func() error {
		file, err := os.Create(d.filler())
		if err != nil {
			return err
		}
		for taken, step := int64(0), int64(diskSize); step >= 1024; {
			switch err := unix.Fallocate(int(file.Fd()), 0, taken, step); {
			case err == nil:
				taken += step
			case errors.Is(err, unix.ENOSPC):
				step /= 2
			case !errors.Is(err, unix.EINTR):
				return errors.Join(err, file.Close())
			}
		}
		return file.Close()
	})
}

func (d *disk) makeRoom() {
	d.machine.within(func() error {
		err := os.Remove(d.filler())
		if err != nil {
			return err
		}
		root, err := os.Open(d.folder)
		if err != nil {
			return err
		}
		// The blocks are free only once the journal has the removal.
		return errors.Join(root.Sync(), root.Close())
	})
}
