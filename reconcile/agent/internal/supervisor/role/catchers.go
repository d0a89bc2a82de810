//go:build linux

package role

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// recipients are a task's processes, sorted by what they would do with one signal. Most signals
// kill a process that does not catch them, and a task dies with its shell, its launcher or its tee.
type recipients struct {
	// catchers are the first program on each branch that catches it, and the shells above with a trap for it.
	catchers []int
	// doubtful are the shells that catch it, but perhaps only to die of it: bash catches every
	// fatal signal once it has a trap on EXIT, and every shell catches SIGINT.
	doubtful []int
	// programs holds the first process on each branch that is no shell.
	programs []int
}

func recipientsOf(signal syscall.Signal) (found recipients) {
	// Only shells lie above a process in amongShells, and no program that catches the signal above one in unclaimed.
	amongShells, unclaimed := map[int]bool{os.Getpid(): true}, map[int]bool{os.Getpid(): true}
	for _, process := range descendants() {
		if !unclaimed[process.parent] {
			continue
		}
		pid := process.PID
		caught, blocked := signalSets(pid)
		if !isShell(pid) {
			if amongShells[process.parent] {
				found.programs = append(found.programs, pid)
			}
			// A program that blocks a signal takes it with sigwait or signalfd.
			unclaimed[pid] = !caught.has(signal) && !blocked.has(signal)
			if !unclaimed[pid] {
				found.catchers = append(found.catchers, pid)
			}
			continue
		}
		amongShells[pid], unclaimed[pid] = amongShells[process.parent], true
		switch {
		case !caught.has(signal):
		case signal == syscall.SIGINT || caught.has(syscall.SIGVTALRM): // No script has a trap of its own for that.
			found.doubtful = append(found.doubtful, pid)
		default:
			found.catchers = append(found.catchers, pid)
		}
	}
	return found
}

// listeners returns the doubtful shells only if nothing else catches the signal.
func (r recipients) listeners() []int {
	if len(r.catchers) > 0 {
		return r.catchers
	}
	return r.doubtful
}

// warnTask sends a signal to the processes that catch it, and reports whether there was one.
func warnTask(signal syscall.Signal) bool {
	listeners := recipientsOf(signal).listeners()
	signalEach(listeners, signal)
	return len(listeners) > 0
}

// signalTask is warnTask for a signal that must take effect. If nothing catches it, it goes to the programs.
func signalTask(signal syscall.Signal) {
	if signal == syscall.SIGKILL || signal == syscall.SIGSTOP || signal == syscall.SIGCONT {
		signalDescendants(signal)
		return
	}
	found := recipientsOf(signal)
	signalEach(found.listeners(), signal)
	// A shell acts on SIGINT only once its program has.
	if len(found.catchers) == 0 && (len(found.doubtful) == 0 || signal == syscall.SIGINT) {
		signalEach(found.programs, signal)
	}
}

func signalEach(pids []int, signal syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, signal) // It may have just ended.
	}
}

// signalSet has one bit for each signal, from the lowest.
type signalSet uint64

func (s signalSet) has(signal syscall.Signal) bool { return signal > 0 && s>>(signal-1)&1 != 0 }

// signalSets returns the signals for which a process has a handler, and those that it blocks.
func signalSets(pid int) (caught, blocked signalSet) {
	status, _ := os.ReadFile(procPath(pid, "status"))
	read := func(name string) signalSet {
		_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
		digits, _, _ := strings.Cut(rest, "\n")
		set, _ := strconv.ParseUint(digits, 16, 64)
		return signalSet(set)
	}
	return read("SigCgt"), read("SigBlk")
}
