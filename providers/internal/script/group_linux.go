package script

import (
	"errors"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// runInGroup leaves no process of the command's group behind, however the command ends.
func runInGroup(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	// Until the leader is reaped, its id cannot pass to another group.
	leader := command.Process.Pid
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, leader, &info, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	_ = unix.Kill(-leader, unix.SIGKILL)
	return command.Wait()
}
