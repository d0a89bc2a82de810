//go:build linux

package container

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// privateHome is the home of a user whose own is not mounted.
const privateHome = "/run/home"

// Home returns the container's HOME, which the user can write in.
//
// It is the user's own only if some of that is mounted on purpose. Otherwise the folders around a workdir
// stay root's, so that a result which is written beside it fails at once and is not lost with the container.
func (s *Spec) Home(user User, workdir string) string {
	overlapsHome := func(mount Mount) bool { return isWithin(mount.Target, user.Home) || isWithin(user.Home, mount.Target) }
	switch {
	case path.IsAbs(s.Env["HOME"]):
		return s.Env["HOME"]
	case path.IsAbs(user.Home) && (isWithin(user.Home, path.Clean(workdir)) || slices.ContainsFunc(s.UserMounts, overlapsHome)):
		return user.Home
	default:
		return privateHome
	}
}

// readNameFiles returns the host's files that resolve names, since a container has the host's network.
func readNameFiles() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		if content, err := os.ReadFile(name); err == nil {
			files[name] = content
		}
	}
	return files
}

// furnish adds to the image what programs expect of a machine, and a mount point for each tree. It then mounts the node's.
func (b *builder) furnish(files map[string][]byte, home string) error {
	// The first entry for a user counts, and the image may have another with the same number.
	users, _ := os.ReadFile("/etc/passwd")
	groups, _ := os.ReadFile("/etc/group")
	files["/etc/passwd"] = fmt.Appendf(nil, "%s:x:%d:%d::%s:/bin/sh\n%s", b.user.Name, b.user.UID, b.user.GID, home, users)
	files["/etc/group"] = fmt.Appendf(nil, "%s\n%s:x:%d:\n", groups, b.user.Name, b.user.GID)
	err := errors.Join(MakeDirs("/etc"), MakeDirs("/tmp"), os.Chmod("/tmp", 0o777|os.ModeSticky), makeDevices())
	for name, content := range files {
		_ = os.Remove(name) // It may be a link into a folder that only a booted system has.
		err = errors.Join(err, os.WriteFile(name, content, 0o644))
	}
	if err = errors.Join(err, MakeDirs(home), os.Chown(home, b.user.UID, b.user.GID)); err != nil {
		return fmt.Errorf("its image has no room for the system's files: %w", err)
	}
	b.openWayTo(home)
	for _, each := range slices.Concat(b.nodeTrees, b.systemTrees, b.userTrees) {
		if err := each.makeTarget(); err != nil {
			return each.blame(err)
		}
		b.openWayTo(each.Target)
	}
	for _, each := range b.nodeTrees {
		if err := each.attach(b.user); err != nil {
			return err
		}
	}
	return nil
}

// openWayTo lets the user pass through the image's folders above a path, such as /root.
func (b *builder) openWayTo(target string) {
	for folder := path.Dir(target); folder != "/"; folder = path.Dir(folder) {
		if info, err := os.Stat(folder); err == nil && info.Mode()&0o111 != 0o111 {
			_ = os.Chmod(folder, info.Mode()|0o111) // If this fails, the mount says so.
		}
	}
}

// standardDevices has the numbers of the devices that every container gets.
var standardDevices = map[string][2]uint32{
	"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0}, "ptmx": {5, 2},
}

var standardLinks = map[string]string{"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2"}

func makeDevices() error {
	if err := MakeDirs("/dev"); err != nil {
		return err
	}
	err := unix.Mount("tmpfs", "/dev", "tmpfs", unix.MS_NOSUID, "mode=755")
	if err != nil {
		return err
	}
	for name, number := range standardDevices {
		err = errors.Join(err, unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1]))))
	}
	for name, target := range standardLinks {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return err
}
