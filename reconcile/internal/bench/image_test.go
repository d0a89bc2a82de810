//go:build linux

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/imagetest"
)

// BenchmarkRunImage times the whole of `clusterctl run -- true`: with no image, and with a cached one by its digest and by
// its tag, which a registry on loopback is asked about. It also times `runc run` alone on the same image. They take turns.
func BenchmarkRunImage(b *testing.B) {
	image, registry := imagetest.NewShell(b).Configure("--config.cmd=true"), imagetest.StartRegistry(b, false)
	tag := registry.Push(image, "shell:v1")
	digest, _ := registry.Inspect(tag)
	own := startOwnSite(b, "--plain-http-registry", registry.Host)
	commands := map[string][]string{
		"plain-ms":  {clusterctl(b), "run", "--", "true"},
		"digest-ms": {clusterctl(b), "run", "--image", string(tag) + "@" + string(digest), "--", "true"},
		"tag-ms":    {clusterctl(b), "run", "--image", string(tag), "--", "true"},
	}
	if _, err := exec.LookPath("runc"); err == nil {
		bundle := filepath.Join(own.dir, "bundle")
		own.do("umoci", "unpack", "--image", image.Name(), bundle)
		config := filepath.Join(bundle, "config.json")
		check(b, os.WriteFile(config, []byte(strings.Replace(string(must(os.ReadFile(config))(b)), `"terminal": true`, `"terminal": false`, 1)), 0o600))
		commands["runc-ms"] = []string{"runc", "--root", filepath.Join(own.dir, "runc"), "run", "--bundle", bundle, filepath.Base(own.dir)}
	}
	times := map[string][]float64{}
	for range 1 + trivialRuns {
		for name, command := range commands {
			times[name] = append(times[name], own.millisecondsOf(command[0], command[1:]...))
		}
	}
	figures := map[string]float64{}
	for name, all := range times {
		figures[name] = slices.Sorted(slices.Values(all[1:]))[trivialRuns/2] // The first has pulled the image.
	}
	report(b, figures)
}
