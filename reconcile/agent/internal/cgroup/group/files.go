//go:build linux

package group

import (
	"errors"
	"os"
	"path"
	"strconv"
	"strings"
)

// read returns "" for a file that cannot be read, or a part that is not in force.
func read(dir, file string) string {
	if dir == "" {
		return ""
	}
	content, _ := os.ReadFile(path.Join(dir, file))
	return string(content)
}

func readNumber(dir, file string) (uint64, error) {
	return strconv.ParseUint(strings.TrimSpace(read(dir, file)), 10, 64)
}

// readEntry returns a number from a file whose lines are a key and a value.
func readEntry(dir, file, key string) (uint64, error) {
	for line := range strings.Lines(read(dir, file)) {
		if value, isFound := strings.CutPrefix(line, key+" "); isFound {
			return strconv.ParseUint(strings.TrimSpace(value), 10, 64)
		}
	}
	return 0, os.ErrNotExist
}

// write never makes a file.
func write(dir, file, text string) error {
	if dir == "" {
		return os.ErrNotExist
	}
	opened, err := os.OpenFile(path.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = opened.WriteString(text)
	return errors.Join(err, opened.Close())
}

// subtree returns the groups below dir, each before its parent, and then dir.
func subtree(dir string) (dirs []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, subtree(path.Join(dir, entry.Name()))...)
		}
	}
	return append(dirs, dir)
}
