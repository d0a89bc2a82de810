//go:build linux

package role

import (
	"bufio"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestAChildThatStartsDuringALookGetsTheSignal(t *testing.T) {
	shell := exec.Command("sh", "-c", `trap 'exit 7' TERM; echo set; read go; sh -c 'echo started; exec sleep 30' </dev/null; exit 1`)
	input, _ := shell.StdinPipe()
	output, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(output)
	lines.Scan()
	listed := descendants()
	_ = input.Close()
	lines.Scan()

	stop := newStopper(syscall.SIGTERM, time.Minute, false)
	stop.look(listed)
	stop.look(descendants())
	if signalled := len(stop.signalled); signalled != 2 {
		t.Errorf("%d processes got the signal, want the shell and its child", signalled)
	}
	if err := shell.Wait(); shell.ProcessState.ExitCode() != 7 {
		t.Errorf("the shell ended with %v, and not by its trap", err)
	}
}
