//go:build linux

package supervisor

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/agenttest"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
)

// FuzzRecord saves a record over whatever was there, since Save writes in place.
func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"started_at": "2026-01-02T03:04:05Z", "exit": {"code": 3}, "output_end": 9}`), []byte("old"))
	f.Add([]byte(`{"output_end": 9, "exit": {"co`), bytes.Repeat([]byte("}"), 2*role.RecordBytes))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content, earlier []byte) {
		path := filepath.Join(dir, role.RecordFile)
		agenttest.Must(t, os.WriteFile(path, content, 0o600))
		record := ReadRecord(dir)
		want, err := json.Marshal(record)
		if err != nil { // Go reads some zones of time that it does not write.
			return
		}
		if !json.Valid(content) && string(want) != "{}" {
			t.Errorf("a torn record reads as %s", want)
		}
		agenttest.Must(t, os.WriteFile(path, earlier, 0o600))
		agenttest.Must(t, record.Save(dir))
		if got, _ := json.Marshal(ReadRecord(dir)); !bytes.Equal(got, want) {
			t.Errorf("%s is read back as %s", want, got)
		}
	})
}
