//go:build linux

package role

import (
	"os"
	"slices"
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

// guestTest tells the supervisor's children that exec has started from the task's own.
type guestTest func(pid int) bool

// recipientsOf looks at the task's own processes apart from those of exec, so that a `top` which
// someone has left open does not take a signal in the place of the job.
func recipientsOf(signal syscall.Signal, isGuest guestTest) (own, guests recipients) {
	processes := descendants()
	return sortRecipients(processes, signal, func(pid int) bool { return !isGuest(pid) }), sortRecipients(processes, signal, isGuest)
}

// sortRecipients looks at the supervisor's children that pass a test, and at all below them.
func sortRecipients(processes []Status, signal syscall.Signal, isRoot func(pid int) bool) (found recipients) {
	// Only shells lie above a process in amongShells, and no program that catches the signal above one in unclaimed.
	supervisor := os.Getpid()
	amongShells, unclaimed := map[int]bool{supervisor: true}, map[int]bool{supervisor: true}
	for _, process := range processes {
		if !unclaimed[process.parent] || process.parent == supervisor && !isRoot(process.PID) {
			continue
		}
		pid := process.PID
		caught, blocked, ignored := signalSets(pid)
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
		case signal != syscall.SIGINT && !caught.has(syscall.SIGVTALRM): // No script has a trap of its own for that.
			found.catchers = append(found.catchers, pid)
		case !ignored.has(syscall.SIGTTIN): // A shell with a prompt ignores that, and catches every signal just to save its history.
			found.doubtful = append(found.doubtful, pid)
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
func warnTask(signal syscall.Signal, isGuest guestTest) bool {
	own, guests := recipientsOf(signal, isGuest)
	listeners := slices.Concat(own.listeners(), guests.catchers)
	signalEach(listeners, signal)
	return len(listeners) > 0
}

// signalTask is warnTask for a signal that must take effect. If nothing of the task's own catches it, it goes to its programs.
func signalTask(signal syscall.Signal, isGuest guestTest) {
	if reachesAll(signal) {
		signalDescendants(signal)
		return
	}
	own, guests := recipientsOf(signal, isGuest)
	signalEach(guests.catchers, signal)
	own.deliver(signal)
}

// signalGuests does for each command of exec what signalTask does for the task.
func signalGuests(signal syscall.Signal, isGuest guestTest) {
	processes := descendants()
	for _, process := range processes {
		switch {
		case !isGuest(process.PID):
		case reachesAll(signal):
			_ = syscall.Kill(-process.group, signal) // It may have just ended.
		default:
			sortRecipients(processes, signal, func(pid int) bool { return pid == process.PID }).deliver(signal)
		}
	}
}

func reachesAll(signal syscall.Signal) bool {
	return signal == syscall.SIGKILL || signal == syscall.SIGSTOP || signal == syscall.SIGCONT
}

// deliver signals the listeners, or else the programs.
func (r recipients) deliver(signal syscall.Signal) {
	signalEach(r.listeners(), signal)
	// A shell acts on SIGINT only once its program has.
	if len(r.catchers) == 0 && (len(r.doubtful) == 0 || signal == syscall.SIGINT) {
		signalEach(r.programs, signal)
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

// signalSets returns the signals for which a process has a handler, and those that it blocks and ignores.
func signalSets(pid int) (caught, blocked, ignored signalSet) {
	status, _ := os.ReadFile(procPath(pid, "status"))
	read := func(name string) signalSet {
		_, rest, _ := strings.Cut(string(status), "\n"+name+":\t")
		digits, _, _ := strings.Cut(rest, "\n")
		set, _ := strconv.ParseUint(digits, 16, 64)
		return signalSet(set)
	}
	return read("SigCgt"), read("SigBlk"), read("SigIgn")
}
