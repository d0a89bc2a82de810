//go:build !unix

package attach

import (
	"os"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

var passedSignals = map[os.Signal]session.Signal{os.Interrupt: "INT", syscall.SIGTERM: "TERM"}

// screenSignals is empty, so a terminal keeps its first size.
var screenSignals []os.Signal
