package yarn

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/schema"
)

// properties turns lines of NAME=VALUE into XML with each on the same line. A name that starts
// with "root." or "." is the Capacity Scheduler's, and "␣" is a space.
func properties(lines string) string {
	var out strings.Builder
	out.WriteString("<configuration>")
	for line := range strings.Lines(lines) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), "="); found {
			if hasAnyPrefix(name, "root.", ".") {
				name = capacityPrefix + strings.TrimPrefix(name, ".")
			}
			fmt.Fprintf(&out, "<property><name>%s</name><value>", name)
			_ = xml.EscapeText(&out, []byte(strings.ReplaceAll(value, "␣", " "))) // A builder takes all.
			out.WriteString("</value></property>")
		}
		out.WriteString("\n")
	}
	return out.String() + "</configuration>\n"
}

func allocations(content string) string { return "<allocations>" + content + "</allocations>" }

func writeFile(t testing.TB, directory, name, content string) string {
	t.Helper()
	filename := filepath.Join(directory, name)
	if err := os.WriteFile(filename, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return filename
}

// result is an import that has been loaded again. Its texts call the files 1.xml, 2.xml and so on.
type result struct {
	source, notes string
	spec          *schema.Spec
}

func tryImport(t testing.TB, contents ...string) (result, error) {
	t.Helper()
	directory := t.TempDir()
	var filenames []string
	for index, content := range contents {
		filenames = append(filenames, writeFile(t, directory, fmt.Sprintf("%d.xml", index+1), content))
	}
	shorten := strings.NewReplacer(directory+string(filepath.Separator), "", capacityPrefix, "").Replace
	source, notes, err := Import(filenames...)
	if err != nil {
		return result{}, fmt.Errorf("%s", shorten(err.Error()))
	}
	return result{shorten(string(source)), shorten(strings.Join(notes, "\n")), load(t, string(source), true)}, nil
}

func mustImport(t testing.TB, contents ...string) result {
	t.Helper()
	imported, err := tryImport(t, contents...)
	if err != nil {
		t.Fatal(err)
	}
	return imported
}

// load does what validate does and, if asked, what fmt --check does.
func load(t testing.TB, source string, checkLayout bool) *schema.Spec {
	t.Helper()
	filename := writeFile(t, t.TempDir(), "cluster.hcl", source)
	spec, err := config.Load(filename, config.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	if _, changed, err := config.Format(filename); checkLayout && (changed || err != nil) {
		t.Fatalf("the source is not formatted (%v):\n%s", err, source)
	}
	return spec
}

func (r result) wantNotes(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.notes, part) {
			t.Errorf("no note has %q:\n%s", part, r.notes)
		}
	}
}

// wantQueues compares all queues with those of a configuration.
func (r result) wantQueues(t *testing.T, source string) {
	t.Helper()
	if difference := cmp.Diff(load(t, source, false).Queues, r.spec.Queues); difference != "" {
		t.Errorf("(-want +got)\n%s\n%s", difference, r.source)
	}
}

// wantSource looks for each part in the output, whatever the spacing.
func (r result) wantSource(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(r.source), " "), part) {
			t.Errorf("the output lacks %q:\n%s", part, r.source)
		}
	}
}

// fifoQueues declares a and b from their arguments, which "|" and ";" set apart.
func fifoQueues(arguments string) string {
	a, b, _ := strings.Cut(strings.ReplaceAll(arguments, ";", "\n"), "|")
	return fmt.Sprintf("queue \"a\" {\norder = \"fifo\"\n%s\n}\nqueue \"b\" {\norder = \"fifo\"\n%s\n}\n", a, b)
}
