package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const (
	// progressDelay keeps a bar from flashing up for short work.
	progressDelay    = 500 * time.Millisecond
	progressInterval = 100 * time.Millisecond
	widestBar        = 40
)

// Progress is a bar on standard error. It shows only on a terminal, once the work has taken a while.
type Progress struct {
	stream io.Writer
	label  string
	// cells is the length of the bar, and is not above 0 if there is to be none.
	cells int
	due   time.Time
	shown bool
}

// Progress returns a bar for work that starts now. Its caller clears it before any other output.
func (c *Console) Progress(label string) *Progress {
	bar := &Progress{stream: c.Err, label: label, due: time.Now().Add(progressDelay)}
	if os.Getenv("TERM") != "dumb" {
		bar.cells = min(c.ErrWidth()-len(label+" [] 100% "), widestBar)
	}
	return bar
}

// Set shows the part that is done, from 0 to 1. It is cheap to call often.
func (p *Progress) Set(done float64) {
	if p.cells <= 0 || time.Now().Before(p.due) {
		return
	}
	p.shown, p.due = true, time.Now().Add(progressInterval)
	fmt.Fprintf(p.stream, "\r%s [%-*s] %3d%%", p.label, p.cells, strings.Repeat("#", int(done*float64(p.cells))), int(done*100))
}

// Clear removes the bar.
func (p *Progress) Clear() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.stream, "\r\x1b[K")
	}
}
