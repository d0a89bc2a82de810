//go:build linux

// Package imagetest makes container images with umoci and skopeo, and serves them from a real registry.
package imagetest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// Run returns the output of a program that must succeed. The test is skipped where it is missing.
func Run(t testing.TB, program string, arguments ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		storetest.Lacks(t, program)
	}
	var complaints bytes.Buffer
	command := exec.Command(program, arguments...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(arguments, " "), err, &complaints)
	}
	return string(output)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// SharedDir returns a temporary folder that every user can enter.
func SharedDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "clusterctl-images-")
	check(t, cmp.Or(err, os.Chmod(dir, 0o755)))
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

// Image is the only one in an OCI layout.
type Image struct {
	t testing.TB
	// Dir is the layout, in which the image has the tag "v1".
	Dir string
}

// New returns an image with no layer. It needs root, as pulling one does.
func New(t testing.TB) Image {
	t.Helper()
	if os.Geteuid() != 0 {
		storetest.Lacks(t, "root")
	}
	image := Image{t, filepath.Join(SharedDir(t), "layout")}
	Run(t, "umoci", "init", "--layout", image.Dir)
	Run(t, "umoci", "new", "--image", image.Name())
	return image
}

// NewShell returns an image that has BusyBox.
func NewShell(t testing.TB) Image {
	t.Helper()
	var files []File
	for applet := range strings.FieldsSeq(Run(t, "busybox", "--list")) {
		if applet != "busybox" {
			files = append(files, File{Name: "bin/" + applet, Type: tar.TypeSymlink, Link: "busybox"})
		}
	}
	program, _ := exec.LookPath("busybox")
	return New(t).Add(append(files, HostProgram(t, program, "bin/busybox")...)...)
}

// HostProgram returns a program of this machine under another name, and the libraries that it loads.
func HostProgram(t testing.TB, program, name string) []File {
	files := []File{HostFile(t, program, name)}
	libraries, _ := exec.Command("ldd", program).Output() // It fails for a static program.
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
		files = append(files, HostFile(t, library, library))
	}
	return files
}

// HostFile returns an executable file of this machine under another name.
func HostFile(t testing.TB, path, name string) File {
	content, err := os.ReadFile(path)
	check(t, err)
	return File{Name: name, Mode: 0o755, Content: string(content)}
}

// Name is the image's for umoci.
func (i Image) Name() string { return i.Dir + ":v1" }

// Ref is the image's for clusterctl and skopeo. Every user can read it from then on.
func (i Image) Ref() schema.ImageRef {
	Run(i.t, "chmod", "-R", "a+rX", i.Dir)
	return schema.ImageRef(schema.LayoutPrefix + i.Name())
}

// File is an entry of a layer. By default it is a regular file, or a folder if its Name ends in "/".
type File struct {
	Name, Content, Link string
	Type                byte
	Mode                int64
	Owner               int
}

// Add adds a layer.
func (i Image) Add(files ...File) Image {
	i.t.Helper()
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for index, file := range files {
		mode := int64(0o644)
		if strings.HasSuffix(file.Name, "/") {
			file.Type, mode = tar.TypeDir, 0o755
		}
		check(i.t, archive.WriteHeader(&tar.Header{
			Name: file.Name, Typeflag: cmp.Or(file.Type, tar.TypeReg), Linkname: file.Link, Size: int64(len(file.Content)),
			Mode: cmp.Or(file.Mode, mode), Uid: file.Owner, Gid: file.Owner, ModTime: time.Unix(1e9+int64(index), 0),
		}))
		_, err := archive.Write([]byte(file.Content))
		check(i.t, err)
	}
	path := filepath.Join(filepath.Dir(i.Dir), "layer.tar")
	check(i.t, cmp.Or(archive.Close(), os.WriteFile(path, layer.Bytes(), 0o600)))
	Run(i.t, "umoci", "raw", "add-layer", "--image", i.Name(), path)
	return i
}

// Configure passes flags to `umoci config`.
func (i Image) Configure(flags ...string) Image {
	Run(i.t, "umoci", append([]string{"config", "--image", i.Name()}, flags...)...)
	return i
}

// Copy returns the same image in a layout of its own. The flags are for `skopeo copy`.
func (i Image) Copy(flags ...string) Image {
	other := Image{i.t, filepath.Join(SharedDir(i.t), "layout")}
	skopeoCopy(i.t, append(flags, string(i.Ref()), schema.LayoutPrefix+other.Name())...)
	return other
}

func skopeoCopy(t testing.TB, arguments ...string) {
	t.Helper()
	Run(t, "skopeo", append([]string{"--insecure-policy", "copy", "--quiet"}, arguments...)...)
}
