//go:build linux

package supervisor

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
)

// Renew passes a renewal to the supervisor in dir, and never waits. It fails if there is none
// yet or any more, or if that one is paused and its pipe has filled.
func Renew(dir string, renewal role.Renewal) error { return tell(dir, role.LeasePipe, renewal) }

func tell[News role.Renewal | role.Signals](dir, pipeName string, news News) error {
	line, err := json.Marshal(news)
	if err != nil {
		return err
	}
	// An os.File would wait for room in the pipe.
	pipe, err := syscall.Open(filepath.Join(dir, pipeName), os.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_, err = syscall.Write(pipe, append(line, '\n'))
	return errors.Join(err, syscall.Close(pipe))
}
