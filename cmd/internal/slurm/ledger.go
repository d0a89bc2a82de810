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
// number, which it keeps locked. So a step that is killed holds nothing.
type ledger string

const (
	counterFile = "counter"
	stepPrefix  = "step-"
)

// enter gives a step its number and its shares, or nil while there is no room for it. The shares are its own until leave.
// With no ledger, as in a rank or outside the job, every step is the first.
func (l ledger) enter(s stepRequest, a allocation) (number int, shares []share, leave func(), _ error) {
	if l == "" {
		return 0, s.place(a, nil), func() {}, nil
	}
	counter := filepath.Join(string(l), counterFile)
	turn := flock.New(counter + ".lock")
	if err := turn.Lock(); err != nil {
		return 0, nil, nil, err
	}
	defer func() { _ = turn.Unlock() }()
	if shares = s.place(a, l.taken()); shares == nil {
		return 0, nil, nil, nil
	}
	counted, _ := os.ReadFile(counter)
	number, _ = strconv.Atoi(string(counted))
	held := shares
	if s.overlaps {
		held = nil
	}
	content, _ := json.Marshal(held) // Numbers cannot fail.
	own := flock.New(filepath.Join(string(l), stepPrefix+strconv.Itoa(number)))
	err := errors.Join(os.WriteFile(counter, []byte(strconv.Itoa(number+1)), 0o600), os.WriteFile(own.Path(), content, 0o600), own.Lock())
	return number, shares, func() { _ = own.Unlock() }, err
}

// taken returns the shares of the steps that run, and removes the files of the others.
func (l ledger) taken() (all []share) {
	entries, _ := os.ReadDir(string(l))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stepPrefix) {
			continue
		}
		file := flock.New(filepath.Join(string(l), entry.Name()))
		if hasEnded, _ := file.TryLock(); hasEnded {
			_, _ = file.Unlock(), os.Remove(file.Path())
			continue
		}
		var shares []share
		if content, err := os.ReadFile(file.Path()); err == nil && json.Unmarshal(content, &shares) == nil {
			all = append(all, shares...)
		}
	}
	return all
}
