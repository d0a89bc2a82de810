//go:build unix

package attach

import (
	"os"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

// passedSignals are those that go on to the command.
var passedSignals = map[os.Signal]session.Signal{
	syscall.SIGINT: "INT", syscall.SIGTERM: "TERM", syscall.SIGQUIT: "QUIT", syscall.SIGUSR1: "USR1", syscall.SIGUSR2: "USR2",
}

// screenSignals are those after which the terminal may have another size, or other settings.
var screenSignals = []os.Signal{syscall.SIGWINCH, syscall.SIGCONT}
