//go:build linux

package container

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// User is whom a task runs as.
type User struct {
	Name, Home string
	UID, GID   int
	Groups     []int
}

// Act runs a step with the user's rights and none of root's. The calling thread must be root's and
// locked, and the step must stay on it. The user cannot signal the thread meanwhile, since its real id stays root's.
func (u User) Act(step func() error) error {
	if u.UID == 0 {
		return step()
	}
	groups, err := syscall.Getgroups()
	if err != nil {
		return err
	}
	group := os.Getegid()
	err = errors.Join(setGroups(u.Groups), setEffective(unix.SYS_SETRESGID, u.GID), setEffective(unix.SYS_SETRESUID, u.UID))
	if err == nil {
		err = step()
	}
	return errors.Join(err, setEffective(unix.SYS_SETRESUID, 0), setEffective(unix.SYS_SETRESGID, group), setGroups(groups))
}

// The library's own calls for these two would change every thread.

func setEffective(call uintptr, id int) error {
	const unchanged = ^uintptr(0)
	if _, _, errno := syscall.RawSyscall(call, unchanged, uintptr(id), unchanged); errno != 0 {
		return errno
	}
	return nil
}

func setGroups(groups []int) error {
	ids := make([]uint32, len(groups))
	for index, group := range groups {
		ids[index] = uint32(group)
	}
	if _, _, errno := syscall.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(ids)), uintptr(unsafe.Pointer(unsafe.SliceData(ids))), 0); errno != 0 {
		return errno
	}
	return nil
}

// idleThreads has a goroutine waiting on it for each thread that OnOwnThread has set apart.
var idleThreads = make(chan threadJob)

type threadJob struct {
	step    func() error
	outcome chan<- error
}

// OnOwnThread runs a step on a thread that runs nothing else, and has a root directory of its own.
// The step may change that, the umask and the mount namespace, and may call Act.
//
// Such threads are kept for the next step. The end of one would kill each child that it had started
// earlier in its life with a parent-death signal, such as the reader of NVML.
func OnOwnThread(step func() error) error {
	outcome := make(chan error, 1)
	job := threadJob{step, outcome}
	select {
	case idleThreads <- job:
	default:
		go serveOnThread(job)
	}
	return <-outcome
}

func serveOnThread(job threadJob) {
	runtime.LockOSThread()
	// The main thread stands for the process in /proc/self. While it is locked here, the next goroutine gets another.
	if unix.Gettid() == os.Getpid() {
		job.outcome <- OnOwnThread(job.step)
		runtime.UnlockOSThread()
		return
	}
	namespace, namespaceErr := os.Open("/proc/thread-self/ns/mnt")
	root, rootErr := os.Open("/")
	if err := errors.Join(namespaceErr, rootErr, unix.Unshare(unix.CLONE_FS)); err != nil {
		_, _ = namespace.Close(), root.Close()
		job.outcome <- err
		runtime.UnlockOSThread()
		return
	}
	for ; ; job = <-idleThreads {
		err := job.step()
		unrestored := errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS), root.Chdir(), unix.Chroot("."))
		job.outcome <- cmp.Or(err, unrestored)
		if unrestored != nil || unix.Geteuid() != 0 {
			return
		}
	}
}
