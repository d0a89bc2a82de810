//go:build linux && cgo

package nvidia

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzDriverFiles(f *testing.F) {
	for _, seed := range []string{"config 1\ngpu0/gi1/ci0/access 13\n", "1\n", "-1\n", "gpu0 \n\x00 x"} {
		f.Add(seed)
	}
	files := hostFiles(f.TempDir())
	f.Fuzz(func(t *testing.T, text string) {
		const known = "gpu7/gi2/access"
		for name, content := range map[string]string{
			"proc/driver/nvidia-caps/mig-minors": text + "\n" + known + " 42\n",
			"sys/bus/pci/devices/card/numa_node": text,
		} {
			path := files.path(name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		if minors := files.capabilities(); minors[known] != 42 || len(minors) > strings.Count(text, "\n")+2 {
			t.Errorf("after %q, the capabilities are %v", text, minors)
		}
		if node := files.numaNode("card"); node != nil && (*node < 0 || len(strings.Fields(text)) != 1) {
			t.Errorf("%q gives the NUMA node %d", text, *node)
		}
	})
}
