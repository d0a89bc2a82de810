//go:build linux

package role

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup/group"
)

const (
	// RecordFile is in the attempt's directory.
	RecordFile = "record.json"
	// RecordBytes are taken before the start. Later writes go in place, so that they succeed on a full disk.
	RecordBytes = 4096
)

// Record is what is known of an attempt. The supervisor writes it while it lives, and else the agent.
// End is Exit, or schema.Exit, which has the same JSON.
type Record[End any] struct {
	// Group is stored before it is made.
	Group      group.Group `json:"group,omitzero"`
	Supervisor Process     `json:"supervisor,omitzero"`
	// Process is the launcher, and then the command. It is stored before the command runs.
	Process   Process   `json:"process,omitzero"`
	Folder    Folder    `json:"folder,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	// FrozenAt is when the task was frozen, or 0 if it is not. Frozen is the length of all earlier such spells.
	FrozenAt Uptime        `json:"frozen_at,omitempty"`
	Frozen   time.Duration `json:"frozen,omitempty"`
	// Pulled is how long it waited for images before its start.
	Pulled time.Duration `json:"pulled,omitempty"`
	// Copiers are the ids of the processes that write the job's output files. They are the agent's children.
	Copiers []int `json:"copiers,omitempty"`
	// Used, Exit and OutputEnd are set once every process is gone and all output is written.
	Used      *Used `json:"used,omitempty"`
	Exit      *End  `json:"exit,omitempty"`
	OutputEnd int64 `json:"output_end,omitempty"`
}

// FrozenTime returns how long the task has been frozen in all.
func (r Record[End]) FrozenTime() time.Duration {
	if r.FrozenAt == 0 || r.Exit != nil {
		return r.Frozen
	}
	return r.Frozen + time.Duration(Now()-r.FrozenAt)
}

// Save stores the record in dir. One with an exit is made durable.
func (r Record[End]) Save(dir string) error {
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path.Join(dir, RecordFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		padding := max(RecordBytes, int(info.Size()), len(content)) - len(content)
		_, err = file.Write(append(content, bytes.Repeat([]byte{' '}, padding)...))
	}
	if err == nil && r.Exit != nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
