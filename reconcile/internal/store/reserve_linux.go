package store

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserve has the file system set room aside for a file to grow to a size, if it can.
func reserve(path string, size int64) {
	if file, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_, _ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, size), file.Close()
	}
}
