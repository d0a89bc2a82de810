// Package folder reads the files that a configuration may read: those below its own
// directory that are not hidden. Plans run on strangers' pull requests, beside
// credentials in .git, .clusterctl and .env.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/config/internal/text"
)

const maxFileMiB = 16

// Folder is a configuration's directory. It reads each file once.
type Folder struct {
	path  string
	texts map[string]string
}

// New returns the folder at path.
func New(path string) *Folder { return &Folder{path: path, texts: make(map[string]string)} }

// Read returns the text of the file with this name, which is relative to the folder.
func (f *Folder) Read(name string) (string, error) {
	if content, read := f.texts[name]; read {
		return content, nil
	}
	content, err := f.read(filepath.Clean(filepath.FromSlash(name)))
	if pathErr, isPath := errors.AsType[*fs.PathError](err); isPath {
		err = pathErr.Err
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %.200q: %w", name, err)
	}
	f.texts[name] = content
	return content, nil
}

var errHidden = errors.New("file reads no folder or file whose name starts with a dot, even through a link")

func (f *Folder) read(name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", errors.New("file reads only below the configuration's directory: give a path relative to it")
	}
	if isHidden(name) {
		return "", errHidden
	}
	root, err := os.OpenRoot(f.path)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	// Stat comes first: it refuses a link that leaves the folder, and unlike Open never waits on a pipe.
	info, err := root.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a plain file")
	}
	if name, err = f.withoutLinks(name); err != nil {
		return "", err
	}
	if isHidden(name) {
		return "", errHidden
	}
	file, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return text.Read(file, maxFileMiB)
}

func (f *Folder) withoutLinks(name string) (string, error) {
	base, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return "", err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(base, name))
	if err != nil {
		return "", err
	}
	return filepath.Rel(base, target)
}

func isHidden(name string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(name), "/"), func(part string) bool {
		return part != "." && strings.HasPrefix(part, ".")
	})
}
