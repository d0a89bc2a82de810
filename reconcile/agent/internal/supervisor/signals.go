//go:build linux

package supervisor

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// SignalsOf returns what a supervisor needs to know of an attempt's signals, with this machine's numbers.
func SignalsOf(ordered protocol.Signalling) role.Signals {
	signals := role.Signals{Stop: numberOf(ordered.StopSignal)}
	if ordered.Warn != "" {
		warning, notice, _ := ordered.Warn.Parts() // The server has checked it.
		signals.Warning, signals.Notice, signals.TimeLimit = numberOf(warning), time.Duration(notice), time.Duration(ordered.TimeLimit)
	}
	for _, sent := range ordered.Sent {
		signals.Sent = append(signals.Sent, role.SentSignal{Signal: numberOf(sent.Signal), Serial: sent.At.UnixNano(), OnlyExec: sent.OnlyExec})
	}
	return signals
}

// numberOf returns 0 for no signal.
func numberOf(signal schema.Signal) syscall.Signal { return unix.SignalNum("SIG" + string(signal)) }

// TellSignals passes signals to the supervisor in dir. Like Renew, it never waits, and fails if that cannot take them now.
func TellSignals(dir string, signals role.Signals) error { return tell(dir, role.SignalsPipe, signals) }
