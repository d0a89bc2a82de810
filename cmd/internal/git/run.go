// Package git runs the git program. It never prompts, and every call has a time limit.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	maxOutputBytes    = 16 << 20
	maxComplaintBytes = 64 << 10
	// pipePatience is how long a helper that outlives git may keep its output open.
	pipePatience = time.Second
)

// inert turns off the programs that git would start of its own accord.
var inert = []string{"core.hooksPath=" + os.DevNull, "core.fsmonitor=", "gc.auto=0", "maintenance.auto=false", "submodule.recurse=false"}

// placeVariables point git at a repository. A hook that runs clusterctl has some of them set.
var placeVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_PREFIX", "GIT_CONFIG",
}

// runner is the circumstances in which git runs.
type runner struct {
	dir     string
	timeout time.Duration
	// settings are as for `git -c`, and environ adds to this process's.
	settings, environ []string
}

// run returns git's output. Its error is what git complained of.
func (r runner) run(ctx context.Context, arguments ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var options []string
	for _, setting := range slices.Concat(inert, r.settings) {
		options = append(options, "-c", setting)
	}
	command := exec.CommandContext(limited, "git", append(options, arguments...)...)
	output, complaint := cappedBuffer{room: maxOutputBytes}, cappedBuffer{room: maxComplaintBytes}
	command.Dir, command.Env = r.dir, append(environ(), r.environ...)
	command.Stdout, command.Stderr, command.WaitDelay = &output, &complaint, pipePatience
	detach(command)
	switch err := command.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output.kept.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", fmt.Errorf("git %s did not end within %s", arguments[0], r.timeout)
	case complaint.kept.Len() > 0:
		return "", fmt.Errorf("git %s: %s", arguments[0], strings.Join(strings.Fields(complaint.kept.String()), " "))
	default:
		return "", fmt.Errorf("git %s: %w", arguments[0], err)
	}
}

func environ() []string {
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(placeVariables, name) || strings.HasPrefix(name, "CLUSTERCTL_") || strings.HasPrefix(name, "GIT_TRACE")
	})
	// An empty GIT_ASKPASS also rules out core.askPass and SSH_ASKPASS.
	return append(kept, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never", "GIT_OPTIONAL_LOCKS=0")
}

// cappedBuffer drops what it has no room for.
type cappedBuffer struct {
	kept bytes.Buffer
	room int
}

func (b *cappedBuffer) Write(data []byte) (int, error) {
	b.kept.Write(data[:min(len(data), b.room-b.kept.Len())])
	return len(data), nil
}
