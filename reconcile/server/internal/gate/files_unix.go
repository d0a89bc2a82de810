//go:build unix

package gate

import "syscall"

// WithinOpenFiles lowers a count of connections so that it leaves the process files for its other work.
func WithinOpenFiles(connections int) int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return connections
	}
	return min(connections, int(min(limit.Cur, 1<<30)/4*3))
}
