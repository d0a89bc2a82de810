package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

// newRsh returns the command that mpirun calls in place of ssh.
func newRsh(target *connect.Target, streams *console.Console) *cobra.Command {
	command := &cobra.Command{
		Use:   "rsh NODE COMMAND...",
		Short: "From task 0, run a shell command in the job's task on another node",
		Long: `Take the place of ssh for a launcher such as mpirun, in task 0 of a job with --nodes.
NODE is a node's name or address. As with ssh, the words are joined and given to a shell.`,
		Example: "  clusterctl rsh gpu-02 nvidia-smi",
		Hidden:  true,
		RunE: func(command *cobra.Command, arguments []string) error {
			id := os.Getenv("CLUSTERCTL_JOB_ID")
			switch {
			case len(arguments) < 2:
				return cli.UsageError(command, "name a node, then the command")
			case id == "":
				return errors.New("rsh is for use inside a task. Elsewhere, use `clusterctl exec`")
			case os.Getenv("CLUSTERCTL_TASK") != "0":
				return errors.New("only task 0 may start ranks on other nodes, or they would all run several times. Submit the job with --launcher")
			}
			cluster, err := target.Dial(command.Context(), streams)
			if err != nil {
				return err
			}
			job, err := cluster.Job(command.Context(), client.JobRef(id))
			if err != nil {
				return err
			}
			host := arguments[0]
			at := slices.IndexFunc(job.Tasks, func(task api.Task) bool { return strings.EqualFold(string(task.Node), host) || task.Address == host })
			if at < 0 {
				return fmt.Errorf("job %s has no task on %.80q", job.ID, host)
			}
			exec := newExec(target, streams)
			exec.SilenceErrors, exec.SilenceUsage = true, true
			exec.SetArgs([]string{id, "--task", strconv.Itoa(job.Tasks[at].Index), "--", "/bin/sh", "-c", strings.Join(arguments[1:], " ")})
			return exec.ExecuteContext(command.Context())
		},
	}
	command.Flags().SetInterspersed(false)
	return command
}
