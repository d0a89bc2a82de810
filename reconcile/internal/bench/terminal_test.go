//go:build linux

package bench

import (
	"bufio"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/creack/pty"
)

const keystrokes = 500

// echoProgram echoes each key itself, as a shell does, once it has printed a "!".
var echoProgram = []string{"sh", "-c", "stty raw -echo; printf !; exec cat"}

// BenchmarkKeystrokeEcho times a key's way back to the screen through `exec -it`, over TLS, less
// that through a local terminal. It also times the whole of `exec -- true`.
func BenchmarkKeystrokeEcho(b *testing.B) {
	isolateNetwork(b)
	s := startOwnSite(b, "--tls")
	s.do(clusterctl(b), "submit", "--name", "host", "--", "sleep", "3600")
	defer s.await("cancelled", clusterctl(b), "jobs", "host")
	defer s.do(clusterctl(b), "cancel", "host")
	remote := echoMilliseconds(b, s.command(clusterctl(b), append([]string{"exec", "-it", "host", "--"}, echoProgram...)...))
	local := echoMilliseconds(b, s.command(echoProgram[0], echoProgram[1:]...))
	var starts []float64
	for range trivialRuns {
		starts = append(starts, s.millisecondsOf(clusterctl(b), "exec", "host", "--", "true"))
	}
	slices.Sort(starts)
	const median, slowest = keystrokes / 2, keystrokes * 99 / 100
	report(b, map[string]float64{"added-ms": remote[median] - local[median], "p99-ms": remote[slowest], "exec-true-ms": starts[trivialRuns/2]})
}

// echoMilliseconds returns the time of each key's echo, in rising order.
func echoMilliseconds(b *testing.B, command *exec.Cmd) (times []float64) {
	terminal := must(pty.Start(command))(b)
	defer func() { _, _ = terminal.Close(), command.Wait() }()
	screen := bufio.NewReader(terminal)
	must(screen.ReadString('!'))(b)
	for range keystrokes {
		time.Sleep(5 * time.Millisecond) // Between a typist's keys, every process on the way falls asleep.
		times = append(times, 1000*secondsOf(func() {
			must(io.WriteString(terminal, "k"))(b)
			must(screen.ReadString('k'))(b)
		}))
	}
	slices.Sort(times)
	return times
}
