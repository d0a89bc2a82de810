//go:build linux

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// sitePatience bounds each wait for a site.
const sitePatience = 2 * time.Minute

// site is a batch system of one node, used through its commands.
type site struct {
	b   *testing.B
	dir string
	env []string
}

// isolateNetwork gives the calling goroutine, and what it starts, a network with only a loopback.
func isolateNetwork(b *testing.B) {
	if os.Geteuid() != 0 {
		b.Skip("cgroups and a network namespace need root")
	}
	runtime.LockOSThread() // Never unlocked, so that the thread ends with the benchmark.
	check(b, unix.Unshare(unix.CLONE_NEWNET))
	socket := must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))(b)
	defer func() { _ = unix.Close(socket) }()
	loopback, alias := must(unix.NewIfreq("lo"))(b), must(unix.NewIfreq("lo:1"))(b)
	loopback.SetUint16(unix.IFF_UP)
	check(b, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback))
	// With no address but 127.0.0.1, the C library resolves nothing for Slurm.
	check(b, alias.SetInet4Addr([]byte{127, 0, 0, 2}))
	check(b, unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias))
}

func newSite(b *testing.B) *site {
	dir := must(os.MkdirTemp("", "clusterctl-site-"))(b) // Short, since it holds sockets.
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	return &site{b: b, dir: dir, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}}
}

func (s *site) command(program string, arguments ...string) *exec.Cmd {
	command := exec.Command(program, arguments...)
	command.Dir, command.Env = s.dir, s.env
	return command
}

func (s *site) try(program string, arguments ...string) (string, error) {
	stdout, err := output(s.command(program, arguments...))
	return string(stdout), err
}

func (s *site) do(program string, arguments ...string) string {
	return must(s.try(program, arguments...))(s.b)
}

// await repeats a command until it succeeds and its output holds want.
func (s *site) await(want, program string, arguments ...string) {
	for deadline := time.Now().Add(sitePatience); ; time.Sleep(50 * time.Millisecond) {
		got, err := s.try(program, arguments...)
		if err == nil && strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			s.b.Fatalf("%s does not say %q, but %q: %v", program, want, got, err)
		}
	}
}

// serve runs a daemon until the benchmark ends.
func (s *site) serve(program string, arguments ...string) {
	log := must(os.Create(filepath.Join(s.dir, filepath.Base(program)+".log")))(s.b)
	daemon := s.command(program, arguments...)
	daemon.Stdout, daemon.Stderr = log, log
	daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	check(s.b, daemon.Start())
	s.b.Cleanup(func() {
		_, _, _ = daemon.Process.Signal(syscall.SIGTERM), daemon.Wait(), log.Close()
		if text, _ := os.ReadFile(log.Name()); s.b.Failed() {
			s.b.Logf("%s: %.2000s", program, text)
		}
	})
}
