//go:build linux

package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	recordFile = "record.json"
	// recordBytes are taken before the start. Later writes go in place, so that they succeed on a full disk.
	recordBytes = 4096
)

// Record is what is known of an attempt. The supervisor writes it while it lives, and else the agent.
type Record struct {
	// Group is stored before it is made.
	Group      cgroup.Group `json:"group,omitzero"`
	Supervisor process      `json:"supervisor,omitzero"`
	// Process is the launcher, and then the command. It is stored before the command runs.
	Process   process   `json:"process,omitzero"`
	Folder    folder    `json:"folder,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// Exit and OutputEnd are set once every process is gone and all output is written.
	Exit      *schema.Exit `json:"exit,omitempty"`
	OutputEnd int64        `json:"output_end,omitempty"`
}

// ReadRecord returns the record in dir. One that is missing or torn reads as empty.
func ReadRecord(dir string) Record {
	var record Record
	if content, err := os.ReadFile(filepath.Join(dir, recordFile)); err != nil || json.Unmarshal(content, &record) != nil {
		return Record{}
	}
	return record
}

// Save stores the record in dir. One with an exit is made durable.
func (r Record) Save(dir string) error {
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, recordFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		padding := max(recordBytes, int(info.Size()), len(content)) - len(content)
		_, err = file.Write(append(content, bytes.Repeat([]byte{' '}, padding)...))
	}
	if err == nil && r.Exit != nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Remove deletes all that an ended attempt left: its own folder, and dir.
func Remove(dir string) error {
	return errors.Join(ReadRecord(dir).Folder.remove(), os.RemoveAll(dir))
}

// folder is the working directory made for a task that names none.
type folder struct {
	Path  string `json:"path"`
	Owner int    `json:"owner"`
}

func makeFolder(plan Plan) (folder, error) {
	path, err := os.MkdirTemp(plan.WorkDir, "clusterctl-"+plan.Assignment.ID.String()+"-")
	if err == nil && os.Geteuid() == 0 {
		err = os.Lchown(path, plan.Account.UID, plan.Account.GID)
	}
	return folder{Path: path, Owner: plan.Account.UID}, err
}

func (f *folder) removeIfEmpty() {
	if f.Path != "" && syscall.Rmdir(f.Path) == nil {
		*f = folder{}
	}
}

// remove deletes the folder, unless its name has passed to another user. It follows no link.
func (f folder) remove() error {
	var status syscall.Stat_t
	if f.Path == "" || syscall.Lstat(f.Path, &status) != nil || int(status.Uid) != f.Owner {
		return nil
	}
	err := os.RemoveAll(f.Path)
	if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
		// Package managers leave folders that even their owner may not write to.
		_ = filepath.WalkDir(f.Path, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		err = os.RemoveAll(f.Path)
	}
	return err
}

// The codes of a command that could not be started, as shells have them.
const (
	codeCannotRun = 126
	codeNotFound  = 127
)

// FailedStart returns the exit of an attempt that err kept from starting.
func FailedStart(err error) *schema.Exit {
	return &schema.Exit{Kind: schema.ExitOwn, Code: codeCannotRun, Message: err.Error(), At: time.Now()}
}

// Misplaced returns the exit of an attempt that its node, and not its job, kept from starting.
func Misplaced(err error) *schema.Exit {
	return &schema.Exit{Kind: schema.ExitMisplaced, Code: codeCannotRun, Message: err.Error(), At: time.Now()}
}

// StoppedEarly returns the exit of an attempt that a stop kept from starting.
func StoppedEarly() *schema.Exit {
	return &schema.Exit{Kind: schema.ExitStopped, Code: signalCode(syscall.SIGTERM), Message: "stopped before it started", At: time.Now()}
}

// Lost returns the exit of an attempt whose end no one saw.
func Lost(why string) *schema.Exit {
	return &schema.Exit{Kind: schema.ExitLost, Message: why, At: time.Now()}
}

func signalCode(signal syscall.Signal) int { return 128 + int(signal) }
