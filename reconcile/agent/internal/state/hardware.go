//go:build linux

package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/faults"
)

const (
	faultsFile  = "faults.json"
	answersFile = "providers.json"
)

// ReadFaults returns the faults that earlier runs have latched.
func (d *Directory) ReadFaults() (ledger faults.Ledger, err error) {
	path := filepath.Join(d.Path, faultsFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ledger, nil
	}
	if err == nil && json.Unmarshal(content, &ledger) != nil {
		err = fmt.Errorf("%s is damaged: restore it, or remove it to forget the faults of this node's GPUs", path)
	}
	return ledger, err
}

// SaveFaults replaces the stored faults.
func (d *Directory) SaveFaults(ledger faults.Ledger) error {
	content, err := json.Marshal(ledger)
	if err != nil {
		return err
	}
	return d.replace(faultsFile, content)
}

// ReadAnswers returns what SaveAnswers has stored, or nil. An agent can do without it.
func (d *Directory) ReadAnswers() []byte {
	content, _ := os.ReadFile(filepath.Join(d.Path, answersFile))
	return content
}

// SaveAnswers replaces what is kept of the providers' last good answers.
func (d *Directory) SaveAnswers(content []byte) error { return d.replace(answersFile, content) }
