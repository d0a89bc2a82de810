//go:build linux

package container

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// privateHome is the home of a user whose own is not mounted.
const privateHome = "/run/home"

// Home returns the container's HOME, which the user can write in.
//
// It is the user's own only if all of that is mounted. Otherwise the folders around a workdir stay
// root's, so that a result which is written beside it fails at once and is not lost with the container.
func (s *Spec) Home(user User, workdir string) string {
	coversHome := func(mount Mount) bool { return isWithin(user.Home, mount.Target) }
	switch {
	case path.IsAbs(s.Env["HOME"]):
		return s.Env["HOME"]
	case path.IsAbs(user.Home) && (isWithin(user.Home, path.Clean(workdir)) || slices.ContainsFunc(s.UserMounts, coversHome)):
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
func (b *builder) furnish(files map[string][]byte, workdir string) error {
	home := b.Home(b.user, workdir)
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
	openWayTo(home)
	// Most images are built as root, and tools such as conda and uv then install into its home.
	openFolder("/root")
	if b.StartIn != "" {
		_ = MakeDirs(b.StartIn) // If this fails, the start says so.
		openWayTo(b.StartIn)
	}
	for _, each := range slices.Concat(b.nodeTrees, b.systemTrees, b.userTrees) {
		if err := each.makeTarget(); err != nil {
			return each.blame(err)
		}
		openWayTo(each.Target)
	}
	if err := errors.Join(protectAbove(workdir, home), b.linkIntoHome(home)); err != nil {
		return err
	}
	for _, each := range b.nodeTrees {
		if err := each.attach(b.user); err != nil {
			return err
		}
	}
	return nil
}

// openWayTo lets the user pass through the image's folders above a path.
func openWayTo(target string) {
	for folder := path.Dir(target); folder != "/"; folder = path.Dir(folder) {
		openFolder(folder)
	}
}

func openFolder(folder string) {
	if info, err := os.Stat(folder); err == nil && info.Mode()&0o555 != 0o555 {
		_ = os.Chmod(folder, info.Mode()|0o555) // If this fails, what needs the folder says so.
	}
}

// protectAbove keeps the user from writing in the image's folders above a workdir, which they would take
// for the node's. Images have such folders, as /workspace or /home/ubuntu. The home and /tmp stay writable.
func protectAbove(workdir, home string) error {
	for folder := path.Dir(path.Clean(workdir)); folder != "/" && !isWithin(folder, path.Clean(home)); folder = path.Dir(folder) {
		info, err := os.Stat(folder)
		if err == nil && info.Mode()&os.ModeSticky == 0 {
			err = errors.Join(os.Chown(folder, 0, 0), os.Chmod(folder, 0o755))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// linkIntoHome has a name such as ~/.cache lead to the part of the user's own home that is mounted.
func (b *builder) linkIntoHome(home string) error {
	return b.user.Act(func() error {
		for _, each := range b.userTrees {
			if part, isPart := strings.CutPrefix(each.Target, path.Clean(b.user.Home)+"/"); isPart {
				// What the image has in that place stays.
				link := path.Join(home, part)
				_ = MakeDirs(path.Dir(link))
				_ = os.Symlink(each.Target, link)
			}
		}
		return nil
	})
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
		// The task's device rules may deny one. With no /dev/null, the agent may make none at all.
		if unmade := unix.Mknod("/dev/"+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1]))); !errors.Is(unmade, unix.EPERM) || name == "null" {
			err = errors.Join(err, unmade)
		}
	}
	for name, target := range standardLinks {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	return err
}
