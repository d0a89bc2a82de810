package plugin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/schema"
)

func FuzzDescription(f *testing.F) {
	f.Add([]byte(`{"protocol": 1, "type": "example.com/fpga", "steps": ["watch"]}`))
	f.Add([]byte(`{"protocol": 1, "type": "nvidia.com/gpu"}`))
	f.Add([]byte(`{"protocol": 2, "kind": 7}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		self, err := readDescription(output)
		if err == nil && (self.Protocol != protocolVersion || !self.Type.IsDeviceType() || self.Type == "nvidia.com/gpu") {
			t.Errorf("%q is accepted as %+v", output, self)
		}
	})
}

func FuzzList(f *testing.F) {
	const own = "example.com/fpga"
	f.Add([]byte(`{"devices": [{"id": "b", "index": 3, "healthy": true, "path": "/dev/null", "numa_node": 0, "group": "g"},
		{"id": "a", "healthy": false, "reason": "hot\u001b", "more_files": ["/dev/gone"]}], "notes": ["n"]}`))
	f.Add([]byte(`{"devices": [{"id": "a", "healthy": true}, {"id": "a", "healthy": true}]}`))
	f.Add([]byte(`{"devices": []}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		facts, err := readList(output, own)
		if err != nil {
			if len(facts.Devices) > 0 {
				t.Errorf("a refused list gives %+v", facts.Devices)
			}
			return
		}
		node := schema.Node{Name: "node"}
		for _, device := range facts.Devices {
			if device.Type != own || device.Healthy != (device.Reason == "") || (device.Path == "") != (device.Major == nil) {
				t.Errorf("%q gives %+v", output, device)
			}
			node.Devices = append(node.Devices, device.Device)
		}
		if err := node.Validate(); err != nil || !json.Valid(output) || len(facts.Notes) > maxNotes || len(facts.Notes)+len(facts.Devices) == 0 {
			t.Errorf("%q gives %+v, %v", output, facts, err)
		}
	})
}

func FuzzPreparation(f *testing.F) {
	f.Add([]byte(`{"env": {"FPGA": "0"}, "files": ["/dev/null"], "notes": ["n"]}`))
	f.Add([]byte(`{"env": {"LD_PRELOAD": "x"}}`))
	f.Add([]byte(`{"env": {"A=B": "\u0000"}, "files": ["null"]}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		preparation, _ := readPreparation(output)
		for name, value := range preparation.Env {
			if name == "" || name == "PATH" || strings.HasPrefix(name, "LD_") || strings.Contains(name, "=") || strings.Contains(name+value, "\x00") {
				t.Errorf("a task would get %q=%q", name, value)
			}
		}
		for _, path := range preparation.Files {
			if !strings.HasPrefix(path, "/") {
				t.Errorf("a task would get the file %q", path)
			}
		}
	})
}
