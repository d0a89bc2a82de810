package hosting

import (
	"log/slog"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// serverPatience is how long the start of an agent's unit waits for a server.
const serverPatience = 10 * time.Second

// notifyReady tells systemd that the unit has started, and what `systemctl status` is to show.
// It does nothing in a process that is not the main one of a unit with Type=notify.
func notifyReady(logger *slog.Logger, status string) {
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady+"\nSTATUS="+status); err != nil {
		logger.Warn("cannot tell systemd that the start is complete", "error", err)
	}
}

// notifyAgentReady returns what to call when the node has joined. If that takes longer than patience,
// the unit counts as started anyway: an agent whose server is away has its tasks to look after,
// so it must neither hold up a boot nor be killed for a slow start.
func notifyAgentReady(logger *slog.Logger, patience time.Duration) (joined func()) {
	var first sync.Once
	time.AfterFunc(patience, func() {
		first.Do(func() { notifyReady(logger, "Has not joined yet, and keeps trying") })
	})
	return func() {
		first.Do(func() {}) // This silences the timer, or waits until it has spoken.
		notifyReady(logger, "Has joined the cluster")
	}
}
