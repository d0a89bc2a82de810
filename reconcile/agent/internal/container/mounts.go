//go:build linux

package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Mount shows a path of the host at a clean, absolute Target.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// tree is a copy of the mounts at and below a source, which is attached nowhere yet.
type tree struct {
	Mount
	descriptor int
	isDir      bool
}

func (b *builder) openTrees(workdir string) (err error) {
	system := []Mount{{"/proc", "/proc", false}, {"/sys", "/sys", false}, {"/dev/pts", "/dev/pts", false}, {b.SharedMemory, "/dev/shm", false}}
	// A plugin may bring a /dev/shm of its own, as NVIDIA's does for MPS.
	system = slices.DeleteFunc(system, func(mount Mount) bool { return hasTarget(b.NodeMounts, mount.Target) })
	if b.systemTrees, err = openAll(system, User{}); err != nil {
		return nodeFault("opening the system's folders", err)
	}
	if b.nodeTrees, err = openAll(slices.Concat(b.mountsForHooks(), b.NodeMounts), User{}); err != nil {
		return nodeFault("opening the files of the task's devices", err)
	}
	mounts := b.UserMounts
	if !hasTarget(mounts, path.Clean(workdir)) && path.Clean(workdir) != "/" {
		mounts = append(slices.Clip(mounts), Mount{Source: workdir, Target: path.Clean(workdir)})
	}
	b.userTrees, err = openAll(mounts, b.user)
	return err
}

func hasTarget(mounts []Mount, target string) bool {
	return slices.ContainsFunc(mounts, func(mount Mount) bool { return mount.Target == target })
}

// openAll returns the trees with each before those that lie in it. Of mounts with one target, the last counts.
func openAll(mounts []Mount, as User) (trees []tree, _ error) {
	for index, mount := range mounts {
		if hasTarget(mounts[index+1:], mount.Target) {
			continue
		}
		opened, err := openTree(mount, as)
		if err != nil {
			return trees, fmt.Errorf("cannot mount %.200q as %s: %w", mount.Source, cmp.Or(as.Name, "root"), err)
		}
		trees = append(trees, opened)
	}
	slices.SortFunc(trees, func(a, b tree) int { return cmp.Compare(a.Target, b.Target) })
	return trees, nil
}

// openTree looks the source up with a user's rights, and mounts what it has found, whatever the path leads to by then.
func openTree(mount Mount, as User) (opened tree, _ error) {
	var source int
	err := as.Act(func() (err error) {
		// Only a lookup of a folder wakes an automounter.
		source, err = lookUp(mount.Source, unix.O_DIRECTORY)
		opened.isDir = err == nil
		if errors.Is(err, syscall.ENOTDIR) {
			source, err = lookUp(mount.Source, 0)
		}
		return err
	})
	if err != nil {
		return opened, err
	}
	defer func() { _ = unix.Close(source) }()
	opened.Mount = mount
	opened.descriptor, err = unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|unix.AT_RECURSIVE)
	if err != nil {
		return opened, err
	}
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
	if mount.ReadOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
		attributes.Propagation = unix.MS_PRIVATE // A mount that arrived later would be writable.
	}
	return opened, unix.MountSetattr(opened.descriptor, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes)
}

// lookUp returns a descriptor for a path. It follows no link of /proc, which could lead to what root has open here.
func lookUp(name string, flags uint64) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | flags, Resolve: unix.RESOLVE_NO_MAGICLINKS})
}

func (b *builder) closeTrees() {
	for _, opened := range slices.Concat(b.nodeTrees, b.systemTrees, b.userTrees) {
		_ = unix.Close(opened.descriptor)
	}
}

// makeTarget makes what is missing of the tree's mount point.
func (t tree) makeTarget() error {
	if t.isDir {
		return MakeDirs(t.Target)
	}
	if err := MakeDirs(path.Dir(t.Target)); err != nil {
		return err
	}
	if _, err := os.Lstat(t.Target); err == nil {
		return nil
	}
	return os.WriteFile(t.Target, nil, 0o644)
}

// attach mounts the tree at a target that it looks up, and if need be makes, with a user's rights.
func (t tree) attach(as User) error {
	var target int
	err := as.Act(func() (err error) {
		if err := t.makeTarget(); err != nil {
			return err
		}
		var flags uint64
		if !t.isDir {
			flags = unix.O_NOFOLLOW // A file takes the place of a link, which may lead nowhere.
		}
		target, err = lookUp(t.Target, flags)
		return err
	})
	if err == nil {
		err = unix.MoveMount(t.descriptor, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
		_ = unix.Close(target)
	}
	if errors.Is(err, syscall.EINVAL) {
		err = errors.New("one is a file and the other a folder")
	}
	return t.blame(err)
}

func (t tree) blame(cause error) error {
	if bare, isSystem := errors.AsType[syscall.Errno](cause); isSystem {
		cause = bare
	}
	if cause == nil {
		return nil
	}
	return fmt.Errorf("cannot mount %.200q at %.200q: %w", t.Source, t.Target, cause)
}

// attachRest mounts the system's folders, and then the user's. Their mount points may lie in one another, and are then the user's to make.
func (b *builder) attachRest() error {
	for _, each := range slices.Concat(b.systemTrees, b.userTrees) {
		if err := each.attach(b.user); err != nil {
			return err
		}
	}
	return nil
}

// MakeDirs is os.MkdirAll, except that it also makes what a dangling link on the way leads to.
func MakeDirs(folder string) error {
	info, err := os.Stat(folder)
	switch {
	case err == nil && !info.IsDir():
		return &os.PathError{Op: "mkdir", Path: folder, Err: syscall.ENOTDIR}
	case !errors.Is(err, syscall.ENOENT):
		return err
	}
	// Cleaning the path would misread ".." after a link.
	parent, name := path.Split(strings.TrimRight(folder, "/"))
	if err := MakeDirs(parent); err != nil {
		return err
	}
	target, err := os.Readlink(parent + name)
	switch {
	case name == "." || name == "..":
		return nil
	case err != nil:
		return os.Mkdir(folder, 0o755)
	case path.IsAbs(target):
		return MakeDirs(target)
	default:
		return MakeDirs(parent + target)
	}
}

// isWithin reports whether a clean path is a folder, or below it.
func isWithin(inner, folder string) bool {
	return inner == folder || strings.HasPrefix(inner, folder+"/")
}
