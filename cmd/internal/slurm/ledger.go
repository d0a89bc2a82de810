package slurm

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// ledger is the folder in which a job's steps say what they have. Each has a file, named by its
// number, which its srun keeps locked and removes at its end. So a file with no lock is that of an srun that was killed.
type ledger string

const (
	counterFile = "counter"
	stepPrefix  = "step-"
)

// entry is the content of a step's file.
type entry struct {
	Number   int     `json:"number"`
	Shares   []share `json:"shares"`
	Overlaps bool    `json:"overlaps"`
}

// enter gives a step its number and its shares, which are nil while there is no room for it. They are its own until leave.
// It first calls abandon for each step whose srun was killed. With no ledger, as in a rank or outside the job, every step is the first.
func (l ledger) enter(s stepRequest, a allocation, abandon func(entry) error) (own entry, leave func(), _ error) {
	if l == "" {
		return entry{Shares: s.place(a, nil)}, func() {}, nil
	}
	counter := filepath.Join(string(l), counterFile)
	turn := flock.New(counter + ".lock")
	if err := turn.Lock(); err != nil {
		return own, nil, err
	}
	defer func() { _ = turn.Unlock() }()
	taken, err := l.taken(abandon)
	own = entry{Shares: s.place(a, taken), Overlaps: s.overlaps}
	if err != nil || own.Shares == nil {
		return own, nil, err
	}
	counted, _ := os.ReadFile(counter)
	own.Number, _ = strconv.Atoi(string(counted))
	content, _ := json.Marshal(own) // Numbers cannot fail.
	file := flock.New(filepath.Join(string(l), stepPrefix+strconv.Itoa(own.Number)))
	err = errors.Join(os.WriteFile(counter, []byte(strconv.Itoa(own.Number+1)), 0o600), os.WriteFile(file.Path(), content, 0o600), file.Lock())
	return own, func() { _, _ = os.Remove(file.Path()), file.Unlock() }, err
}

// taken returns the shares that running steps keep from others.
func (l ledger) taken(abandon func(entry) error) (all []share, _ error) {
	files, _ := os.ReadDir(string(l))
	for _, each := range files {
		if !strings.HasPrefix(each.Name(), stepPrefix) {
			continue
		}
		file := flock.New(filepath.Join(string(l), each.Name()))
		isAbandoned, _ := file.TryLock()
		var step entry
		content, _ := os.ReadFile(file.Path())
		_ = json.Unmarshal(content, &step) // One that has just left has no shares.
		switch {
		case isAbandoned:
			if err := errors.Join(file.Unlock(), abandon(step)); err != nil {
				return nil, err
			}
			_ = os.Remove(file.Path())
		case !step.Overlaps:
			all = append(all, step.Shares...)
		}
	}
	return all, nil
}
