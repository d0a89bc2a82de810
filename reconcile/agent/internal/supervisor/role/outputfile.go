//go:build linux

package role

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
)

// maxQueuedBytes is how much output waits for a file before the task has to.
const maxQueuedBytes = 8 << 20

// outputFile is the supervisor's side of a file that the job names. The supervisor never touches that
// file, which may be on a server that is down: it only feeds a copier through a socket.
type outputFile struct {
	copier int
	socket *os.File
	// descriptor is the socket's. To ask the socket for it would make it block.
	descriptor uintptr
	// grown and shrunk say that the queue has. gone is closed once the copier has ended.
	grown, shrunk, gone chan struct{}
	// dropped counts the bytes since the queue last had room. It belongs to the caller of add.
	dropped int64

	// fault passes the file's first fault on, and keeps it as the complaint.
	fault     sync.Once
	complain  func(string)
	complaint string

	mutex    sync.Mutex
	queue    bytes.Buffer
	hasEnded bool
}

// startOutputFile starts a copier as a child of the agent, so that it is none of the task's
// processes: those are all of the supervisor's descendants.
func startOutputFile(dir string, order copierOrder, complain func(string)) (*outputFile, error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	theirs := os.NewFile(uintptr(sockets[1]), "socket")
	defer closeAll(theirs)
	ordersIn, ordersOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(ordersOut)
	pid, err := syscall.ForkExec(Program, []string{copier, dir}, &syscall.ProcAttr{
		Env:   Environment(),
		Files: []uintptr{1, 1, 2, fromParent: ordersIn.Fd(), toParent: uintptr(sockets[1])}, // The supervisor's 1 and 2 are /dev/null.
		Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_PARENT},
	})
	closeAll(ordersIn)
	if err != nil {
		return nil, err
	}
	_ = json.NewEncoder(ordersOut).Encode(order) // A copier that gets no order exits, which listen then sees.
	f := &outputFile{
		copier: pid, socket: os.NewFile(uintptr(sockets[0]), "socket"), descriptor: uintptr(sockets[0]), complain: complain,
		grown: make(chan struct{}, 1), shrunk: make(chan struct{}, 1), gone: make(chan struct{}),
	}
	go f.send()
	go f.listen()
	return f, nil
}

func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (f *outputFile) noteFault(cause string) {
	f.fault.Do(func() {
		f.complaint = "an output file lacks some of the output: " + cause
		f.complain(f.complaint)
	})
}

// missingLine stands in a file for output that could not be written.
func missingLine(count int64) []byte {
	return append([]byte{'\n'}, ownLine(fmt.Sprintf("%d bytes of output could not be written here", count))...)
}

// add queues data. A slow file slows the task down, as it would in a shell. One that has taken
// nothing for so long misses the output until it does again.
func (f *outputFile) add(data []byte, patience time.Duration, ending <-chan struct{}) {
	if f.isFull() && (f.dropped > 0 || !f.awaitRoom(patience, ending)) {
		f.noteFault(fmt.Sprintf("it took nothing for %s", patience))
		f.dropped += int64(len(data))
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.dropped > 0 {
		f.queue.Write(missingLine(f.dropped))
		f.dropped = 0
	}
	f.queue.Write(data)
	raise(f.grown)
}

func (f *outputFile) isFull() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.queue.Len() >= maxQueuedBytes
}

// awaitRoom reports whether more may be queued. The little that is left once the task is gone always may.
func (f *outputFile) awaitRoom(patience time.Duration, ending <-chan struct{}) bool {
	for f.isFull() {
		select {
		case <-f.shrunk:
		case <-ending:
			return true
		case <-time.After(patience):
			return false
		}
	}
	return true
}

// send passes the queue on to the copier.
func (f *outputFile) send() {
	buffer := make([]byte, output.MaxWriteBytes)
	for {
		f.mutex.Lock()
		length, _ := f.queue.Read(buffer)
		hasEnded := f.hasEnded
		f.mutex.Unlock()
		switch {
		case length > 0:
			raise(f.shrunk)
			_, _ = f.socket.Write(buffer[:length]) // It fails if the copier has gone, which listen sees.
		case hasEnded:
			_ = unix.Shutdown(int(f.descriptor), unix.SHUT_WR)
			return
		default:
			<-f.grown
		}
	}
}

// listen takes the copier's lines until it has ended.
func (f *outputFile) listen() {
	defer close(f.gone)
	for lines := bufio.NewScanner(f.socket); lines.Scan(); {
		if lines.Text() == copierDone {
			return
		}
		f.noteFault(lines.Text())
	}
	f.noteFault("the process that wrote it was killed")
}

// endInput says that nothing more will be added.
func (f *outputFile) endInput() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.dropped > 0 {
		f.queue.Write(missingLine(f.dropped))
	}
	f.hasEnded = true
	raise(f.grown)
}

// await returns once all is written, or at the deadline. It says what the file lacks, if anything.
func (f *outputFile) await(deadline time.Time) (complaint string) {
	select {
	case <-f.gone:
	case <-time.After(time.Until(deadline)):
	}
	select {
	case <-f.gone:
	default:
		f.noteFault("it was not written in time after the task's end")
		// Else it could write into the output of the task's next attempt.
		_ = syscall.Kill(f.copier, syscall.SIGKILL)
	}
	return f.complaint
}
