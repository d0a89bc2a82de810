//go:build linux && cgo && interop

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
)

// addPyTorch copies the installation that is on PATH into an image, at another place, with the C library that it needs.
func addPyTorch(t *testing.T, image imagetest.Image) {
	torchrun, err := exec.LookPath("torchrun")
	if err != nil {
		t.Fatal(err)
	}
	var system []imagetest.File
	for _, pattern := range []string{"/lib*/ld-linux*", "/lib/*-linux-gnu/lib[cm].so.6", "/lib/*-linux-gnu/librt.so.1", "/lib/*-linux-gnu/libdl.so.2",
		"/lib/*-linux-gnu/libpthread.so.0", "/lib/*-linux-gnu/libutil.so.1", "/lib/*-linux-gnu/libresolv.so.2", "/lib/*-linux-gnu/libmvec.so.1"} {
		libraries, _ := filepath.Glob(pattern)
		for _, library := range libraries {
			system = append(system, imagetest.HostFile(t, library, library))
		}
	}
	image.Add(system...)
	imagetest.Run(t, "umoci", "insert", "--image", image.Name(), filepath.Dir(filepath.Dir(torchrun)), "/opt/conda")
	image.Configure("--config.env=PATH=/opt/conda/bin:/bin", "--config.env=GLOO_SOCKET_IFNAME=lo")
}

func TestInteropTrainsFromAnImageOnTwoAgents(t *testing.T) {
	c := newImageCluster(t)
	addPyTorch(t, c.shell)
	ref := c.registry.Push(c.shell, "pytorch:v1")
	c.startNode("a")
	c.startNode("b")
	c.write("train.py", readFile(t, "testdata/pytorch/world.py")+`assert torch.__file__.startswith("/opt/conda/")`+"\n")
	c.run("run", "--name", "boxed", "--image", string(ref), "--nodes", "2", "--cpu", "0.5", "--",
		"sh", "-c", "CUDA_VISIBLE_DEVICES= exec python -m torch.distributed.run train.py")
	if places := c.wantWorld("boxed", 2); !slices.Equal(places, []string{"a []", "b []"}) {
		t.Errorf("the workers were at %s", strings.Join(places, " and "))
	}
	t.Logf("the pull took %s", c.job("boxed").Tasks[0].Pulled)
}
