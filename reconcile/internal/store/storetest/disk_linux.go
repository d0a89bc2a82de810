package storetest

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Disk is the path of a small file system.
type Disk string

// NewDisk mounts a tmpfs until the test ends. That needs root.
func NewDisk(t *testing.T, mebibytes int) Disk {
	t.Helper()
	path := t.TempDir()
	if err := syscall.Mount("tmpfs", path, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)); err != nil {
		Lacks(t, "root, to mount a small disk: "+err.Error())
	}
	t.Cleanup(func() { _ = syscall.Unmount(path, syscall.MNT_DETACH) })
	return Disk(path)
}

// Fill takes all of the disk's room, until free is called.
func (d Disk) Fill(t *testing.T) (free func()) {
	t.Helper()
	file, err := os.Create(filepath.Join(string(d), "filler"))
	if err != nil {
		t.Fatal(err)
	}
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	_ = file.Close()
	return func() { _ = os.Remove(file.Name()) }
}
