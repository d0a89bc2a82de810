//go:build linux

package role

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
)

// supervision is the state of a supervisor process.
type supervision struct {
	dir     string
	order   Order
	record  Record[Exit]
	lease   *leaseWatch
	signals *signalWatch
	// sessions is nil until the launcher has started.
	sessions *sessions
}

func supervise(dir string) error {
	// Handling these also gives the command their default actions, were the agent to ignore them.
	terminations := make(chan os.Signal, 1)
	signal.Notify(terminations, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_ = os.WriteFile("/proc/self/comm", []byte("task-supervisor"), 0)
	if err := errors.Join(unix.SetNonblock(fromParent, true), unix.SetNonblock(toParent, true)); err != nil {
		return err
	}
	stops, news := inheritPipes()
	defer closeAll(news)
	closeStrays()
	s := &supervision{dir: dir}
	if err := json.NewDecoder(os.Stdin).Decode(&s.order); err != nil {
		return err
	}
	s.record.Group, s.record.Pulled = s.order.Group, s.order.Pulled
	output, verdict, err := s.start()
	if err != nil {
		s.record.Exit = Misplaced(err)
		s.destroyGroup()
	} else {
		s.record.Exit = s.await(verdict, readLines[StopRequest](stops), terminations)
		s.explainLimits(s.record.Exit)
		s.record.Used = measureUsed(s.order.Group)
		s.destroyGroup()
		s.sessions.finish(s.record.Exit)
		s.record.OutputEnd = output.finish(s.record.Exit, !s.record.StartedAt.IsZero())
	}
	s.record.Folder.RemoveIfEmpty()
	// Only a full copy-on-write file system refuses this write. The exit is worth the wait.
	for err = s.record.Save(dir); errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT); err = s.record.Save(dir) {
		time.Sleep(time.Second)
	}
	return err
}

// destroyGroup also ends the members that are no descendants, such as one that a service started
// for the task. A group that is empty and cannot be removed holds up nothing.
func (s *supervision) destroyGroup() { _ = s.order.Group.Destroy(context.Background()) }

// announce wakes the agent. It never blocks: a pipe that is full says all that one more byte would.
func announce() { _, _ = unix.Write(toParent, []byte{0}) }

// start starts the launcher, and lets it go on only once its identity is stored.
func (s *supervision) start() (*capture, <-chan launchReport, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, nil, fmt.Errorf("becoming the reaper of the task's processes: %w", err)
	}
	lease, err := watchLease(s.dir, s.order.Lease)
	if err != nil {
		return nil, nil, fmt.Errorf("watching the task's lease: %w", err)
	}
	s.lease = lease
	if s.signals, err = watchSignals(s.dir, s.order); err != nil {
		return nil, nil, fmt.Errorf("watching for the task's signals: %w", err)
	}
	order := launchOrder{Order: s.order}
	if order.Workdir == "" {
		if s.record.Folder, err = makeFolder(s.order); err != nil {
			return nil, nil, fmt.Errorf("cannot make a folder for the task (give the job a workdir, or mend the node): %w", err)
		}
		order.Workdir = s.record.Folder.Path
	}
	destinations, err := openOutputs(s.dir, s.order)
	s.record.Copiers = destinations.copiers()
	if err != nil {
		return nil, nil, err
	}
	output, outputErr := startCapture(destinations, s.order.User)
	ordersIn, ordersOut, ordersErr := os.Pipe()
	reportsIn, reportsOut, reportsErr := os.Pipe()
	if err := cmp.Or(outputErr, ordersErr, reportsErr); err != nil {
		return nil, nil, fmt.Errorf("making the task's pipes: %w", err)
	}
	files, err := openTaskStdio(s.order, output.stdout, output.stderr)
	if err != nil {
		return nil, nil, fmt.Errorf("opening the task's input: %w", err)
	}
	pid, err := startLauncher(s.dir, files.theirs, ordersIn, reportsOut, destinations.sockets()...)
	closeAll(ordersIn, reportsOut)
	files.theirs.close()
	if err != nil {
		return nil, nil, fmt.Errorf("starting a process: %w", err)
	}
	s.record.Supervisor, _ = Identify(os.Getpid()) // Without it, only the usage is unknown.
	s.record.Process, err = Identify(pid)
	listener, listenErr := listen(s.dir) // The launcher is loading meanwhile.
	if err = cmp.Or(err, listenErr); err == nil {
		err = s.record.Save(s.dir)
	}
	if err != nil {
		closeAll(ordersOut)
		_, _ = syscall.Wait4(pid, nil, 0, nil)
		return nil, nil, fmt.Errorf("recording the task's process: %w", err)
	}
	order.Process = s.record.Process
	s.sessions = serveSessions(s.dir, order, listener, files.attach(pid))
	launch := func() launchReport { return order.send(pid, ordersOut, reportsIn) }
	if s.order.Lease.HasRunOut() { // The launcher gets no order, and the watch ends it.
		launch = func() launchReport { return launchReport{} }
	}
	verdict := make(chan launchReport, 1)
	go func() { verdict <- s.sessions.launchTask(launch) }()
	return output, verdict, nil
}

// startLauncher gives it a session of its own.
func startLauncher(dir string, files stdio, orders, reports *os.File, copiers ...uintptr) (pid int, _ error) {
	return syscall.ForkExec(Program, []string{launcher, dir}, &syscall.ProcAttr{
		Env:   Environment(),
		Files: append([]uintptr{files.input.Fd(), files.output.Fd(), files.errors.Fd(), fromParent: orders.Fd(), toParent: reports.Fd()}, copiers...),
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: files.isTerminal},
	})
}

type commandEnd struct {
	status    syscall.WaitStatus
	leftovers bool
}

// reap collects every child. Orphans become children of a subreaper, so with no child left
// there is no descendant. The command's end is received before the other channel closes.
func reap(command int, noteDeath func(pid int, status syscall.WaitStatus)) (<-chan commandEnd, <-chan struct{}) {
	ends, allGone, deaths := make(chan commandEnd), make(chan struct{}), make(chan os.Signal, 1)
	signal.Notify(deaths, syscall.SIGCHLD)
	go func() {
		defer close(allGone)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, unix.WALL|unix.WNOHANG, nil)
			if errors.Is(err, syscall.ECHILD) {
				return
			}
			if pid > 0 {
				noteDeath(pid, status)
			}
			switch pid {
			case 0:
				<-deaths
			case command:
				peek := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
				ends <- commandEnd{status: status, leftovers: !errors.Is(peek, syscall.ECHILD)}
				command = 0
			}
		}
	}()
	return ends, allGone
}
