//go:build linux

// Package container gives a launcher the root file system of an image.
//
// A container here is only a mount namespace. The process keeps its cgroup, its network and its
// parent, so its limits, signals and adoption are those of any task. All mounts end with the
// namespace, and none is ever seen on the host.
//
// An image is its user's input, and root builds the container. So root touches the image's paths only
// while the image is its root directory, and creates nothing there once a host's folder is mounted in it.
//
// The launcher uses this package, so it keeps to the imports that package role allows.
package container

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrNode marks a failure that is none of the job's doing.
var ErrNode = errors.New("the node cannot build a container")

// ImageLink is the link in a Spec's Scratch that leads to the image's files.
const ImageLink = "image"

// rootFolder is where the container's root is put together, in its Scratch.
const rootFolder = "root"

// Spec is all that makes one container.
type Spec struct {
	// Scratch is a folder of root's that holds only the ImageLink. It takes what the container writes outside its mounts.
	Scratch string
	// Env is the image's, and what its devices add.
	Env map[string]string
	// StartIn, if set, is where the command starts in place of the task's workdir. It is clean and absolute.
	StartIn string
	// SharedMemory is the folder of the host that becomes /dev/shm.
	SharedMemory string
	// NodeMounts and Hooks are the choice of the node's operator, so root opens and runs them.
	NodeMounts []Mount
	Hooks      []Hook
	// UserMounts are opened as the user.
	UserMounts []Mount
	// Groups are those that its devices need.
	Groups []int
}

// Enter builds the container and moves the calling thread into it. The thread must be root's, and locked.
func (s *Spec) Enter(user User, workdir string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nodeFault("making a mount namespace", err)
	}
	// The host's later mounts, such as an automounter's, still arrive.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nodeFault("detaching from the host's mounts", err)
	}
	defer syscall.Umask(syscall.Umask(0))
	host, err := os.Open("/")
	if err != nil {
		return nodeFault("opening the host's root", err)
	}
	defer func() { _ = host.Close() }()
	b := &builder{Spec: s, user: user, host: host}
	defer b.closeTrees()
	if err := b.openTrees(workdir); err != nil {
		return err
	}
	names := readNameFiles()
	if err := b.mountRoot(); err != nil {
		return nodeFault("mounting an overlay in its image directory", err)
	}
	if err := b.inImage(func() error { return b.furnish(names, workdir) }); err != nil {
		return err
	}
	if err := b.runHooks(); err != nil {
		return err
	}
	if err := b.inImage(b.attachRest); err != nil {
		return err
	}
	return nodeFault("changing the root", pivotTo(rootFolder))
}

// builder is one call of Enter. Outside inImage, its working directory is the Scratch.
type builder struct {
	*Spec
	user User
	host *os.File
	// Hooks see nodeTrees, and must not see the others, through which an image's links could lead them to the host's files.
	nodeTrees, systemTrees, userTrees []tree
}

func (b *builder) mountRoot() error {
	if err := os.Chdir(b.Scratch); err != nil {
		return err
	}
	for _, folder := range []string{"upper", "work", rootFolder} {
		if err := os.Mkdir(folder, 0o755); err != nil {
			return err
		}
	}
	// Unless it is volatile, the end of an overlay syncs its whole disk.
	const options = "lowerdir=" + ImageLink + ",upperdir=upper,workdir=work,volatile"
	return unix.Mount("overlay", rootFolder, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}

// inImage runs a step with the image as its root directory, so that no link leads out of it.
func (b *builder) inImage(step func() error) error {
	if err := ChangeRoot(rootFolder); err != nil {
		return nodeFault("entering the image", err)
	}
	if err := step(); errors.Is(err, syscall.ENOSPC) {
		return nodeFault("writing in its image directory", syscall.ENOSPC)
	} else if err != nil {
		return err
	}
	return nodeFault("leaving the image", errors.Join(b.host.Chdir(), unix.Chroot("."), os.Chdir(b.Scratch)))
}

// ChangeRoot makes a folder the calling thread's root and working directory.
func ChangeRoot(folder string) error {
	if err := unix.Chroot(folder); err != nil {
		return err
	}
	return os.Chdir("/")
}

// pivotTo stacks the old root on the new one, and then drops it.
func pivotTo(folder string) error {
	if err := os.Chdir(folder); err != nil {
		return err
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

// Join moves the calling thread into the container of a process. isSame must confirm that the id is still that process's.
func Join(pid int, isSame func() bool) error {
	namespace, err := os.Open("/proc/" + strconv.Itoa(pid) + "/ns/mnt")
	if err == nil {
		defer func() { _ = namespace.Close() }()
	}
	if err != nil || !isSame() {
		return errors.New("the task's container has ended")
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS)
}

// nodeFault returns nil for no cause.
func nodeFault(doing string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %s: %w", ErrNode, doing, cause)
}
