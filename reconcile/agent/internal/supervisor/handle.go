//go:build linux

package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// stopsPipe carries a role.StopRequest a line to the supervisor.
	stopsPipe = "stops"
	// newsPipe carries a byte from the supervisor whenever there is more to read in the directory.
	newsPipe = "news"
)

// Handle is the agent's hold on one attempt's supervisor, living or not.
type Handle struct {
	// IsAfterReboot says that the attempt is of an earlier boot. Its record may not say so, since a
	// power cut can take the record of a start with it.
	IsAfterReboot bool

	dir string
	// child is nil unless this process started the supervisor.
	child *exec.Cmd
}

// Adopt returns the handle of an attempt that an earlier agent started, or was about to.
func Adopt(dir string) *Handle { return &Handle{dir: dir} }

// Start starts a supervisor in dir, which has no record yet and has an absolute path. After an error nothing runs.
func Start(dir string, plan Plan) (*Handle, error) {
	if err := (Record{Group: plan.Group}).Save(dir); err != nil {
		return nil, err
	}
	order, err := json.Marshal(plan.order())
	if err != nil {
		return nil, err
	}
	child, input, err := startSupervisor(dir)
	if err != nil {
		return nil, err
	}
	// The group is made while the supervisor loads. Without its whole order it exits, which Wait then sees.
	if err := confine(plan, child.Process.Pid); err != nil {
		_, _, _ = input.Close(), child.Wait(), plan.Group.Destroy(context.Background())
		return &Handle{dir: dir}, Record{Group: plan.Group, Exit: Misplaced(err)}.Save(dir)
	}
	_, _ = input.Write(order)
	_ = input.Close()
	return &Handle{dir: dir, child: child}, nil
}

func confine(plan Plan, supervisor int) error {
	if err := plan.Host.Enlist(supervisor); err != nil {
		return fmt.Errorf("its node takes no task now: %w", err)
	}
	if err := cgroup.Create(plan.Group, plan.Limits); err != nil {
		return fmt.Errorf("cannot make the task's cgroup: %w", err)
	}
	return nil
}

// startSupervisor gives it a session of its own, and nothing of the agent's environment. It waits for its order on input.
func startSupervisor(dir string) (child *exec.Cmd, input io.WriteCloser, err error) {
	stops, stopsErr := makePipe(filepath.Join(dir, stopsPipe))
	news, newsErr := makePipe(filepath.Join(dir, newsPipe))
	defer closeAll(stops, news)
	if err := errors.Join(stopsErr, newsErr); err != nil {
		return nil, nil, err
	}
	child = &exec.Cmd{
		Path: role.Program, Args: []string{role.Supervisor, dir}, Env: role.Environment(), Dir: "/",
		ExtraFiles: []*os.File{stops, news}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if input, err = child.StdinPipe(); err != nil {
		return nil, nil, err
	}
	return child, input, child.Start()
}

func makePipe(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// Stop has the supervisor send the stop signal, and SIGKILL after grace, or if that is nil after the
// plan's. A later request can only bring the SIGKILL forward.
func (h *Handle) Stop(grace *schema.Duration) error {
	return h.request(role.StopRequest{Grace: (*time.Duration)(grace)})
}

// Evict is Stop, which begins with the task's warning if it has one.
func (h *Handle) Evict(grace *schema.Duration) error {
	return h.request(role.StopRequest{Grace: (*time.Duration)(grace), Warns: true})
}

func (h *Handle) request(stop role.StopRequest) error {
	pipe, err := os.OpenFile(filepath.Join(h.dir, stopsPipe), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		err = errors.Join(json.NewEncoder(pipe).Encode(stop), pipe.Close())
	}
	if errors.Is(err, syscall.ENXIO) || errors.Is(err, syscall.EPIPE) || errors.Is(err, fs.ErrNotExist) {
		return nil // The supervisor is gone.
	}
	return err
}

// Wait returns the record with its exit, once every process of the attempt is gone. Until then
// it calls news whenever the record or the output may have grown. After an error, nothing is
// known of the attempt, and Wait may be called again.
func (h *Handle) Wait(ctx context.Context, news func()) (Record, error) {
	if err := h.awaitSupervisor(ctx, news); err != nil {
		if child := h.child; child != nil {
			h.child = nil
			go func() { _ = child.Wait() }()
		}
		return Record{}, err
	}
	if h.child != nil {
		_ = h.child.Wait()
		h.child = nil
		reapCopiers(ReadRecord(h.dir))
	}
	content, err := os.ReadFile(filepath.Join(h.dir, role.RecordFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Record{}, err
	}
	var record Record
	if json.Unmarshal(content, &record) == nil && record.Exit != nil {
		return record, nil
	}
	return h.recoverLost(ctx, record)
}

// reapCopiers waits for none of them, since one may hang on a file server.
func reapCopiers(record Record) {
	for _, pid := range record.Copiers {
		go func() { _, _ = syscall.Wait4(pid, nil, 0, nil) }()
	}
}

func (h *Handle) awaitSupervisor(ctx context.Context, news func()) error {
	pipe, err := os.OpenFile(filepath.Join(h.dir, newsPipe), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer closeAll(pipe)
	defer context.AfterFunc(ctx, func() { closeAll(pipe) })()
	for buffer := make([]byte, 1024); err == nil; _, err = pipe.Read(buffer) {
		news()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("watching the supervisor: %w", err)
}

// recoverLost does the rest of the work of a supervisor that died.
func (h *Handle) recoverLost(ctx context.Context, record Record) (Record, error) {
	record.Group.Kill() // This also thaws a group that the supervisor left frozen.
	if err := killLeftovers(ctx, record.Process); err != nil {
		return Record{}, err
	}
	// A group that is empty and cannot be removed holds up nothing.
	if record.Group.Destroy(ctx) != nil && ctx.Err() != nil {
		return Record{}, ctx.Err()
	}
	switch boot := record.Process.BootID; {
	case boot == "" && !h.IsAfterReboot:
		record.Exit = Lost("its start was cut short")
	case boot == role.BootID():
		record.Exit = Lost("its supervisor died")
	default:
		record.Exit = Lost("its node was restarted")
	}
	record.Folder.RemoveIfEmpty()
	// If this fails, the next agent comes to the same verdict.
	_ = record.Save(h.dir)
	return record, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
