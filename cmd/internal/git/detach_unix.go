//go:build unix

package git

import (
	"os/exec"
	"syscall"
)

// detach leaves ssh no terminal to ask on, and makes git's helpers end with it.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
