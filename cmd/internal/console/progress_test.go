package console

import (
	"strings"
	"testing"
	"time"
)

func TestProgressIsDrawnWhenDueAndCleared(t *testing.T) {
	var screen strings.Builder
	bar := &Progress{stream: &screen, label: "Working", cells: 4, due: time.Now().Add(time.Hour)}
	bar.Set(0.25)
	bar.Clear()
	bar.due = time.Time{}
	bar.Set(0.5)
	bar.Clear()
	if want := "\rWorking [##  ]  50%\r\x1b[K"; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}

func TestProgressNeedsATerminal(t *testing.T) {
	var file strings.Builder
	bar := (&Console{Err: &file}).Progress("Working")
	bar.due = time.Time{}
	bar.Set(0.5)
	bar.Clear()
	if file.Len() > 0 {
		t.Errorf("wrote %q", file.String())
	}
}
