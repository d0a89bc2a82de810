// Package trust keeps a root agent from taking orders from a file that others control.
package trust

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const maxLinks = 40

// Check says how someone other than root could change what an absolute path leads to: through
// the file itself, a directory above it or a link on the way. It returns nil if no one could,
// and in a process that is not root's.
func Check(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	reached, links := "/", 0
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(reached, rest[0])
		rest = rest[1:]
		info, err := checkEntry(next, true)
		if err != nil {
			return err
		}
		if info.Mode()&fs.ModeSymlink == 0 {
			reached = next
			continue
		}
		if links++; links > maxLinks {
			return fmt.Errorf("%s leads through more than %d links", path, maxLinks)
		}
		target, err := os.Readlink(next)
		if err != nil {
			return err
		}
		if filepath.IsAbs(target) {
			reached = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	_, err := checkEntry(reached, false)
	return err
}

// checkEntry allows a sticky directory on the way, since others cannot replace root's files there.
func checkEntry(path string, onTheWay bool) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	mode := info.Mode()
	guarded := mode&fs.ModeSymlink != 0 || onTheWay && mode.IsDir() && mode&fs.ModeSticky != 0
	switch {
	case owner(info) != 0:
		return nil, fmt.Errorf("the agent is root, and %s belongs to user %d: give it to root with chown", path, owner(info))
	case mode.Perm()&0o022 != 0 && !guarded:
		return nil, fmt.Errorf("the agent is root, and others can write to %s: change that with chmod go-w", path)
	}
	return info, nil
}
