//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/schema"
)

// programs is the folder of what build has built.
var programs string

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "clusterctl-bench-"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(programs)
	os.Exit(code)
}

// The programs under test, each built when it is first needed.
var (
	clusterctl = build("cmd/clusterctl")
	converter  = build("examples/traces")
)

func build(source string) func(*testing.B) string {
	program := sync.OnceValues(func() (string, error) {
		path := filepath.Join(programs, filepath.Base(source))
		const lazily = "-ldflags=-extldflags=-Wl,-z,lazy" // As the Makefile links it.
		_, err := output(exec.Command("go", "build", "-buildvcs=false", lazily, "-o", path, "github.com/clusterctl/clusterctl/"+source))
		return path, err
	})
	return func(b *testing.B) string { return must(program())(b) }
}

// output returns what a command prints, and puts its standard error in the error.
func output(command *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return stdout, err
}

func must[Value any](value Value, err error) func(*testing.B) Value {
	return func(b *testing.B) Value {
		b.Helper()
		check(b, err)
		return value
	}
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// report replaces the time per iteration by figures that say more.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}

func loadSpec(b *testing.B, text string) *schema.Spec {
	path := filepath.Join(b.TempDir(), "main.hcl")
	check(b, os.WriteFile(path, []byte(text), 0o600))
	return withSharing(b, must(config.Load(path, config.Options{}))(b))
}
