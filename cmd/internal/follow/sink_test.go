package follow

import (
	"errors"
	"strings"
	"sync"
	"testing"
)

func TestLinesOfTasksStayWhole(t *testing.T) {
	var output strings.Builder
	var turn sync.Mutex
	first, second := lineWriter{to: &output, turn: &turn, prefix: "[0] "}, lineWriter{to: &output, turn: &turn, prefix: "[1] "}
	endless := strings.Repeat("x", maxLineBytes)
	err := errors.Join(first.write([]byte("a\nhal")), second.write([]byte("b\n\n")), first.write([]byte("f\nlast")),
		second.write([]byte(endless)), first.flush(), second.flush())
	if want := "[0] a\n[1] b\n[1] \n[0] half\n[1] " + endless + "\n[0] last\n"; err != nil || output.String() != want {
		t.Errorf("output = %.100q, %v", &output, err)
	}
}
