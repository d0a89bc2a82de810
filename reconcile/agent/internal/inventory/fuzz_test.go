package inventory

import (
	"path"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func FuzzKeptAnswers(f *testing.F) {
	f.Add([]byte(`{"p": {"attributes": {"rack": "r1"}, "devices": [{"type": "gpu", "id": "a", "index": 0, "files": ["/dev/a"]}]}}`))
	f.Add([]byte(`{"p": {"devices": [{"type": "gpu", "id": "a", "files": ["a"]}]}}`))
	f.Add([]byte(`{"p": {"devices": [{"type": "cpu", "index": -1}]}}`))
	f.Fuzz(func(t *testing.T, answers []byte) {
		node := schema.Node{Name: "node"}
		facts := (&Inventory{options: Options{Base: node, Answers: answers}}).kept(&member{name: "p"})
		node.Attributes = facts.Attributes
		for _, device := range facts.Devices {
			if device.Healthy {
				t.Errorf("%+v would be handed out, though no provider has seen it", device)
			}
			for _, file := range filesOf(device) {
				if !path.IsAbs(file) {
					t.Errorf("a device has the file %q", file)
				}
			}
			node.Devices = append(node.Devices, device.Device)
		}
		if err := node.Validate(); err != nil {
			t.Error(err)
		}
	})
}
