package console

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const hostile = "a\x1b[2J\r\n\t\u009b\u202e\x7f\U000e0001 é"

func TestSafe(t *testing.T) {
	if got, want := Safe(hostile+"\xff"), `a\x1b[2J\r\n\t\u009b\u202e\x7f\U000e0001 é`+"\ufffd"; got != want {
		t.Errorf("Safe = %q, want %q", got, want)
	}
}

func TestJSONIsSafeAndExact(t *testing.T) {
	var document bytes.Buffer
	if err := PrintJSON(&Console{Out: &document}, hostile); err != nil {
		t.Fatal(err)
	}
	if line := strings.TrimSuffix(document.String(), "\n"); Safe(line) != line {
		t.Errorf("%q holds a control character", line)
	}
	var decoded string
	if err := json.Unmarshal(document.Bytes(), &decoded); err != nil || decoded != hostile {
		t.Errorf("it reads back as %q, %v", decoded, err)
	}
}

func TestAPanicExitsWithOne(t *testing.T) {
	if os.Getenv("CONSOLE_TEST_PANIC") != "" {
		defer ExitOnPanic()
		panic("on purpose")
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "CONSOLE_TEST_PANIC=1")
	output, err := child.CombinedOutput()
	if child.ProcessState.ExitCode() != 1 || !bytes.Contains(output, []byte("crashed, which is a bug: on purpose")) {
		t.Errorf("%v:\n%s", err, output)
	}
}
