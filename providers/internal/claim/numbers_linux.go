package claim

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

func numbers(info fs.FileInfo) (major, minor int, err error) {
	device := info.Sys().(*syscall.Stat_t).Rdev
	return int(unix.Major(device)), int(unix.Minor(device)), nil
}
