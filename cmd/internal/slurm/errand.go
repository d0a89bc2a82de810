package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// An errand is something that only a process on a job's node can do. It runs there through exec, as "clusterctl slurm-job ERRAND ARGUMENT".
type errand string

const (
	// signalErrand sends a signal to the batch script.
	signalErrand errand = "signal"
	// killErrand kills the processes of the step with a number.
	killErrand errand = "kill-step"
)

// sendErrand has one done in a task of a job.
func (in *invocation) sendErrand(cluster *client.Client, job schema.JobID, task int, what errand, argument string) error {
	var complaint strings.Builder
	command := client.Command{Task: task, Arguments: append(jobProgram(), string(what), argument), Stdio: client.Stdio{Stderr: &complaint}}
	exit, err := persist(in.ctx, func() (session.Exit, error) { return cluster.Exec(in.ctx, client.ByID(job), command) })
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("job %s: %s", job, cmp.Or(exit.Message, complaint.String()))
	}
	return err
}

// killRanks ends a step whose srun was killed. Its nodes would wait minutes for that srun to return, while the next step ran beside it.
func (in *invocation) killRanks(cluster *client.Client, a allocation, step entry) error {
	for _, each := range step.Shares {
		if err := in.sendErrand(cluster, a.job, a.firstTask+each.Node, killErrand, strconv.Itoa(step.Number)); err != nil {
			return err
		}
	}
	return nil
}

// do runs on the node, in the task that has a folder of schema.BinVariable.
func (e errand) do(bin, argument string) error {
	if e == killErrand {
		killProcessesWith(schema.BinVariable+"="+bin, stepVariable+"="+argument)
		return nil
	}
	content, _ := os.ReadFile(filepath.Join(bin, jobFolder, pidFile))
	pid, err := strconv.Atoi(string(content))
	if err != nil {
		return errors.New("it has no batch script that has started")
	}
	return sendSignal(pid, numberOf(schema.Signal(argument)))
}

// killProcessesWith returns once no process has both of two variables.
func killProcessesWith(first, second string) {
	for isDone := false; !isDone; time.Sleep(10 * time.Millisecond) {
		isDone = true
		files, _ := filepath.Glob("/proc/[0-9]*/environ")
		for _, file := range files {
			content, _ := os.ReadFile(file) // That of another user's process is closed.
			variables := strings.Split(string(content), "\x00")
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			if slices.Contains(variables, first) && slices.Contains(variables, second) && sendSignal(pid, syscall.SIGKILL) == nil {
				isDone = false
			}
		}
	}
}

func sendSignal(pid int, number syscall.Signal) error {
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	return process.Signal(number)
}
