//go:build linux

package role

import (
	"encoding/json"
	"errors"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// LeasePipe is in the attempt's directory, and carries a Renewal a line to the supervisor.
const LeasePipe = "lease"

// Uptime is the time since the machine's start. Unlike the wall clock it never jumps, and unlike
// Go's monotonic clock it goes on while the machine is suspended, and is the same in every process.
type Uptime time.Duration

// Now returns the present Uptime.
func Now() Uptime {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that Go supports has this clock.
	return Uptime(now.Nano())
}

// Lease is the time in which no leader can have replaced a task. With no Term it never runs out.
type Lease struct {
	From Uptime        `json:"from"`
	Term time.Duration `json:"term"`
}

func (l Lease) end() Uptime { return l.From + Uptime(l.Term) }

// HasRunOut reports whether the task may have been replaced by now.
func (l Lease) HasRunOut() bool { return l.Term != 0 && Now() >= l.end() }

// Renewal is what an agent has learnt about a task's lease.
type Renewal struct {
	Kind RenewalKind `json:"kind"`
	Lease
}

// RenewalKind says what a Renewal rests on.
type RenewalKind string

// The kinds of renewals.
const (
	// Granted is the leader's word that the task is still the node's. It thaws a frozen task.
	Granted RenewalKind = "granted"
	// Extended says that no server has led since From, so the present term starts again then.
	// It comes too late for a lease that has run out: an earlier leader may have replaced the task.
	Extended RenewalKind = "extended"
	// Revoked says that the task is no longer the node's. Instead of being frozen, it is killed.
	Revoked RenewalKind = "revoked"
)

// leaseWatch is a supervisor's view of its task's lease.
type leaseWatch struct {
	lease     Lease
	isRevoked bool
	renewals  <-chan Renewal
	// alarms fires when the lease runs out. timer is the descriptor behind it.
	alarms chan struct{}
	timer  int
}

func watchLease(dir string, lease Lease) (*leaseWatch, error) {
	pipe, pipeErr := makePipe(dir, LeasePipe)
	timer, timerErr := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err := errors.Join(pipeErr, timerErr); err != nil {
		return nil, err
	}
	w := &leaseWatch{lease: lease, renewals: readLines[Renewal](pipe), alarms: make(chan struct{}), timer: timer}
	go w.forwardAlarms(os.NewFile(uintptr(timer), "timer"))
	w.setAlarm()
	return w, nil
}

func (w *leaseWatch) forwardAlarms(timer *os.File) {
	for count := make([]byte, 8); ; {
		if _, err := timer.Read(count); err != nil {
			return
		}
		w.alarms <- struct{}{}
	}
}

func (w *leaseWatch) setAlarm() {
	var alarm unix.ItimerSpec // Zero disarms the timer.
	if w.lease.Term != 0 {
		alarm.Value = unix.NsecToTimespec(max(int64(w.lease.end()), 1))
	}
	_ = unix.TimerfdSettime(w.timer, unix.TFD_TIMER_ABSTIME, &alarm, nil) // It fails only for a bad argument.
}

func (w *leaseWatch) apply(renewal Renewal) {
	switch {
	case renewal.Kind == Revoked:
		w.isRevoked = true
	case renewal.Kind == Granted:
		w.lease = renewal.Lease
	case renewal.Kind == Extended && !w.lease.HasRunOut():
		w.lease.From = max(w.lease.From, renewal.From)
	}
	w.setAlarm()
}

// makePipe makes a named pipe for the agent to write to. Being a writer too, the supervisor never sees its end.
func makePipe(dir, name string) (*os.File, error) {
	if err := unix.Mkfifo(path.Join(dir, name), 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path.Join(dir, name), os.O_RDWR, 0)
}

// readLines passes on the JSON values that arrive on a pipe.
func readLines[Line StopRequest | Renewal | Signals](pipe *os.File) <-chan Line {
	lines := make(chan Line)
	go func() {
		for decoder := json.NewDecoder(pipe); ; {
			var line Line
			if decoder.Decode(&line) != nil {
				return
			}
			lines <- line
		}
	}()
	return lines
}
