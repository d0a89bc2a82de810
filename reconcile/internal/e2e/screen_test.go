//go:build linux

package e2e

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// transcript collects what a command writes.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.text.String()
}

// screen is a user's terminal of 30 rows and 100 columns, with one command running in it.
type screen struct {
	*cluster
	daemon
	keyboard, terminal *os.File
	shown              *transcript
	// settings are the terminal's before the command.
	settings unix.Termios
}

func (c *cluster) openScreen(arguments ...string) *screen {
	c.t.Helper()
	keyboard, terminal, err := pty.Open()
	c.must(err)
	s := &screen{cluster: c, keyboard: keyboard, terminal: terminal, shown: new(transcript)}
	c.t.Cleanup(func() {
		_, _ = terminal.Close(), keyboard.Close()
		c.t.Logf("the screen of %q:\n%q", arguments, s.shown)
	})
	s.resize(30, 100)
	s.settings = s.presentSettings()
	command := c.command(arguments...)
	command.Env = append(command.Env, "TERM=vt220")
	command.Stdin, command.Stdout, command.Stderr = terminal, terminal, terminal
	command.SysProcAttr.Setsid, command.SysProcAttr.Setctty = true, true
	s.daemon = c.launch(command)
	go func() { _, _ = io.Copy(s.shown, keyboard) }()
	return s
}

func (s *screen) presentSettings() unix.Termios {
	settings, err := unix.IoctlGetTermios(int(s.terminal.Fd()), unix.TCGETS)
	s.must(err)
	return *settings
}

func (s *screen) resize(rows, columns uint16) {
	s.must(pty.Setsize(s.terminal, &pty.Winsize{Rows: rows, Cols: columns}))
}

func (s *screen) press(keys string) {
	_, err := s.keyboard.WriteString(keys)
	s.must(err)
}

func (s *screen) expect(text string) {
	s.t.Helper()
	s.await(text+" on the screen", func() bool { return strings.Contains(s.shown.String(), text) })
}

// expectExit also checks that the terminal is as it was.
func (s *screen) expectExit(code int) {
	s.t.Helper()
	_ = s.Wait()
	if got := s.ProcessState.ExitCode(); got != code {
		s.t.Errorf("the exit code is %d, want %d", got, code)
	}
	if got := s.presentSettings(); got != s.settings {
		s.t.Errorf("the terminal was left as %+v, and was %+v", got, s.settings)
	}
}
