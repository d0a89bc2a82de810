//go:build linux

package role

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// leftoverGrace is the longest grace of the processes that a command leaves behind when it exits by itself.
const leftoverGrace = 2 * time.Second

// shutdownSpread is how far apart a shutdown's SIGTERMs to the command and to its supervisor may arrive.
const shutdownSpread = time.Second

// The causes of a lost attempt.
const (
	lostToShutdown = "its supervisor was terminated, as when the node shuts down"
	lostAtStart    = "its node lost contact with the cluster as it started"
	lostWhenFrozen = "its node lost contact with the cluster, so it was frozen, and killed without running again"
)

// watch follows a task from its launcher's start until its last process is gone. The task is
// running, stopping or being killed. While it runs or stops it may also be frozen, and then it
// gets no signal but SIGKILL, and its grace stands still.
type watch struct {
	*supervision
	launched launchReport
	// cause is who ended the attempt, once someone has, and whyLost explains exitLost.
	cause   exitKind
	whyLost string
	// status is the command's, once hasCommandEnded.
	status          syscall.WaitStatus
	hasCommandEnded bool
	// stopper is nil until the task is to stop. SIGKILL follows at killAt.
	stopper   *stopper
	killAt    Uptime
	isKilling bool
	// owesWarning says that an eviction has yet to send its warning. The stop signal then waits until signalAt.
	owesWarning bool
	signalAt    Uptime
	// step fires when the stopper is to look again, or SIGKILL is to be sent.
	step  *time.Timer
	pause time.Duration
}

// await returns once the command and all of its descendants are gone.
func (s *supervision) await(verdict <-chan launchReport, stops <-chan StopRequest, terminations <-chan os.Signal) *Exit {
	w := &watch{supervision: s, step: time.NewTimer(time.Hour)}
	w.step.Stop()
	commandEnd, allGone := reap(s.record.Process.PID, s.sessions.noteDeath)
	isTerminated := false
	w.followLease()
	for verdict != nil || allGone != nil {
		select {
		case w.launched = <-verdict:
			verdict = nil
			w.noteStart()
		case end := <-commandEnd:
			w.noteEnd(end)
		case request := <-stops:
			w.cause = cmp.Or(w.cause, exitStopped)
			if request.Warns && w.stopper == nil {
				w.owesWarning = s.signals.Warning != 0 && !w.record.StartedAt.IsZero()
			}
			w.stop(*cmp.Or(request.Grace, &s.order.Grace))
		case <-terminations:
			isTerminated = true
			w.shutDown()
		case renewal := <-s.lease.renewals:
			s.lease.apply(renewal)
			w.followLease()
		case <-s.lease.alarms:
			w.followLease()
		case <-w.step.C:
			w.advance()
		case s.signals.Signals = <-s.signals.updates:
		case <-s.signals.alarm.C:
		case <-allGone:
			allGone = nil
		}
		w.followSignals()
	}
	w.countFrozenTime()
	exit := w.describeExit()
	// A node that shuts down may signal every process at once, which is no failure of the task.
	if exit.Kind == exitOwn && exit.Code == signalCode(syscall.SIGTERM) && (isTerminated || arrivesSoon(terminations)) {
		return Lost(lostToShutdown)
	}
	return exit
}

func arrivesSoon(terminations <-chan os.Signal) bool {
	select {
	case <-terminations:
		return true
	case <-time.After(shutdownSpread):
		return false
	}
}

func (w *watch) noteStart() {
	if w.launched.StartedAt.IsZero() {
		return
	}
	w.record.StartedAt = w.launched.StartedAt
	w.publish()
	if w.stopper != nil {
		// A signal that reached the launcher just as it became the command is lost.
		clear(w.stopper.signalled)
		w.advance()
	}
}

func (w *watch) noteEnd(end commandEnd) {
	w.status, w.hasCommandEnded = end.status, true
	w.cause = cmp.Or(w.cause, exitOwn)
	switch {
	case !end.leftovers:
	case w.stopper == nil:
		w.stop(min(w.order.Grace, leftoverGrace))
	default:
		w.advance() // Its children are orphans now.
	}
}

// publish stores the record, and tells the agent. If that fails, the news is stored with the exit.
func (w *watch) publish() {
	_ = w.record.Save(w.dir)
	announce()
}

func (w *watch) lose(why string) {
	if w.cause == "" {
		w.cause, w.whyLost = exitLost, why
	}
}

func (w *watch) shutDown() {
	w.lose(lostToShutdown)
	if w.isFrozen() { // It may run elsewhere by now.
		w.kill()
	} else {
		w.stop(w.order.Grace)
	}
}

// stop begins to signal the task, and sees to it that SIGKILL follows within grace.
func (w *watch) stop(grace time.Duration) {
	killAt := cmp.Or(w.record.FrozenAt, Now()) + Uptime(grace)
	if w.stopper == nil {
		w.stopper, w.killAt = newStopper(w.stopSignal(), grace, w.hasCommandEnded), killAt
	}
	w.killAt = min(w.killAt, killAt)
	w.advance()
}

// advance takes the next step of a stop, and sets the timer for the one after.
func (w *watch) advance() {
	if w.isKilling || w.stopper != nil {
		w.sessions.followStop()
	}
	switch {
	case w.isKilling:
		w.order.Group.Kill()
		signalDescendants(syscall.SIGKILL)
		w.step.Reset(w.pause)
		w.pause = min(2*w.pause, LongestKillPause)
	case w.isFrozen(), w.stopper == nil:
	case w.owesWarning:
		w.warnOfEviction()
		w.advance()
	case Now() < min(w.signalAt, w.killAt) && !w.hasCommandEnded:
		w.step.Reset(time.Duration(min(w.signalAt, w.killAt) - Now()))
	case w.pause != 0 && Now() >= w.killAt: // Even with no grace, the stop signal comes first.
		w.kill()
	default:
		w.stopper.look(descendants())
		if w.pause == 0 {
			signalDescendants(syscall.SIGCONT) // A process that someone has stopped could not act.
		}
		w.pause = min(max(2*w.pause, firstStopPause), longestStopPause)
		w.step.Reset(min(w.pause, time.Duration(w.killAt-Now())))
	}
}

func (w *watch) kill() {
	w.isKilling, w.pause = true, FirstKillPause
	w.advance()
}

func (w *watch) isFrozen() bool { return w.record.FrozenAt != 0 }

// followLease freezes, thaws or kills the task, as its lease now demands.
func (w *watch) followLease() {
	switch hasRunOut := w.lease.lease.HasRunOut(); {
	case w.isKilling:
	case !hasRunOut && w.isFrozen():
		thaw(w.order.Group)
		w.sessions.setFrozen(false)
		spell := Uptime(w.countFrozenTime())
		w.killAt += spell
		w.signalAt += spell
		w.publish()
		w.advance()
	case !hasRunOut:
	case w.record.StartedAt.IsZero(): // It has done no work, and a frozen launcher would pass for one that hangs.
		w.lose(lostAtStart)
		w.kill()
	case w.lease.isRevoked:
		w.lose(lostWhenFrozen)
		w.kill()
	case !w.isFrozen():
		w.sessions.setFrozen(true)
		freeze(w.order.Group)
		w.record.FrozenAt = Now()
		w.publish()
	}
}

// countFrozenTime ends a spell of being frozen, if there is one, and returns its length.
func (w *watch) countFrozenTime() time.Duration {
	before := w.record.Frozen
	w.record.Frozen, w.record.FrozenAt = w.record.FrozenTime(), 0
	return w.record.Frozen - before
}

func (w *watch) describeExit() *Exit {
	cause, launched, status := w.cause, w.launched, w.status
	switch {
	case cause == exitLost:
		return Lost(w.whyLost)
	case cause == exitStopped && launched.StartedAt.IsZero():
		return StoppedEarly()
	case launched.IsNodeFault:
		return Misplaced(errors.New(launched.Failure))
	}
	exit := &Exit{Kind: cause, Code: status.ExitStatus(), At: time.Now()}
	switch {
	case launched.StartedAt.IsZero():
		exit.Code = cmp.Or(launched.Code, CodeCannotRun)
		exit.Message = cmp.Or(launched.Failure, "its process died before it could run the command")
	case status.Signaled():
		exit.Code = signalCode(status.Signal())
		exit.Message = fmt.Sprintf("ended by signal %d (%s)", status.Signal(), status.Signal())
	}
	if w.signals.mayExitOnWarning() && cause == exitOwn && exit.Code != 0 {
		exit.Warned = true
		exit.Message = cmp.Or(exit.Message, fmt.Sprintf("exited with code %d", exit.Code)) + " after the warning of its time limit"
	}
	return exit
}
