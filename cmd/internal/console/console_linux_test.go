package console

import (
	"os"
	"testing"
)

func TestColorNeedsATerminalAndNoObjection(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	file, err := os.Create(t.TempDir() + "/output")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for _, c := range []struct {
		stream        *os.File
		flag          bool
		noColor, term string
		want          string
	}{
		{terminal, false, "", "xterm", "\x1b[31mtext\x1b[0m"},
		{terminal, true, "", "xterm", "text"},
		{terminal, false, "1", "xterm", "text"},
		{terminal, false, "", "dumb", "text"},
		{file, false, "", "xterm", "text"},
	} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		if got := (&Console{NoColor: c.flag}).Palette(c.stream).Paint(Red, "text"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
