//go:build linux

package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
)

// An entry named with the whiteoutPrefix deletes its namesake of the layers below. The opaqueMark empties its folder of them.
const (
	whiteoutPrefix = ".wh."
	opaqueMark     = ".wh..wh..opq"
)

// buildTree lays an image's layers over each other in a work folder, and makes it durable with all its layers.
func (c *Cache) buildTree(ctx context.Context, record *imageRecord) (tree string, err error) {
	if tree, err = c.newWorkFolder(); err != nil {
		return "", err
	}
	if err := os.Chmod(tree, 0o755); err != nil {
		return tree, err
	}
	for _, digest := range record.Layers {
		if err := ctx.Err(); err != nil {
			return tree, err
		}
		folder := c.path(layersFolder, digest.Hex())
		entries, err := readEntries(folder)
		if err != nil {
			return tree, err
		}
		var inodes int64
		for _, each := range entries {
			if each.Type != tar.TypeReg {
				inodes++
			}
		}
		record.Bytes += inodes * blockBytes
		if err := c.makeRoom(inodes*blockBytes, inodes); err != nil {
			return tree, err
		}
		if err := applyLayer(tree, folder, entries); err != nil {
			return tree, fmt.Errorf("its layer %.12s cannot be unpacked: %w", digest.Hex(), err)
		}
	}
	opened, err := os.Open(tree)
	if err != nil {
		return tree, err
	}
	return tree, errors.Join(unix.Syncfs(int(opened.Fd())), opened.Close())
}

// applyLayer works on a thread whose root directory is the tree. The kernel then keeps every link and every ".." inside it.
func applyLayer(tree, folder string, entries []entry) error {
	files, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer func() { _ = files.Close() }()
	return container.OnOwnThread(func() error {
		if err := container.ChangeRoot(tree); err != nil {
			return err
		}
		syscall.Umask(0)
		// Deletions concern only the layers below, wherever they stand in the archive. So they come first.
		for _, step := range []func(position int, each entry) error{
			func(_ int, each entry) error { return each.clearForFolder() },
			func(_ int, each entry) error { return each.delete() },
			func(position int, each entry) error { return each.create(int(files.Fd()), position) },
			func(_ int, each entry) error { return each.setTime() },
		} {
			for position, each := range entries {
				if err := step(position, each); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (e entry) isDeletion() bool { return strings.Contains(e.Path, "/"+whiteoutPrefix) }

// clearForFolder removes a link or a file in a folder's place, so that no deletion in the new folder follows the old link.
func (e entry) clearForFolder() error {
	if e.Type != tar.TypeDir {
		return nil
	}
	if info, err := os.Lstat(e.Path); err == nil && !info.IsDir() {
		return os.Remove(e.Path)
	}
	return nil
}

func (e entry) delete() error {
	folder, name := path.Split(e.Path)
	victim, isWhiteout := strings.CutPrefix(name, whiteoutPrefix)
	switch {
	case name == opaqueMark:
		children, _ := os.ReadDir(folder)
		for _, child := range children {
			if err := os.RemoveAll(folder + child.Name()); err != nil {
				return err
			}
		}
	case !isWhiteout:
	case victim == "", victim == ".", victim == "..":
		return fmt.Errorf("the whiteout %.200q names no file", e.Path)
	default:
		if _, err := os.Lstat(folder + victim); err == nil {
			return os.RemoveAll(folder + victim)
		}
	}
	return nil
}

// create makes the entry. Devices are left out, since a container cannot open those of its image.
func (e entry) create(files, position int) error {
	if e.isDeletion() || e.Type == tar.TypeXGlobalHeader {
		return nil
	}
	if err := container.MakeDirs(path.Dir(e.Path)); err != nil {
		return err
	}
	existing, err := os.Lstat(e.Path)
	staysFolder := err == nil && existing.IsDir() && e.Type == tar.TypeDir
	if e.Path == "/" && !staysFolder {
		return errors.New("its root is no folder")
	}
	if err == nil && !staysFolder {
		if err := os.RemoveAll(e.Path); err != nil {
			return err
		}
	}
	switch e.Type {
	case tar.TypeReg:
		return os.NewSyscallError("link", unix.Linkat(files, strconv.Itoa(position), unix.AT_FDCWD, e.Path, 0))
	case tar.TypeLink:
		return os.Link(path.Clean("/"+e.Link), e.Path)
	case tar.TypeSymlink:
		return errors.Join(os.Symlink(e.Link, e.Path), os.Lchown(e.Path, e.UID, e.GID))
	case tar.TypeFifo:
		err = unix.Mkfifo(e.Path, 0o600)
	case tar.TypeDir:
		err = os.MkdirAll(e.Path, 0o700)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Lchown(e.Path, e.UID, e.GID), os.Chmod(e.Path, e.Mode))
}

// setTime comes last, since each new file changes its folder's. A regular file has its time already, and shares it with other trees.
func (e entry) setTime() error {
	if e.Type == tar.TypeReg || e.Type == tar.TypeLink {
		return nil
	}
	if info, err := os.Lstat(e.Path); err != nil || info.Mode().IsRegular() {
		return nil
	}
	at := unix.Timespec{Sec: e.ModTime.Unix(), Nsec: int64(e.ModTime.Nanosecond())}
	return unix.UtimesNanoAt(unix.AT_FDCWD, e.Path, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}
