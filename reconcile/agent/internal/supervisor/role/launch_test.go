//go:build linux

package role

import (
	"io"
	"os"
	"testing"
)

// So a supervisor that was paused past the deadline does not kill a command that started in time.
func TestAClosedPipeCountsAfterTheDeadline(t *testing.T) {
	reports, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll(reports)
	_, _ = writer.WriteString("report")
	if awaitClose(reports, 0) {
		t.Error("a pipe with a writer counts as closed")
	}
	closeAll(writer)
	if !awaitClose(reports, 0) {
		t.Error("a pipe with no writer counts as open")
	}
	if got, err := io.ReadAll(reports); string(got) != "report" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}
