//go:build linux

package role

import (
	"cmp"
	"slices"
	"syscall"
	"time"
)

// SignalsPipe is in the attempt's directory, and carries the whole Signals, one a line, to the supervisor.
const SignalsPipe = "signals"

const (
	// warningPause is the time between looks for a process that catches a warning which is due.
	warningPause = 250 * time.Millisecond
	// handlerPatience is how long after its start a program may take to set its handler.
	handlerPatience = time.Minute
)

// Signals says which signals a task gets.
type Signals struct {
	// Stop, if 0, is SIGTERM.
	Stop syscall.Signal `json:"stop,omitempty"`
	// Warning, unless 0, comes Notice before the task has run for TimeLimit, and with an eviction.
	Warning   syscall.Signal `json:"warning,omitempty"`
	Notice    time.Duration  `json:"notice,omitempty"`
	TimeLimit time.Duration  `json:"time_limit,omitempty"`
	// Sent holds users' signals in order, and may repeat those of earlier lines.
	Sent []SentSignal `json:"sent,omitempty"`
}

// SentSignal is one that a user has sent. A later one has a higher Serial.
type SentSignal struct {
	Signal   syscall.Signal `json:"signal"`
	Serial   int64          `json:"serial"`
	OnlyExec bool           `json:"only_exec,omitempty"`
}

// signalWatch is a supervisor's view of the signals that are due before, or apart from, a stop.
type signalWatch struct {
	Signals
	placedAt Uptime
	updates  <-chan Signals
	// alarm fires when the warning is due.
	alarm *time.Timer
	// delivered is the Serial of the last of the users' signals that the task has had.
	delivered int64
	// isWarningDue says that the time for the present limit's warning has come, and wasWarned that a process caught it.
	isWarningDue, wasWarned bool
	// savingUntil is the end of the last warning's notice.
	savingUntil Uptime
	// seenListening holds the processes that caught the warning at the last look.
	seenListening []int
}

func watchSignals(dir string, order Order) (*signalWatch, error) {
	pipe, err := makePipe(dir, SignalsPipe)
	if err != nil {
		return nil, err
	}
	w := &signalWatch{Signals: order.Signals, placedAt: order.PlacedAt, updates: readLines[Signals](pipe), alarm: time.NewTimer(time.Hour)}
	w.alarm.Stop()
	return w, nil
}

// deliverSent sends the users' signals that the task has not had.
func (w *signalWatch) deliverSent(isGuest guestTest) {
	for _, sent := range w.Sent {
		switch {
		case sent.Serial <= w.delivered:
			continue
		case sent.OnlyExec:
			signalGuests(sent.Signal, isGuest)
		default:
			signalTask(sent.Signal, isGuest)
		}
		w.delivered = sent.Serial
	}
}

// warnIfDue warns once for each time that the limit draws near, so again after it was raised.
func (w *signalWatch) warnIfDue(frozen time.Duration, isGuest guestTest) {
	notice := w.Notice
	if notice >= w.TimeLimit { // The queue's limit is that short, and a program needs time to set its handler.
		notice = w.TimeLimit / 2
	}
	ran := time.Duration(Now()-w.placedAt) - frozen
	switch wait := w.TimeLimit - notice - ran; {
	case w.Warning == 0 || w.TimeLimit == 0:
		w.isWarningDue, w.wasWarned = false, false
	case wait > 0:
		w.isWarningDue, w.wasWarned = false, false
		w.alarm.Reset(wait)
	case !w.wasWarned:
		w.offerWarning(ran < min(handlerPatience, w.TimeLimit-notice/2), isGuest)
	}
}

// offerWarning sends the warning, or looks again soon if nothing catches it yet. While the task
// is starting up, the shells that might die of it are spared.
func (w *signalWatch) offerWarning(isStartingUp bool, isGuest guestTest) {
	found, guests := recipientsOf(w.Warning, isGuest)
	if !w.isWarningDue {
		signalEach(guests.catchers, w.Warning)
	}
	if isStartingUp {
		found.doubtful = nil
	}
	listeners := found.listeners()
	// A program blocks all signals for a moment as it starts a thread, and repeated looks would catch it at that.
	isSure := !w.isWarningDue || slices.ContainsFunc(listeners, func(pid int) bool { return slices.Contains(w.seenListening, pid) })
	w.isWarningDue, w.seenListening = true, listeners
	w.wasWarned = isSure && len(listeners) > 0
	if w.wasWarned {
		signalEach(listeners, w.Warning)
		w.savingUntil = Now() + Uptime(w.Notice)
	} else {
		w.alarm.Reset(warningPause)
	}
}

// mayExitOnWarning reports whether an exit now could be the answer to a warning, also if the limit has been raised since.
func (w *signalWatch) mayExitOnWarning() bool { return w.wasWarned || Now() < w.savingUntil }

// stopSignal is SIGTERM for what a command has left behind, which is not what the job's own signal was chosen for.
func (w *watch) stopSignal() syscall.Signal {
	if w.hasCommandEnded || w.record.StartedAt.IsZero() {
		return syscall.SIGTERM
	}
	return cmp.Or(w.signals.Stop, syscall.SIGTERM)
}

// warnOfEviction gives a task that catches its warning the notice to act on it. The last quarter
// of the grace is left to the stop signal.
func (w *watch) warnOfEviction() {
	w.owesWarning = false
	if warnTask(w.signals.Warning, w.sessions.isGuest) {
		grace := w.killAt - Now()
		w.signalAt = Now() + min(Uptime(w.signals.Notice), grace-grace/4)
	}
}

// followSignals sends what is due. A task that is frozen gets it once it is thawed.
func (w *watch) followSignals() {
	if w.record.StartedAt.IsZero() || w.isFrozen() || w.isKilling {
		return
	}
	w.signals.deliverSent(w.sessions.isGuest)
	if w.stopper == nil {
		w.signals.warnIfDue(w.record.Frozen, w.sessions.isGuest)
	}
}
