// Package script runs the programs that a node's operator gives to providers.
package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/providers/internal/trust"
)

const (
	maxOutputBytes = 1 << 20
	maxStderrBytes = 300
	// pipeGrace is how long a program's output may stay open after its end.
	pipeGrace = 2 * time.Second
)

var errTooMuchOutput = errors.New("it printed more than 1 MiB")

// Run runs the file at path and returns what it printed, at most 1 MiB, if it succeeds. The error
// holds the end of its stderr. The program has a process group of its own, which is killed once
// it or ctx ends, and the agent's environment without CLUSTERCTL_*. Root runs no file that
// others can change.
func Run(ctx context.Context, path string, arguments []string, stdin []byte) ([]byte, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	output := &boundedBuffer{abort: abort}
	if err := Stream(ctx, path, arguments, stdin, output); err != nil {
		return nil, err
	}
	return output.data, nil
}

// Stream is Run for a program that goes on: stdout gets its output as it comes, without a bound.
func Stream(ctx context.Context, path string, arguments []string, stdin []byte, stdout io.Writer) error {
	var stderr tail
	err := execute(ctx, program{path: path, arguments: arguments, stdin: stdin, stdout: stdout, stderr: &stderr})
	return describe(ctx, err, strings.Join(append([]string{path}, arguments...), " "), stderr)
}

// Try is Run for a program that answers only with its exit status, and gets some more variables, each
// NAME=VALUE. The error holds the end of all that it printed.
func Try(ctx context.Context, path string, variables []string) error {
	var output tail
	err := execute(ctx, program{path: path, variables: variables, stdout: &output, stderr: &output})
	return describe(ctx, err, path, output)
}

// describe adds to a program's failure its name and its last words.
func describe(ctx context.Context, err error, name string, output tail) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("it was killed: %w", context.Cause(ctx))
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = errors.New("it left a process behind that holds its output open")
	}
	if words := claim.Text(string(output)); words != "" {
		return fmt.Errorf("%s: %w: %s", name, err, words)
	}
	return fmt.Errorf("%s: %w", name, err)
}

type program struct {
	path                 string
	arguments, variables []string
	stdin                []byte
	stdout, stderr       io.Writer
}

func execute(ctx context.Context, p program) error {
	path, err := filepath.Abs(p.path)
	if err != nil {
		return err
	}
	if err := trust.Check(path); err != nil {
		return err
	}
	command := exec.CommandContext(ctx, path, p.arguments...)
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "CLUSTERCTL_") })
	command.Env = append(command.Env, p.variables...)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(p.stdin), p.stdout, p.stderr
	command.WaitDelay = pipeGrace
	// The signal that ends the program along with the agent follows the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = runInGroup(command)
	// The kernel's words for these blame a file that is there.
	if _, absent := os.Stat(path); absent == nil && errors.Is(err, fs.ErrNotExist) {
		return errors.New("its interpreter is not found: check its #! line, which must not end in CRLF")
	} else if errors.Is(err, syscall.ENOEXEC) {
		return errors.New("it is neither a program for this machine nor a script that starts with #!, with no BOM before that")
	}
	return err
}

type boundedBuffer struct {
	data  []byte
	abort context.CancelCauseFunc
}

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > maxOutputBytes {
		b.abort(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(data []byte) (int, error) {
	*t = append(*t, data...)
	*t = (*t)[max(0, len(*t)-maxStderrBytes):]
	return len(data), nil
}
