//go:build unix

package slurm

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/clusterctl/clusterctl/schema"
)

// passedSignals are those that srun and a job's first process pass on.
var passedSignals = map[os.Signal]schema.Signal{
	syscall.SIGHUP: "HUP", syscall.SIGINT: "INT", syscall.SIGQUIT: "QUIT", syscall.SIGUSR1: "USR1", syscall.SIGUSR2: "USR2",
	syscall.SIGALRM: "ALRM", syscall.SIGXCPU: "XCPU",
}

// ignoreBackgroundReads has a read of the terminal fail where it would stop the process.
func ignoreBackgroundReads() { signal.Ignore(syscall.SIGTTIN) }
