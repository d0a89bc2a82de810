//go:build linux

package supervisor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/schema"
)

// leftoverGrace is the longest grace of the processes that a command leaves behind when it exits by itself.
const leftoverGrace = 2 * time.Second

// shutdownSpread is how far apart a shutdown's SIGTERMs to the command and to its supervisor may arrive.
const shutdownSpread = time.Second

// supervision is the state of a supervisor process.
type supervision struct {
	dir    string
	plan   Plan
	record Record
	// cause is who ended the attempt, once someone has.
	cause schema.ExitKind
	// killAt is zero until SIGTERM has been sent, and kill fires then.
	killAt time.Time
	kill   *time.Timer
}

func supervise(dir string) error {
	// Handling these also gives the command their default actions, were the agent to ignore them.
	terminations := make(chan os.Signal, 1)
	signal.Notify(terminations, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_ = os.WriteFile("/proc/self/comm", []byte("task-supervisor"), 0)
	stops, news := inheritPipes()
	defer closeAll(news)
	s := &supervision{dir: dir}
	if err := errors.Join(json.NewDecoder(os.Stdin).Decode(&s.plan), unix.SetNonblock(toParent, true)); err != nil {
		return err
	}
	s.record.Group = s.plan.Group
	output, verdict, err := s.start()
	if err != nil {
		s.record.Exit = Misplaced(err)
		s.destroyGroup()
	} else {
		s.record.Exit = s.watch(verdict, readStops(stops), terminations)
		s.explainMemoryKills(s.record.Exit)
		s.destroyGroup()
		s.record.OutputEnd = output.finish()
	}
	s.record.Folder.removeIfEmpty()
	// Only a full copy-on-write file system refuses this write. The exit is worth the wait.
	for err = s.record.Save(dir); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); err = s.record.Save(dir) {
		time.Sleep(time.Second)
	}
	return err
}

// destroyGroup also ends the members that are no descendants, such as one that a service started
// for the task. A group that is empty and cannot be removed holds up nothing.
func (s *supervision) destroyGroup() { _ = s.plan.Group.Destroy(context.Background()) }

func (s *supervision) explainMemoryKills(exit *schema.Exit) {
	switch wasKilled, atLimit := s.plan.Group.MemoryKills(); {
	case !wasKilled, exit.Kind == schema.ExitLost:
	case atLimit:
		exit.OutOfMemory = true
		exit.Message = fmt.Sprintf("out of memory: the kernel killed a process at the task's limit of %s; give the job more memory",
			schema.Memory.Format(s.plan.Limits.Memory))
	default:
		exit.Message = "the kernel killed a process of it, because its node ran out of memory"
	}
}

// announce wakes the agent. It never blocks: a pipe that is full says all that one more byte would.
func announce() { _, _ = unix.Write(toParent, []byte{0}) }

// start starts the launcher, and lets it go on only once its identity is stored.
func (s *supervision) start() (*capture, <-chan launchReport, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, nil, fmt.Errorf("becoming the reaper of the task's processes: %w", err)
	}
	order := launchOrder{Plan: s.plan}
	if order.Assignment.Workdir == "" {
		var err error
		if s.record.Folder, err = makeFolder(s.plan); err != nil {
			return nil, nil, fmt.Errorf("cannot make a folder for the task (give the job a workdir, or mend the node): %w", err)
		}
		order.Assignment.Workdir = s.record.Folder.Path
	}
	if err := s.plan.Group.Create(s.plan.Limits); err != nil {
		return nil, nil, fmt.Errorf("cannot make the task's cgroup: %w", err)
	}
	output, outputErr := startCapture(s.dir, s.plan.Account)
	ordersIn, ordersOut, ordersErr := os.Pipe()
	reportsIn, reportsOut, reportsErr := os.Pipe()
	if err := cmp.Or(outputErr, ordersErr, reportsErr); err != nil {
		return nil, nil, fmt.Errorf("making the task's pipes: %w", err)
	}
	launcher := launcherRole.command(s.dir, ordersIn, reportsOut)
	launcher.Stdout, launcher.Stderr = output.stdout, output.stderr
	err := launcher.Start()
	closeAll(ordersIn, reportsOut, output.stdout, output.stderr)
	if err != nil {
		return nil, nil, fmt.Errorf("starting a process: %w", err)
	}
	s.record.Supervisor, _ = identify(os.Getpid()) // Without it, only the usage is unknown.
	if s.record.Process, err = identify(launcher.Process.Pid); err == nil {
		err = s.record.Save(s.dir)
	}
	if err != nil {
		closeAll(ordersOut)
		_ = launcher.Wait()
		return nil, nil, fmt.Errorf("recording the task's process: %w", err)
	}
	order.Process = s.record.Process
	verdict := make(chan launchReport, 1)
	go func() { verdict <- order.send(ordersOut, reportsIn) }()
	return output, verdict, nil
}

// watch returns once the command and all of its descendants are gone.
func (s *supervision) watch(verdict <-chan launchReport, stops <-chan stopRequest, terminations <-chan os.Signal) *schema.Exit {
	var launched launchReport
	var status syscall.WaitStatus
	var isTerminated bool
	commandEnd, allGone := reap(s.record.Process.PID)
	grace, killPause := time.Duration(s.plan.Assignment.Grace), firstKillPause
	s.kill = time.NewTimer(time.Hour)
	s.kill.Stop()
	for verdict != nil || allGone != nil {
		select {
		case launched = <-verdict:
			verdict = nil
			s.recordStart(launched)
		case end := <-commandEnd:
			status = end.status
			if s.cause == "" && end.leftovers {
				s.terminate(min(grace, leftoverGrace))
			}
			s.cause = cmp.Or(s.cause, schema.ExitOwn)
		case request := <-stops:
			s.cause = cmp.Or(s.cause, schema.ExitStopped)
			s.terminate(time.Duration(*cmp.Or(request.Grace, &s.plan.Assignment.Grace)))
		case <-terminations:
			isTerminated = true
			s.cause = cmp.Or(s.cause, schema.ExitLost)
			s.terminate(grace)
		case <-s.kill.C:
			s.plan.Group.Kill()
			signalDescendants(syscall.SIGKILL)
			s.kill.Reset(killPause)
			killPause = min(2*killPause, longestKillPause)
		case <-allGone:
			allGone = nil
		}
	}
	exit := describeExit(s.cause, launched, status)
	// A node that shuts down signals every process at once, which is no failure of the task.
	if exit.Kind == schema.ExitOwn && exit.Code == signalCode(syscall.SIGTERM) && (isTerminated || arrivesSoon(terminations)) {
		return describeExit(schema.ExitLost, launched, status)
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

func (s *supervision) recordStart(launched launchReport) {
	if launched.StartedAt.IsZero() {
		return
	}
	s.record.StartedAt = launched.StartedAt
	// If this fails, the start is stored with the exit.
	_ = s.record.Save(s.dir)
	announce()
	if !s.killAt.IsZero() {
		// A signal that reached the launcher just as it became the command is lost.
		signalDescendants(syscall.SIGTERM)
	}
}

// terminate sends SIGTERM, once, and sees to it that SIGKILL follows within grace.
func (s *supervision) terminate(grace time.Duration) {
	isFirst := s.killAt.IsZero()
	if isFirst {
		signalDescendants(syscall.SIGTERM, syscall.SIGCONT)
	}
	if killAt := time.Now().Add(grace); isFirst || killAt.Before(s.killAt) {
		s.killAt = killAt
		s.kill.Reset(grace)
	}
}

func describeExit(cause schema.ExitKind, launched launchReport, status syscall.WaitStatus) *schema.Exit {
	switch {
	case cause == schema.ExitLost:
		return Lost("its supervisor was terminated, as when the node shuts down")
	case cause == schema.ExitStopped && launched.StartedAt.IsZero():
		return StoppedEarly()
	case launched.IsNodeFault:
		return Misplaced(errors.New(launched.Failure))
	}
	exit := &schema.Exit{Kind: cause, Code: status.ExitStatus(), At: time.Now()}
	switch {
	case launched.StartedAt.IsZero():
		exit.Code = cmp.Or(launched.Code, codeCannotRun)
		exit.Message = cmp.Or(launched.Failure, "its process died before it could run the command")
	case status.Signaled():
		exit.Code = signalCode(status.Signal())
		exit.Message = fmt.Sprintf("ended by signal %d (%s)", status.Signal(), status.Signal())
	}
	return exit
}

type commandEnd struct {
	status    syscall.WaitStatus
	leftovers bool
}

// reap collects every child. Orphans become children of a subreaper, so with no child left
// there is no descendant. The command's end is received before the other channel closes.
func reap(command int) (<-chan commandEnd, <-chan struct{}) {
	ends, allGone := make(chan commandEnd), make(chan struct{})
	go func() {
		defer close(allGone)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, unix.WALL, nil)
			if errors.Is(err, syscall.ECHILD) {
				return
			}
			if pid == command {
				peek := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
				ends <- commandEnd{status: status, leftovers: !errors.Is(peek, syscall.ECHILD)}
				command = 0
			}
		}
	}()
	return ends, allGone
}

func readStops(pipe *os.File) <-chan stopRequest {
	requests := make(chan stopRequest)
	go func() {
		for decoder := json.NewDecoder(pipe); ; {
			var request stopRequest
			if decoder.Decode(&request) != nil {
				return
			}
			requests <- request
		}
	}()
	return requests
}
