package kubelet

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	memoryFile   = "clusterctl-devices.json"
	memoryFormat = 1
)

// memory is what the next run of the agent needs. It holds for one boot, since the next may give
// a device's file to its neighbour.
type memory struct {
	Format    int                           `json:"format"`
	Boot      string                        `json:"boot"`
	Resources map[schema.Resource]*resource `json:"resources"`
}

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id))
}

// load returns what an earlier run knew. A damaged file counts as none.
func load(dir string) (map[schema.Resource]*resource, error) {
	path := filepath.Join(dir, memoryFile)
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var stored memory
	err = json.Unmarshal(content, &stored)
	if stored.Format > memoryFormat {
		return nil, fmt.Errorf("%s has format %d, and this agent knows format %d: upgrade it", path, stored.Format, memoryFormat)
	}
	resources := map[schema.Resource]*resource{}
	if err == nil && stored.Boot == bootID() {
		for name, known := range stored.Resources {
			if known != nil && known.isSound(name) {
				resources[name] = known
			}
		}
	}
	return resources, nil
}

// isSound keeps out damaged indexes, which would have every list of the plugin refused.
func (r *resource) isSound(name schema.Resource) bool {
	isStranger := func(device schema.Device) bool { return device.Type != name }
	return len(r.Devices) > 0 && !slices.ContainsFunc(r.Devices, isStranger) && (&schema.Node{Name: "node", Devices: r.Devices}).Validate() == nil
}

// save needs the mutex. It does not sync, since nothing is kept past a reboot.
func (p *provider) save() {
	if !p.hosting || len(p.resources) == 0 {
		return
	}
	path := filepath.Join(p.dir, memoryFile)
	content, err := json.Marshal(memory{Format: memoryFormat, Boot: bootID(), Resources: p.resources})
	if err == nil {
		err = os.WriteFile(path+".new", content, 0o600)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	p.memoryError = err
}
