package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/inherit"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// invocation is one run of a command.
type invocation struct {
	ctx     context.Context
	name    string
	streams *console.Console
	shell   inherit.Shell
	// dial returns the cluster, which it looks for once.
	dial func() (*client.Client, error)
}

// program returns a command's exit code, which is 1 with an error.
type program func(in *invocation, arguments []string) (int, error)

var programs = map[string]program{
	"sbatch": sbatch, "srun": srun, "salloc": salloc, "squeue": squeue, "sacct": sacct, "scancel": scancel, "sinfo": sinfo, "scontrol": scontrol,
}

// jobCommand is the word after "clusterctl" that a Slurm job's first task is started with.
const jobCommand = "slurm-job"

// jobProgram returns the whole of that command, for any node.
func jobProgram() []string { return []string{"$(" + schema.BinVariable + ")/clusterctl", jobCommand} }

// version is the release of Slurm whose behaviour the commands follow. Programs read it to choose their options.
const version = "22.05.8"

// Commands returns the names of Slurm's that this program answers to.
func Commands() []string { return slices.Sorted(maps.Keys(programs)) }

// ProgramFor returns the function that runs a process's whole command line and gives its exit code,
// or nil if that command line is not this package's.
func ProgramFor(commandLine []string) func() int {
	if len(commandLine) == 0 {
		return nil
	}
	name, arguments := strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe"), commandLine[1:]
	run := programs[name]
	if run == nil && len(arguments) > 0 && arguments[0] == jobCommand {
		name, run = jobCommand, runJob
	}
	if run == nil {
		return nil
	}
	return func() int {
		defer console.ExitOnPanic()
		in := &invocation{ctx: context.Background(), name: name, streams: console.Standard(), shell: inherit.Current()}
		in.dial = sync.OnceValues(func() (*client.Client, error) {
			cluster, err := new(connect.Target).Dial(in.ctx, in.streams)
			return cluster.Client, err
		})
		code, err := run(in, arguments)
		if errors.Is(err, errAnswered) {
			return 0
		}
		if err != nil {
			in.complain(err)
			return max(code, 1)
		}
		return code
	}
}

func (in *invocation) notef(format string, arguments ...any) {
	in.streams.Notef("%s: %s", in.name, fmt.Sprintf(format, arguments...))
}

func (in *invocation) complain(err error) {
	for line := range strings.Lines(err.Error()) {
		in.notef("error: %s", strings.TrimSpace(line))
	}
}

// persist repeats a call for as long as the servers are away, so that an outage fails no running job.
func persist[Answer any](ctx context.Context, call func() (Answer, error)) (Answer, error) {
	var retry client.BackOff
	for {
		answer, err := call()
		if !client.IsTemporary(err) || ctx.Err() != nil {
			return answer, err
		}
		retry.Wait(ctx, 0, nil)
	}
}

// Install links each command in a folder to this program. It replaces no other program, such as Slurm's own.
func Install(streams *console.Console, folder string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	for _, name := range Commands() {
		link := filepath.Join(folder, name)
		target, _ := os.Readlink(link)
		if _, err := os.Lstat(link); err == nil && target != self && filepath.Base(target) != "clusterctl" {
			return fmt.Errorf("%s exists, and is no link to clusterctl: name another directory, and put that first in PATH", link)
		}
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, name := range Commands() {
		link := filepath.Join(folder, name)
		_ = os.Remove(link) // If that fails, so does the next line.
		if err := os.Symlink(self, link); err != nil {
			return err
		}
	}
	found, _ := exec.LookPath("sbatch")
	if installed, _ := filepath.Abs(filepath.Join(folder, "sbatch")); found != installed {
		streams.Warnf("to use them, put %s first in PATH", filepath.Dir(installed))
	}
	return streams.Print(console.Safe(fmt.Sprintf("Linked %s in %s.", strings.Join(Commands(), ", "), folder)) + "\n")
}
