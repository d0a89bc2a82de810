//go:build !linux

package claim

import (
	"errors"
	"io/fs"
)

func numbers(fs.FileInfo) (major, minor int, err error) {
	return 0, 0, errors.New("only a Linux machine's device files can be given to tasks")
}
