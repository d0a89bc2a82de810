//go:build linux

package role

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The pauses between two looks for processes whose turn has come. The kernel does not say when
// a process is orphaned, or when a pipe has lost its last writer.
const (
	firstStopPause   = 5 * time.Millisecond
	longestStopPause = 250 * time.Millisecond
)

// longestDrain is the most time that a pipe's reader gets to finish by itself after its writers.
const longestDrain = 2 * time.Second

// shells are the programs that do not pass a signal on to what they run.
var shells = []string{"sh", "ash", "bash", "busybox", "csh", "bsd-csh", "dash", "fish", "ksh", "mksh", "tcsh", "yash", "zsh"}

// stopper gives the stop signal to a task's processes in an order that lets a program save its work.
//
//   - It goes to the command, and down through shells to the first other program on each branch.
//     That program's children, such as its data loaders, are left to it.
//   - A process that reads from a pipe waits for the pipe's writers, which would else get SIGPIPE.
//   - A process that is orphaned gets the signal then.
//
// No process gets it twice. What a shell starts after its own signal, as its trap does, gets none
// while that shell lives.
type stopper struct {
	signal syscall.Signal
	// drain is how long a reader may go on after its writers, to pass on what they wrote last.
	drain time.Duration
	// mayBeDraining says that a reader may have lost its writers just before the first look.
	mayBeDraining bool
	// hasCommandEnded says that the processes are only what the command has left.
	hasCommandEnded bool
	signalled       map[processKey]bool
	// waiting holds the processes whose turn has come, and that have had no signal yet. For a pipe's reader,
	// it says since when the pipe has had no writer, which is zero while it has one.
	waiting map[processKey]time.Time
}

// processKey tells a process from a later one with the same id.
type processKey struct {
	pid        int
	startTicks uint64
}

func (s Status) key() processKey { return processKey{s.PID, s.StartTicks} }

func newStopper(signal syscall.Signal, grace time.Duration, hasCommandEnded bool) *stopper {
	return &stopper{
		signal: signal, drain: min(grace/4, longestDrain), mayBeDraining: hasCommandEnded, hasCommandEnded: hasCommandEnded,
		signalled: map[processKey]bool{}, waiting: map[processKey]time.Time{},
	}
}

// look signals every process whose turn has come. A shell gets the signal before its children,
// so that it does not go on to its next command.
func (s *stopper) look(processes []Status) {
	writers := sync.OnceValue(func() map[string][]int { return pipeWriters(processes) })
	parents := make(map[int]int, len(processes))
	for _, process := range processes {
		parents[process.PID] = process.parent
	}
	// The children of these have their turn. The supervisor's are the command and the orphans.
	passedOver := map[int]bool{os.Getpid(): true}
	for _, process := range processes {
		_, isWaiting := s.waiting[process.key()]
		if s.signalled[process.key()] || !isWaiting && !passedOver[process.parent] {
			continue
		}
		if pipe := s.pipeOf(process.PID); pipe != "" {
			isOutsider := func(writer int) bool { return !descendsFrom(writer, process.PID, parents) }
			if s.holdBack(process, slices.ContainsFunc(writers()[pipe], isOutsider)) {
				continue
			}
		}
		if isShell(process.PID) {
			passedOver[process.PID] = true
			keepPipesOpen(process.PID)
			s.noteLateChildren(process.PID, parents)
		}
		_ = syscall.Kill(process.PID, s.signal)
		s.signalled[process.key()] = true
	}
	s.mayBeDraining = true
}

// noteLateChildren leaves to the next look what a shell has started since the processes were listed. That is
// no work of its trap, which would wait for such a child until the grace was over.
func (s *stopper) noteLateChildren(shell int, listed map[int]int) {
	children, _ := os.ReadFile(procPath(shell, "task/"+strconv.Itoa(shell)+"/children"))
	for word := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(word)
		if _, isListed := listed[pid]; isListed {
			continue
		}
		if child, err := readStatus(pid); err == nil {
			s.waiting[child.key()] = time.Time{}
		}
	}
}

// pipeOf returns the pipe that a process reads, or "". A short script with >(tee log) can end before
// the shell that is to become tee has made the pipe its input.
func (s *stopper) pipeOf(pid int) string {
	if s.hasCommandEnded && isShell(pid) {
		descriptors, _ := os.ReadDir(procPath(pid, "fd"))
		for _, descriptor := range descriptors {
			link, err := descriptor.Info()
			name, _ := os.Readlink(procPath(pid, "fd/"+descriptor.Name()))
			if err == nil && link.Mode()&0o200 == 0 && strings.HasPrefix(name, "pipe:") {
				return name
			}
		}
	}
	return inputPipe(pid)
}

// holdBack reports whether a pipe's reader must still wait for the signal, and remembers that it does.
func (s *stopper) holdBack(reader Status, hasWriter bool) bool {
	switch {
	case hasWriter:
		s.waiting[reader.key()] = time.Time{}
		return true
	case !s.mayBeDraining:
		return false
	case s.waiting[reader.key()].IsZero():
		s.waiting[reader.key()] = time.Now()
	}
	return time.Since(s.waiting[reader.key()]) < s.drain
}

// descendsFrom reports whether a process is ancestor, or lies below it.
func descendsFrom(pid, ancestor int, parents map[int]int) bool {
	for pid != ancestor && pid != 0 {
		pid = parents[pid]
	}
	return pid == ancestor
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// isShell goes by the program's file, whose name may end in a version, as ksh93 does.
func isShell(pid int) bool {
	program, err := os.Readlink(procPath(pid, "exe"))
	if err != nil { // Root in a container may not look into other users' processes, but can read their arguments.
		arguments, _ := os.ReadFile(procPath(pid, "cmdline"))
		program, _, _ = strings.Cut(string(arguments), "\x00")
	}
	name := path.Base(strings.TrimSuffix(program, " (deleted)"))
	return slices.Contains(shells, strings.TrimRight(name, "0123456789.-"))
}

// inputPipe returns the kernel's name for a process's standard input, or "" if that is no pipe.
func inputPipe(pid int) string {
	input := procPath(pid, "fd/0")
	var file unix.Statx_t
	// A file on a server that is down must not hold up the stop.
	err := unix.Statx(unix.AT_FDCWD, input, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &file)
	if err != nil || file.Mode&unix.S_IFMT != unix.S_IFIFO {
		return ""
	}
	name, _ := os.Readlink(input)
	return name
}

// keepPipesOpen opens the unnamed pipes that a shell reads, as for $(train), until the supervisor
// ends. The shell dies before the program that writes to one, which would else get SIGPIPE.
// Nothing is read, since a shell with a trap lives on and needs it all.
func keepPipesOpen(shell int) {
	descriptors, _ := os.ReadDir(procPath(shell, "fd"))
	for _, descriptor := range descriptors {
		if link, err := descriptor.Info(); err != nil || link.Mode()&0o200 != 0 {
			continue
		}
		// The task may swap the file at any time, and none but a pipe may be opened with our rights.
		pinned, err := unix.Open(procPath(shell, "fd/"+descriptor.Name()), unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		own := "/proc/self/fd/" + strconv.Itoa(pinned)
		if name, _ := os.Readlink(own); strings.HasPrefix(name, "pipe:") {
			_, _ = unix.Open(own, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		}
		_ = unix.Close(pinned)
	}
}

// pipeWriters lists who has each pipe open for writing, by the kernel's name for it. Since a named
// pipe goes by its path, it lists other files too.
func pipeWriters(processes []Status) map[string][]int {
	writers := map[string][]int{}
	for _, process := range processes {
		descriptors, _ := os.ReadDir(procPath(process.PID, "fd"))
		for _, descriptor := range descriptors {
			link, err := descriptor.Info()
			if err == nil && link.Mode()&0o200 != 0 { // The link's own mode says how the file was opened.
				name, _ := os.Readlink(procPath(process.PID, "fd/"+descriptor.Name()))
				writers[name] = append(writers[name], process.PID)
			}
		}
	}
	return writers
}
