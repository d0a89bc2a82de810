//go:build linux

// Package hooks runs a node's prolog before each attempt, and its epilog after it. What is due is
// in files, so that the next run of the agent finishes what this one leaves:
//
//	ATTEMPT-DIR/epilog.json    from before the prolog until the epilog has ended
//	ATTEMPT-DIR/prolog         the boot's id, from before the prolog until the attempt may start
//	AGENT-DIR/unclean/TOKEN    the first of these, once the epilog has failed and until it passes
package hooks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/state"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	epilogFile    = "epilog.json"
	prologFile    = "prolog"
	uncleanFolder = "unclean"
)

// Options say what to run.
type Options struct {
	// Prolog and Epilog are absolute paths, or empty. Timeout bounds one run of either.
	Prolog, Epilog string
	Timeout        time.Duration
	// Dir is the agent's directory.
	Dir string
	// Changed is called when Describe may have another answer. It must not block.
	Changed func()
	Logger  *slog.Logger
}

// Task is what the hooks are told of an attempt.
type Task struct {
	ID schema.AttemptID `json:"id"`
	// Variables are each NAME=VALUE. The job has no say in them.
	Variables  []string          `json:"variables"`
	Allocation schema.Allocation `json:"allocation"`
	// Token is in the environment of its hooks' processes, and tells them from all others. Begin sets it.
	Token string `json:"token"`
}

// Runner runs the hooks of one node. It is safe for concurrent use.
type Runner struct {
	options Options
	// retry wakes Run.
	retry chan struct{}

	mutex sync.Mutex
	// unclean holds, by token, the tasks whose devices are withheld.
	unclean map[string]uncleanTask
	// prologFailure and epilogFailure are those of each hook's last run for a new task, if it failed.
	prologFailure, epilogFailure string
}

// New takes over the failed epilogs of earlier runs. Without an epilog, it forgets them.
func New(options Options) (*Runner, error) {
	r := &Runner{options: options, retry: make(chan struct{}, 1), unclean: map[string]uncleanTask{}}
	if err := r.loadUnclean(); err != nil {
		return nil, fmt.Errorf("reading which epilogs have failed: %w", err)
	}
	return r, nil
}

// ErrProlog is a prolog that has failed.
var ErrProlog = errors.New("the prolog failed")

// Begin runs the prolog for the attempt whose directory is dir. End must follow, also after an error.
func (r *Runner) Begin(ctx context.Context, dir string, task Task) error {
	if r.options.Prolog == "" && r.options.Epilog == "" {
		return nil
	}
	task.Token = rand.Text()
	encoded, _ := json.Marshal(task) // Its types always encode.
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, prologFile), []byte(role.BootID()), 0o600),
		renameio.WriteFile(filepath.Join(dir, epilogFile), encoded, 0o600, renameio.WithTempDir(dir)),
		state.SyncFolder(dir)) // The epilog is due after a power cut too.
	if err != nil || r.options.Prolog == "" {
		return err
	}
	err = r.run(ctx, r.options.Prolog, task)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.noteOutcome(schema.Prolog, &r.prologFailure, task, err)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrProlog, err)
	}
	return nil
}

// MarkStarting comes between Begin and the start of an attempt's first process.
func MarkStarting(dir string) error {
	if err := os.Remove(filepath.Join(dir, prologFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// NeverStarted reports whether an attempt has surely not got past Begin. After a reboot that is
// not known, since MarkStarting may not have reached the disk.
func NeverStarted(dir string) bool {
	boot, err := os.ReadFile(filepath.Join(dir, prologFile))
	return err == nil && string(boot) == role.BootID()
}

// End runs the epilog, if one is due, for an attempt that has no process. If that fails, the attempt's devices
// are withheld by the time that it returns. If ctx ends, the epilog stays due. An attempt that is adopted
// may have hooks of an earlier run still running.
func (r *Runner) End(ctx context.Context, dir string, isAdopted bool) {
	path := filepath.Join(dir, epilogFile)
	task, err := readTask(path)
	if err != nil {
		return
	}
	if isAdopted {
		killLeftovers(ctx, task)
	}
	if r.options.Epilog != "" {
		err = r.run(ctx, r.options.Epilog, task)
	}
	if ctx.Err() != nil {
		return
	}
	if err != nil && len(devicesOf(task.Allocation)) > 0 {
		r.withhold(path, task, err)
		return
	}
	r.noteOutcome(schema.Epilog, &r.epilogFailure, task, err)
	_ = os.Remove(path) // If it stays, the epilog may run once more.
}

func readTask(path string) (task Task, _ error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return task, err
	}
	return task, json.Unmarshal(content, &task)
}

func (r *Runner) noteOutcome(hook schema.Hook, failure *string, task Task, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	*failure = ""
	if err != nil {
		*failure = describeFailure(task, err)
		r.options.Logger.Warn("a hook has failed", "hook", hook, "attempt", task.ID.String(), "error", err)
	}
	r.options.Changed()
}

// describeFailure keeps within what a node may report.
func describeFailure(task Task, err error) string {
	return fmt.Sprintf("it failed for attempt %s: %.900s", task.ID, err)
}

// unkillableWait is how long a program may outlast its SIGKILL, as on a file server that is down.
const unkillableWait = 5 * time.Second

// run returns also if the program cannot be killed.
func (r *Runner) run(ctx context.Context, path string, task Task) error {
	outcome := make(chan error, 1)
	go func() {
		outcome <- host.RunHook(ctx, path, append([]string{task.mark()}, task.Variables...), r.options.Timeout)
	}()
	killed, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	select {
	case err := <-outcome:
		return err
	case <-killed.Done():
	}
	select {
	case err := <-outcome:
		return err
	case <-time.After(unkillableWait):
		return fmt.Errorf("%s: it hangs, and cannot be killed", path)
	}
}
