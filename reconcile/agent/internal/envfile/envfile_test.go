package envfile

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const sample = `# A comment
PLAIN=first

  export SPACED = two words   # and a comment
EMPTY=
ONLY_COMMENT= # nothing
HASH=a#b
COLOR=#fff
URL=postgres://u:p@h/db?a=b
SINGLE='$HOME \n "x" # kept'
DOUBLE="a\tb \"c\" \\ \d é" # gone
KEY="-----BEGIN
line
-----END"
export=1
PLAIN=last`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := map[string]string{
		"PLAIN": "last", "SPACED": "two words", "EMPTY": "", "ONLY_COMMENT": "", "HASH": "a#b", "COLOR": "#fff",
		"URL": "postgres://u:p@h/db?a=b", "SINGLE": `$HOME \n "x" # kept`, "DOUBLE": "a\tb \"c\" \\ \\d é",
		"KEY": "-----BEGIN\nline\n-----END", "export": "1",
	}
	windows := strings.ReplaceAll(sample, "\n", "\r\n") + "\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"clean": sample, "CRLF": windows, "BOM": "\uFEFF" + sample, "UTF-16": wide} {
		got, err := Read(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestErrorsNameTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nhunter2\n":             "line 2: write NAME=value",
		"A='1\n2'\n\n=hunter2":       "line 4: write NAME=value",
		"A=1\r\nB=\"hunter2\r\nC=3":  "line 2: the quote is never closed",
		"A='hunter2'hunter2":         "line 1: text follows the closing quote",
		"# nothing\nA=hunter2\x00\n": "line 2: a value cannot hold a NUL",
	} {
		_, err := Read(strings.NewReader(text))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestEndlessFileIsRefused(t *testing.T) {
	if _, err := Read(rand.Reader); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		variables, _ := Read(strings.NewReader(text))
		for name, value := range variables {
			if name == "" || strings.Contains(name, "=") || strings.ContainsRune(name+value, 0) {
				t.Errorf("no process can have %q=%q", name, value)
			}
		}
	})
}
