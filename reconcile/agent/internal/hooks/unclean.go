//go:build linux

package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// The pauses between two tries of the epilogs that have failed, which double from the first to the longest.
const (
	firstRetryPause   = time.Second
	longestRetryPause = 30 * time.Second
)

// uncleanTask is one whose epilog has failed. Its devices go to no other task until a later try passes.
type uncleanTask struct {
	Task
	failure string
}

type deviceKey struct {
	kind schema.Resource
	id   schema.DeviceID
}

func devicesOf(allocation schema.Allocation) (devices []deviceKey) {
	for _, gpu := range allocation.GPUs {
		devices = append(devices, deviceKey{schema.GPU, gpu.ID})
	}
	for kind, ids := range allocation.Devices {
		for _, id := range ids {
			devices = append(devices, deviceKey{kind, id})
		}
	}
	return devices
}

func (r *Runner) uncleanDir() string { return filepath.Join(r.options.Dir, uncleanFolder) }

func (r *Runner) loadUnclean() error {
	if r.options.Epilog == "" {
		return os.RemoveAll(r.uncleanDir())
	}
	entries, err := os.ReadDir(r.uncleanDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if task, err := readTask(filepath.Join(r.uncleanDir(), entry.Name())); err == nil { // A power cut may have torn it.
			r.unclean[task.Token] = uncleanTask{task, describeFailure(task, errors.New("that was before the agent's start"))}
		}
	}
	return err
}

// withhold moves a task's file from path to where it outlasts the attempt's directory.
func (r *Runner) withhold(path string, task Task, failure error) {
	r.options.Logger.Warn("an epilog has failed, and the task's devices are out of use until it passes", "attempt", task.ID.String(), "error", failure)
	if err := errors.Join(os.MkdirAll(r.uncleanDir(), 0o700), os.Rename(path, filepath.Join(r.uncleanDir(), task.Token))); err != nil {
		r.options.Logger.Warn("cannot store that an epilog has failed, so a restart forgets it", "error", err)
	}
	r.noteRetry(task, failure)
	select {
	case r.retry <- struct{}{}:
	default:
	}
}

func (r *Runner) noteRetry(task Task, failure error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if failure == nil {
		delete(r.unclean, task.Token)
	} else {
		r.unclean[task.Token] = uncleanTask{task, describeFailure(task, failure)}
	}
	r.options.Changed()
}

// uncleanTasks are in an order that does not change, since a change of the node's report is news.
func (r *Runner) uncleanTasks() []uncleanTask {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.SortedFunc(maps.Values(r.unclean), func(a, b uncleanTask) int { return cmp.Compare(a.Token, b.Token) })
}

// Run tries the epilogs that have failed again and again, until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for pause := firstRetryPause; ; {
		var due <-chan time.Time
		if len(r.uncleanTasks()) > 0 {
			due = time.After(pause)
		} else {
			pause = firstRetryPause
		}
		select {
		case <-due:
			for _, unclean := range r.uncleanTasks() {
				r.tryAgain(ctx, unclean.Task)
			}
			pause = min(2*pause, longestRetryPause)
		case <-r.retry:
		case <-ctx.Done():
			return
		}
	}
}

// tryAgain starts no epilog beside one that still hangs.
func (r *Runner) tryAgain(ctx context.Context, task Task) {
	if !killLeftovers(ctx, task) {
		return
	}
	err := r.run(ctx, r.options.Epilog, task)
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		_ = os.Remove(filepath.Join(r.uncleanDir(), task.Token)) // If it stays, the epilog runs once more.
		r.options.Logger.Info("an epilog has passed after all", "attempt", task.ID.String())
	}
	r.noteRetry(task, err)
}

// IsUnclean reports whether an attempt's devices are withheld.
func (r *Runner) IsUnclean(id schema.AttemptID) bool {
	return slices.ContainsFunc(r.uncleanTasks(), func(task uncleanTask) bool { return task.ID == id })
}

// CheckClean refuses an allocation that has a device which is withheld.
func (r *Runner) CheckClean(allocation schema.Allocation) error {
	for _, task := range r.uncleanTasks() {
		for _, device := range devicesOf(allocation) {
			if slices.Contains(devicesOf(task.Allocation), device) {
				return fmt.Errorf("the %s device %s is out of use: %s", device.kind, device.id, task.reason())
			}
		}
	}
	return nil
}

func (t uncleanTask) reason() string {
	return fmt.Sprintf("the epilog of attempt %s has failed, and is tried again", t.ID)
}

// Describe adds to a node how its hooks fare, and marks the devices that are withheld. It replaces the slices that it changes.
func (r *Runner) Describe(node *schema.Node) {
	r.mutex.Lock()
	prolog := schema.ProviderStatus{Name: string(schema.Prolog)}
	if r.prologFailure != "" { // That is no fault of the node's until several users' tasks fail on it.
		prolog.Notes = []string{r.prologFailure}
	}
	epilog := schema.ProviderStatus{Name: string(schema.Epilog), Error: r.epilogFailure}
	r.mutex.Unlock()
	for _, task := range r.uncleanTasks() {
		epilog.Error = task.failure
		withheld := devicesOf(task.Allocation)
		node.Devices = slices.Clone(node.Devices)
		for index := range node.Devices {
			if device := &node.Devices[index]; device.Healthy && slices.Contains(withheld, deviceKey{device.Type, device.ID}) {
				device.Healthy, device.Reason = false, task.reason()
			}
		}
	}
	node.Providers = slices.Clone(node.Providers)
	if r.options.Prolog != "" {
		node.Providers = append(node.Providers, prolog)
	}
	if r.options.Epilog != "" {
		node.Providers = append(node.Providers, epilog)
	}
	slices.SortFunc(node.Providers, func(a, b schema.ProviderStatus) int { return cmp.Compare(a.Name, b.Name) })
}
