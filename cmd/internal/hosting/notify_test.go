//go:build linux

package hosting

import (
	"log/slog"
	"net"
	"path/filepath"
	"testing"
)

func TestAnAgentWhoseServerIsAwayStartsAndSaysSo(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "notify")
	systemd, err := net.ListenPacket("unixgram", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = systemd.Close() }()
	t.Setenv("NOTIFY_SOCKET", socket)
	expect := func(want string) {
		t.Helper()
		message := make([]byte, 100)
		length, _, err := systemd.ReadFrom(message)
		if got := string(message[:length]); got != want {
			t.Errorf("systemd got %q, %v; want %q", got, err, want)
		}
	}
	joined := notifyAgentReady(slog.New(slog.DiscardHandler), 0)
	expect("READY=1\nSTATUS=Has not joined yet, and keeps trying")
	joined()
	expect("READY=1\nSTATUS=Has joined the cluster")
}
