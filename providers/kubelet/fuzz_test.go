package kubelet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/clusterctl/clusterctl/schema"
)

// FuzzListAfterMemory reads what an earlier run left, and then a plugin's list of ids.
func FuzzListAfterMemory(f *testing.F) {
	f.Add(`{"devices": [{"type": "a.com/b", "id": "y", "index": 0}], "files": {"y": ["/dev/null"]}}`, "x y z")
	f.Add(`{"devices": [{"type": "a.com/b", "id": "x", "index": -1}]}`, "x")
	f.Add(`{"devices": [{"type": "a.com/b", "id": "x", "index": 1}, {"type": "a.com/b", "id": "y", "index": 1}]}`, "x y")
	f.Add(`null`, "x x")
	const name = "a.com/b"
	f.Fuzz(func(t *testing.T, remembered, ids string) {
		dir := t.TempDir()
		content := fmt.Appendf(nil, `{"format": 1, "boot": %q, "resources": {%q: %s}}`, bootID(), name, remembered)
		if err := os.WriteFile(filepath.Join(dir, memoryFile), content, 0o600); err != nil {
			t.Fatal(err)
		}
		resources, _ := load(dir)
		known := resources[name]
		if known == nil {
			return
		}
		var listed []*v1beta1.Device
		for id := range strings.FieldsSeq(ids) {
			listed = append(listed, &v1beta1.Device{ID: id, Health: v1beta1.Healthy})
		}
		freshErr, err := new(resource).take(name, listed), known.take(name, listed)
		if (freshErr == nil) != (err == nil) {
			t.Errorf("the list gives %v after this memory, and %v after none", err, freshErr)
		}
		if err := (&schema.Node{Name: "node", Devices: known.Devices}).Validate(); err != nil {
			t.Error(err)
		}
	})
}
