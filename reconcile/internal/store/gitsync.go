package store

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const gitSyncKey = recordPrefix + "git-sync"

// GitSync is the last report of the loop that pulls the configuration from git.
type GitSync struct {
	Repo     string          `json:"repo"`
	Ref      string          `json:"ref"`
	Path     string          `json:"path"`
	Interval schema.Duration `json:"interval"`
	Commit   string          `json:"commit,omitempty"`
	Subject  string          `json:"subject,omitempty"`
	State    string          `json:"state"`
	Message  string          `json:"message,omitempty"`
	Since    time.Time       `json:"since"`
}

// PutGitSync replaces the report.
func (b *Batch) PutGitSync(report GitSync) { put(b, gitSyncKey, report) }
