//go:build unix

package store

import "syscall"

// freeBytes leaves out what is reserved for root. Some file systems do not know.
func freeBytes(path string) (free uint64, known bool) {
	var disk syscall.Statfs_t
	if syscall.Statfs(path, &disk) != nil || disk.Blocks == 0 {
		return 0, false
	}
	return disk.Bavail * uint64(disk.Bsize), true
}
