package store

import (
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// releaseMapped takes the pages of a file out of this process's resident memory. They stay mapped, and come back
// from the kernel's cache when they are next read. The caller must keep the file from being unmapped meanwhile:
// if its addresses went to the heap, this would erase what is there.
func releaseMapped(path string) {
	for _, mapping := range mappingsOf(path) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, mapping.StartAddr, mapping.EndAddr-mapping.StartAddr, unix.MADV_DONTNEED)
	}
}

// mappingsOf returns this process's shared mappings of a file, or none if /proc does not tell.
func mappingsOf(path string) (found []*procfs.ProcMap) {
	file, err := os.Stat(path)
	if err != nil {
		return nil
	}
	self, err := procfs.Self()
	if err != nil {
		return nil
	}
	all, _ := self.ProcMaps()
	for _, mapping := range all {
		if !mapping.Perms.Shared {
			continue
		}
		if mapped, err := os.Stat(mapping.Pathname); err == nil && os.SameFile(file, mapped) {
			found = append(found, mapping)
		}
	}
	return found
}
