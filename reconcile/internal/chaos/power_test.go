//go:build linux && cgo

package chaos

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// cutPower ends all that runs on the machine, with no word to its peers, and loses what was not synced.
func (m *machine) cutPower() {
	m.cutOff()
	m.killEverything()
	if m.disk != nil {
		m.disk.loseUnsynced()
	}
}

// boot starts the machine again. It has a new boot id, by which an agent knows a reboot.
func (m *machine) boot() {
	id := m.log + ".boot-" + rand.Text()
	check(m.t, os.WriteFile(id, []byte(rand.Text()+"\n"), 0o644))
	m.within(func() error { return syscall.Mount(id, "/proc/sys/kernel/random/boot_id", "", syscall.MS_BIND, "") })
	m.reconnect()
	m.start()
}

// killEverything stops all processes before it kills any, so that none sees another die.
func (m *machine) killEverything() {
	if m.process == nil {
		return
	}
	m.process.doomed.Store(true)
	m.signalAll(syscall.SIGSTOP)
	awaitRegardless(m.t, "all processes of "+m.name+" to end", func() bool {
		areGone := m.signalAll(syscall.SIGKILL) == 0
		return m.removeCgroups() && areGone
	})
	<-m.process.gone
}

func (m *machine) signalAll(signal syscall.Signal) (count int) {
	for _, pid := range m.processes() {
		_ = syscall.Kill(pid, signal) // It may be gone already.
		count++
	}
	return count
}

// processes returns the machine's program and all that it has ever started, by their network namespace.
func (m *machine) processes() (pids []int) {
	own, err := os.Readlink(m.namespace("net"))
	check(m.t, err)
	entries, err := os.ReadDir("/proc")
	check(m.t, err)
	for _, entry := range entries {
		if namespace, _ := os.Readlink("/proc/" + entry.Name() + "/ns/net"); namespace == own {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != os.Getpid() {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// hasTasks reports whether any task's supervisor is left.
func (m *machine) hasTasks() bool {
	return slices.ContainsFunc(m.processes(), func(pid int) bool {
		words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.HasPrefix(string(words), "clusterctl-supervisor\x00")
	})
}

// removeCgroups removes those of the machine's agent, as a reboot would, and reports whether all are gone.
func (m *machine) removeCgroups() (areGone bool) {
	var identity struct{ Agent string }
	m.within(func() error {
		text, err := os.ReadFile(m.identityFile)
		if err != nil {
			return nil // It has no agent, or that never got so far.
		}
		return json.Unmarshal(text, &identity)
	})
	if identity.Agent == "" {
		return true
	}
	prefix := fmt.Sprintf("/clusterctl-%.12s-", identity.Agent)
	areGone = true
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path, prefix) {
			// Under cgroup v1, a frozen process dies only once it is thawed.
			_ = os.WriteFile(filepath.Join(path, "freezer.state"), []byte("THAWED"), 0)
			if err := syscall.Rmdir(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				areGone = false
			}
		}
		return nil
	})
	return areGone
}
