package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A backup file is a line with its format, then entries, and then a checksum. docs/formats.md
// has the layout. Nothing at this level is compressed, so a file takes no more memory than its size.
const (
	backupMagic = "clusterctl backup "
	// backupFormat covers the layout. Each record has its own. Format 2 adds entries below pagedPrefixes.
	backupFormat = 2
	// aboutKey is the entry that describes the file.
	aboutKey = rootPrefix + "about"

	maxBackupBytes = 8 << 30
	maxEntries     = 20_000_000
	maxKeyBytes    = 1 << 10
)

// ErrBadBackup is a file that cannot be restored.
var ErrBadBackup = errors.New("not a usable backup")

// Backup is all of a cluster's records at one moment.
type Backup struct {
	TakenAt time.Time
	// State is what the records say.
	State   *State
	records values
}

type aboutRecord struct {
	TakenAt time.Time `json:"taken_at"`
}

// Backup reads all that has been committed, and writes nothing.
func (s *Store) Backup(ctx context.Context) (*Backup, error) {
	backup := &Backup{TakenAt: time.Now().UTC()}
	_, err := s.read(ctx, func(view *reader) (err error) {
		backup.records, err = view.list(ctx, rootPrefix)
		return err
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(backup.records, func(key string, _ []byte) bool { return !isLasting(key) })
	if len(backup.records) == 0 {
		return nil, errors.New("etcd holds no cluster below " + rootPrefix)
	}
	return backup, backup.assemble()
}

// lastingPrefixes hold the cluster's records, unlike those of an election or of a commit under way.
var lastingPrefixes = append([]string{recordPrefix, versionsPrefix, usagePrefix}, pagedPrefixes...)

var pagedPrefixes = []string{archivePrefix, eventsPrefix}

func isLasting(key string) bool { return hasAnyPrefix(key, lastingPrefixes) }

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// format returns the lowest that can hold the backup.
func (b *Backup) format() int {
	for key := range b.records {
		if hasAnyPrefix(key, pagedPrefixes) {
			return backupFormat
		}
	}
	return 1
}

// assemble checks that a server could start on the records, and that no version lacks a part.
func (b *Backup) assemble() (err error) {
	if b.State, err = assemble(b.records); err != nil {
		return err
	}
	state := b.State
	if err := cmp.Or(b.records.checkVersions(state.Live.Number), state.Archive.checkPages(b.records)); err != nil {
		return err
	}
	switch {
	case state.Cluster == "":
		return fmt.Errorf("%w: it has no identity", ErrDamaged)
	case state.NextJob > maxJobID || state.Archive.LastID() >= state.NextJob || len(state.Jobs) > 0 && state.Jobs[len(state.Jobs)-1].ID >= state.NextJob:
		return fmt.Errorf("%w: its counter of jobs does not follow its last job", ErrDamaged)
	case state.Live.Number != 0:
		state.Live, err = b.records.version(state.Live.Number)
	}
	return err
}

// Encode writes the backup's file.
func (b *Backup) Encode(file io.Writer) error {
	about, err := encode(aboutRecord{b.TakenAt})
	if err != nil {
		return err
	}
	digest := sha256.New()
	writer := bufio.NewWriterSize(io.MultiWriter(file, digest), 64<<10)
	field := func(content []byte) { // The writer keeps its first error for Flush.
		_, _ = writer.Write(binary.BigEndian.AppendUint32(nil, uint32(len(content))))
		_, _ = writer.Write(content)
	}
	entry := func(key string, value []byte) {
		field([]byte(strings.TrimPrefix(key, rootPrefix)))
		field(value)
	}
	_, _ = fmt.Fprintf(writer, "%s%d\n", backupMagic, b.format())
	entry(aboutKey, about)
	for _, key := range slices.Sorted(maps.Keys(b.records)) {
		entry(key, b.records[key])
	}
	field(nil)
	if err := writer.Flush(); err != nil {
		return err
	}
	_, err = file.Write(digest.Sum(nil))
	return err
}

// DecodeBackup reads a file to its end, and checks all of it.
func DecodeBackup(file io.Reader) (*Backup, error) {
	records, err := readBackupFile(bufio.NewReaderSize(file, 64<<10))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = badBackup("it is cut short")
	}
	if err != nil {
		return nil, err
	}
	about, err := decode[aboutRecord](aboutKey, records[aboutKey])
	delete(records, aboutKey)
	backup := &Backup{TakenAt: about.TakenAt, records: records}
	if err == nil {
		err = backup.assemble()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadBackup, err)
	}
	return backup, nil
}

func badBackup(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrBadBackup, fmt.Sprintf(format, arguments...))
}

func readBackupFile(file *bufio.Reader) (values, error) {
	line, err := readFormatLine(file)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	digest.Write(line)
	records, err := readEntries(io.TeeReader(file, digest))
	if err != nil {
		return nil, err
	}
	checksum, err := io.ReadAll(io.LimitReader(file, sha256.Size+1))
	switch {
	case err != nil:
		return nil, err
	case len(checksum) < sha256.Size:
		return nil, io.EOF
	case !bytes.Equal(checksum[:sha256.Size], digest.Sum(nil)):
		return nil, badBackup("it is damaged: its checksum does not match")
	case len(checksum) > sha256.Size:
		return nil, badBackup("other data follows its end")
	}
	return records, nil
}

func readFormatLine(file *bufio.Reader) ([]byte, error) {
	line, err := file.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, err
	}
	number, isOurs := strings.CutPrefix(string(line), backupMagic)
	format, formatErr := strconv.ParseUint(strings.TrimSuffix(number, "\n"), 10, 31)
	switch {
	case len(line) == 0:
		return nil, badBackup("it is empty")
	case errors.Is(err, io.EOF) && (isOurs || strings.HasPrefix(backupMagic, number)):
		return nil, err
	case !isOurs:
		return nil, badBackup("it was not written by `clusterctl backup`, or has been compressed or converted since")
	case strings.HasSuffix(number, "\r\n"):
		return nil, badBackup("it is damaged: it was copied as text, which changed its line ends")
	case formatErr != nil || format == 0:
		return nil, badBackup("it is damaged: its first line names no format")
	case format > backupFormat:
		return nil, badBackup("it has format %d, and this clusterctl reads up to %d: use a newer one", format, backupFormat)
	}
	return line, nil
}

func readEntries(file io.Reader) (values, error) {
	records := values{}
	for previous, size := "", int64(0); size <= maxBackupBytes && len(records) <= maxEntries; {
		name, err := readField(file, maxKeyBytes)
		if err != nil || len(name) == 0 {
			return records, err
		}
		key := rootPrefix + string(name)
		if key <= previous || key != aboutKey && !isLasting(key) {
			return nil, badBackup("it is damaged: the entry %.80q is out of place", name)
		}
		if records[key], err = readField(file, maxRecordBytes); err != nil {
			return nil, err
		}
		previous, size = key, size+int64(len(key)+len(records[key]))
	}
	return nil, badBackup("it has more than %d GiB, or %d entries", maxBackupBytes>>30, maxEntries)
}

func readField(file io.Reader, maxBytes uint32) ([]byte, error) {
	var length uint32
	if err := binary.Read(file, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxBytes {
		return nil, badBackup("it is damaged: an entry claims %d bytes", length)
	}
	content := make([]byte, length)
	_, err := io.ReadFull(file, content)
	return content, err
}
