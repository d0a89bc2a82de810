package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// The files that a job's first process keeps in the folder of schema.BinVariable, which the node removes.
const (
	jobFolder  = "job"
	scriptFile = "slurm_script"
	// pidFile names the script's process, for scancel.
	pidFile = "pid"
)

// runJob is a Slurm job's first process. With arguments, it does an errand instead.
//
// It dies of the stop signal. The node then signals the script as it would any command: in an order that lets programs save their work.
func runJob(in *invocation, arguments []string) (int, error) {
	env := maps.Clone(in.shell.Env)
	bin := env[schema.BinVariable]
	contents, isFound := takeParcel(env)
	if !isFound || bin == "" {
		return 0, errors.New("this command is only for the jobs that sbatch, srun and salloc submit")
	}
	if len(arguments) == 3 {
		return 0, errand(arguments[1]).do(bin, arguments[2])
	}
	folder := filepath.Join(bin, jobFolder)
	warnings := in.catchSignals(contents.StepSignal)
	if contents.Script == nil {
		return awaitExitCode(in.streams.In)
	}
	running, err := in.describeOwnTask(contents)
	if err != nil {
		return 0, err
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return isForLaunchers(name) && !slices.Contains(contents.Own, name) })
	maps.Copy(env, running)
	delete(env, api.TokenVariable) // Scripts print their variables to files that others can read. Its file is still named.
	env["PATH"], env[ledgerVariable] = bin+":"+env["PATH"], folder
	if temporary := env["TMPDIR"]; temporary != "" && os.MkdirAll(temporary, 0o700) != nil {
		env["TMPDIR"] = "/tmp"
	}
	script := filepath.Join(folder, scriptFile)
	if err := errors.Join(os.Mkdir(folder, 0o700), os.Chmod(folder, 0o700), writePrivate(script, contents.Script)); err != nil {
		return 0, err
	}
	if err := keepCommandsInPath(contents.Script, folder, env); err != nil {
		return 0, err
	}
	command := exec.Command(script, contents.Arguments...)
	if len(contents.Container) > 0 {
		own := []string{"--overlap", "--nodes=1", "--ntasks=1", "--relative=0", "--export=ALL", "--quiet", "--container-mounts=" + script + ":" + script + ":ro", script}
		command = exec.Command(filepath.Join(bin, "srun"), slices.Concat(contents.Container, own, contents.Arguments)...)
	}
	command.Env = asList(env)
	if err := contents.openFiles(command, env); err != nil {
		return 0, fmt.Errorf("cannot open the job's input or output: %w", err)
	}
	return contents.runScript(command, folder, warnings)
}

// writePrivate writes a file that only its user can read and run, whatever the job's umask is.
func writePrivate(path string, content []byte) error {
	return errors.Join(os.WriteFile(path, content, 0o700), os.Chmod(path, 0o700))
}

// keepCommandsInPath is for a script that starts with "#!/bin/bash -l", since Debian's /etc/profile
// replaces PATH. bash reads the file in BASH_ENV after the profile.
func keepCommandsInPath(script []byte, folder string, env schema.Environment) error {
	line, _, _ := bytes.Cut(script, []byte("\n"))
	if isLogin, _ := regexp.Match(`bash\s+(--login|-[a-z]*l)`, line); !isLogin || env["BASH_ENV"] != "" {
		return nil
	}
	env["BASH_ENV"] = filepath.Join(folder, "bash_env")
	return writePrivate(env["BASH_ENV"], []byte("unset BASH_ENV; PATH=$"+schema.BinVariable+":$PATH\n"))
}

// catchSignals keeps from the script, and from srun, the signals that the nodes deliver to each rank themselves.
// It returns the channel that gets the scriptWarning.
func (in *invocation) catchSignals(stepSignal schema.Signal) <-chan os.Signal {
	swallowed, warnings := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(swallowed, slices.Collect(maps.Keys(passedSignals))...)
	if stepSignal == "TERM" {
		in.dieOnlyOfStop()
	} else if stepSignal != "" {
		signal.Notify(swallowed, numberOf(stepSignal))
	}
	signal.Notify(warnings, numberOf(scriptWarning))
	return warnings
}

// dieOnlyOfStop has this process outlive a SIGTERM that is a warning, but not the one that stops its task.
func (in *invocation) dieOnlyOfStop() {
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		for range terms {
			if in.isOwnTaskStopping() {
				os.Exit(128 + int(syscall.SIGTERM))
			}
		}
	}()
}

// numberOf returns a signal as Linux has it, which every node runs.
func numberOf(name schema.Signal) syscall.Signal {
	return syscall.Signal(slices.Index(schema.Signals(), name) + 1)
}

// awaitExitCode holds a job's nodes until its srun or salloc sends the code that it ends with.
func awaitExitCode(input io.Reader) (code int, _ error) {
	if _, err := fmt.Fscan(input, &code); err != nil {
		return 0, errors.New("the srun or salloc that the job was for has gone")
	}
	return code, nil
}

// describeOwnTask returns the variables that tell the script about its job, and where it runs itself.
func (in *invocation) describeOwnTask(contents parcel) (schema.Environment, error) {
	cluster, err := in.dial()
	if err != nil {
		return nil, err
	}
	own := in.shell.Env
	isGang := own["CLUSTERCTL_HOSTS_FILE"] != ""
	job, err := persist(in.ctx, func() (api.Job, error) {
		return cluster.WatchJob(in.ctx, client.JobRef(own["CLUSTERCTL_JOB_ID"]), api.JobWatch{Brief: !isGang})
	})
	if err != nil {
		return nil, err
	}
	node, tasks := schema.NodeName(own["CLUSTERCTL_NODE"]), job.Tasks
	if !isGang { // The whole of a large array would be too much for each of its tasks to fetch.
		index, _ := strconv.Atoi(own["CLUSTERCTL_TASK"])
		attempt, _ := strconv.Atoi(own["CLUSTERCTL_ATTEMPT"])
		tasks = []api.Task{{Index: index, Attempt: attempt, Node: node, Address: string(node)}}
	}
	env := runningVariables(job, tasks, contents.Tasks)
	maps.Copy(env, schema.Environment{
		"HOSTNAME": string(node), "SLURMD_NODENAME": string(node), "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_GTIDS": "0",
		"SLURM_JOB_UID": strconv.Itoa(os.Getuid()), "SLURM_JOB_GID": strconv.Itoa(os.Getgid()),
	})
	if visible := own["CUDA_VISIBLE_DEVICES"]; visible != "" {
		env["SLURM_JOB_GPUS"] = cmp.Or(env["SLURM_JOB_GPUS"], visible)
	}
	if deadline := own[schema.DeadlineVariable]; deadline != "" {
		env["SLURM_JOB_END_TIME"] = deadline
	}
	return env, nil
}

func (p parcel) openFiles(command *exec.Cmd, env schema.Environment) (err error) {
	output, errorOutput := expandFileName(p.Output, env), expandFileName(cmp.Or(p.Error, p.Output), env)
	if command.Stdout, err = openOutput(output, truncates(p.OpenMode, env)); err != nil {
		return err
	}
	if command.Stderr, err = openOutput(errorOutput, truncates(p.OpenMode, env)); err != nil {
		return err
	}
	if p.Input != "" && !strings.EqualFold(p.Input, "none") {
		command.Stdin, err = os.Open(expandFileName(p.Input, env))
	}
	return err
}

func (p parcel) runScript(command *exec.Cmd, folder string, warnings <-chan os.Signal) (int, error) {
	if err := command.Start(); err != nil {
		line, _, _ := bytes.Cut(p.Script, []byte("\n"))
		err = fmt.Errorf("cannot run the script, whose first line is %.200q: %w", line, errors.Unwrap(err))
		fmt.Fprintln(command.Stderr, err)
		return 0, err
	}
	_ = os.WriteFile(filepath.Join(folder, pidFile), []byte(strconv.Itoa(command.Process.Pid)), 0o600) // Without it, only scancel --batch fails.
	go func() {
		for range warnings {
			if p.ScriptSignal != "" {
				_ = command.Process.Signal(numberOf(p.ScriptSignal))
			}
		}
	}()
	return exitCodeOf(command)
}

// exitCodeOf waits for a command, and returns its code as a shell would.
func exitCodeOf(command *exec.Cmd) (int, error) {
	if err := command.Wait(); command.ProcessState == nil {
		return 0, err
	}
	if status, isKnown := command.ProcessState.Sys().(syscall.WaitStatus); isKnown && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return command.ProcessState.ExitCode(), nil
}
