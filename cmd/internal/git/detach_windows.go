package git

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// detach leaves ssh no visible console to ask on.
func detach(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
}
