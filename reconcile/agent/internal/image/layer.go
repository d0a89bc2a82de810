//go:build linux

package image

import (
	"archive/tar"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/partial"
)

const (
	entriesFile = "entries"
	blockBytes  = 4096
	// maxListBytes bounds the list of a layer's entries, which is held in memory. Two million usual ones fit.
	maxListBytes = 512 << 20
	// entryBytes is about what an entry takes beside its names.
	entryBytes = 128
)

// entry is one of a layer's archive. A regular file's content is in the file that has the entry's position as its name.
type entry struct {
	// Path is clean and absolute. Type is a tar.Header's Typeflag.
	Path string
	Type byte
	// Link is the target of a hard or symbolic link.
	Link     string
	Mode     fs.FileMode
	UID, GID int
	ModTime  time.Time
}

// unpacked is a layer in a work folder.
type unpacked struct {
	folder string
	bytes  int64
}

// unpack stores a layer's files and entries. Extended attributes are left out: they could
// only give privileges, or instruct the overlay.
func (c *Cache) unpack(content *blob) (made unpacked, err error) {
	if made.folder, err = c.newWorkFolder(); err != nil {
		return made, err
	}
	layer, err := partial.CompressedToLayer(content)
	if err != nil {
		return made, err
	}
	stream, err := layer.Uncompressed()
	if err != nil {
		return made, err
	}
	defer func() { _ = stream.Close() }()
	var entries []entry
	listBytes := 0
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return made, err
		}
		next := entryOf(header)
		listBytes += entryBytes + len(next.Path) + len(next.Link)
		if listBytes > maxListBytes {
			return made, errors.New("it has too many files")
		}
		if next.Type == tar.TypeReg {
			if err := c.storeFile(filepath.Join(made.folder, strconv.Itoa(len(entries))), next, header.Size, archive); err != nil {
				return made, err
			}
			made.bytes += (header.Size + blockBytes - 1) / blockBytes * blockBytes
		}
		entries = append(entries, next)
	}
	made.bytes += int64(listBytes)
	return made, saveEntries(made.folder, entries)
}

func entryOf(header *tar.Header) entry {
	next := entry{
		Path: path.Clean("/" + header.Name), Type: header.Typeflag, Link: header.Linkname,
		Mode: header.FileInfo().Mode(), UID: header.Uid, GID: header.Gid, ModTime: header.ModTime,
	}
	if next.Type == tar.TypeGNUSparse || next.Type == tar.TypeCont {
		next.Type = tar.TypeReg
	}
	return next
}

func (c *Cache) storeFile(name string, file entry, size int64, content io.Reader) error {
	if err := c.makeRoom(size, 1); err != nil {
		return err
	}
	stored, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(stored, content)
	// A change of the owner clears the set-id bits, so it comes first.
	return errors.Join(err, stored.Chown(file.UID, file.GID), stored.Chmod(file.Mode), stored.Close(), os.Chtimes(name, file.ModTime, file.ModTime))
}

// saveEntries uses gob, since a file's name need not be the text that JSON would make of it.
func saveEntries(folder string, entries []entry) error {
	file, err := os.Create(filepath.Join(folder, entriesFile))
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(entries), file.Close())
}

func readEntries(folder string) (entries []entry, _ error) {
	file, err := os.Open(filepath.Join(folder, entriesFile))
	if err != nil {
		return nil, fmt.Errorf("reading a cached layer: %w", err)
	}
	defer func() { _ = file.Close() }()
	err = gob.NewDecoder(file).Decode(&entries)
	return entries, err
}
