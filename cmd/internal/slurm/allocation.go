package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// allocation is a running job's room, as a step sees it.
type allocation struct {
	job schema.JobID
	// nodes are in the order of their tasks, of which the first has the index firstTask.
	nodes     []schema.NodeName
	firstTask int
	// cpus and gpus are those on each node.
	cpus, gpus int
	// env has Slurm's variables for the job.
	env schema.Environment
}

// allocationIn reads the variables of a job. A script may have changed those that are only defaults for its steps.
func allocationIn(env schema.Environment) (allocation, error) {
	a := allocation{env: maps.Clone(env)}
	maps.DeleteFunc(a.env, func(name, _ string) bool { return !describesJob(name) })
	chosen, err := parseSelection(env["SLURM_JOB_ID"])
	if err != nil {
		return a, fmt.Errorf("SLURM_JOB_ID: %w", err)
	}
	if a.job = chosen.job; len(chosen.members) > 0 {
		a.firstTask = chosen.members.At(0)
	}
	cpus, _, _ := strings.Cut(env["SLURM_JOB_CPUS_PER_NODE"], "(")
	a.cpus, _ = parseNumber(cpus)
	a.gpus, _ = parseNumber(env["SLURM_GPUS_ON_NODE"])
	if a.nodes, err = expandHosts(env["SLURM_JOB_NODELIST"]); err == nil && (len(a.nodes) == 0 || a.cpus == 0) {
		err = errIncomplete
	}
	return a, err
}

var errIncomplete = errors.New("the variables do not say which nodes the job has")

// variablesOf asks the cluster for the variables of a job that runs. It need not be a Slurm job.
func (in *invocation) variablesOf(cluster *client.Client, id string) (schema.Environment, error) {
	chosen, err := parseSelection(id)
	if err != nil {
		return nil, err
	}
	job, err := cluster.Job(in.ctx, client.ByID(chosen.job))
	if err != nil {
		return nil, err
	}
	tasks := slices.DeleteFunc(job.Tasks, func(task api.Task) bool {
		return !task.State.HoldsRoom() || len(chosen.members) > 0 && !chosen.members.Has(task.Index)
	})
	if len(tasks) == 0 || !job.Array && len(tasks) < job.Replicas {
		return nil, fmt.Errorf("job %s is not running", id)
	}
	if job.Array {
		tasks = tasks[:1]
	}
	stored, err := cluster.Env(in.ctx, client.ByID(job.ID))
	if err != nil {
		return nil, err
	}
	contents, _ := takeParcel(stored)
	env := runningVariables(job, tasks, contents.Tasks)
	for name, value := range stored {
		if describesJob(name) {
			env[name] = value
		}
	}
	return env, nil
}

// withNewAllocation submits a job, waits for its nodes, and calls use with its variables. The job ends with use's exit code.
func (in *invocation) withNewAllocation(cluster *client.Client, g *given, name string, use func(schema.Environment) (int, error)) (int, error) {
	r, err := in.newRequest(cluster, g, name)
	if err != nil {
		return 0, err
	}
	r.spec.Input, r.spec.OnEvict = schema.PipeInput, schema.FailOnEvict
	if g.has("immediate") {
		seconds := read(g, "immediate", func(text string) (int, error) { return parseNumber(cmp.Or(text, "1")) })
		r.spec.MaxWait = new(schema.Duration(time.Duration(seconds) * time.Second))
	}
	if r.warning.isForScript {
		g.refuse("signal", errors.New("only sbatch has a script to signal"))
	}
	if g.err != nil {
		return 0, g.err
	}
	waiting, stopWaiting := signal.NotifyContext(in.ctx, stopSignals()...)
	defer stopWaiting()
	job, err := in.submit(cluster, r, parcel{})
	if err != nil {
		return 0, err
	}
	if job, err = in.awaitNodes(waiting, cluster, job, g.has("quiet")); err != nil {
		return 0, errors.Join(err, in.giveBack(job, func(ctx context.Context) error {
			_, err := persist(ctx, func() (api.Job, error) { return cluster.Cancel(ctx, job.ID) })
			return err
		}))
	}
	// Once this process has been gone for some minutes, the node ends the job.
	codeIn, codeOut := io.Pipe()
	go func() {
		_, err := persist(in.ctx, func() (session.Exit, error) {
			return cluster.Attach(in.ctx, client.ByID(job.ID), 0, job.Tasks[0].Attempt, client.Stdio{Stdin: codeIn})
		})
		if err != nil { // It would wait for a code that cannot reach it.
			_, _ = cluster.Cancel(in.ctx, job.ID)
		}
	}()
	env := r.submitVariables()
	maps.Copy(env, runningVariables(job, job.Tasks, r.slots()))
	code, err := use(env)
	if err != nil {
		code = max(code, 1)
	}
	go func() { _, _ = fmt.Fprintln(codeOut, code) }()
	return code, errors.Join(err, in.giveBack(job, func(ctx context.Context) error { return awaitRelease(ctx, cluster, job, code) }))
}

// giveBack ends a job with a call that waits for servers which are away, unless the user will not.
func (in *invocation) giveBack(job api.Job, end func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(in.ctx, stopSignals()...)
	defer stop()
	defer time.AfterFunc(5*time.Second, func() { in.notef("waiting for job %s to end; Ctrl-C leaves it as it is", job.ID) }).Stop()
	err := end(ctx)
	if ctx.Err() != nil {
		return fmt.Errorf("job %s may not have ended: cancel it with scancel", job.ID)
	}
	return err
}

// stopSignals are those that end a wait for nodes.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) { // Asking for it would undo nohup.
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func (in *invocation) awaitNodes(ctx context.Context, cluster *client.Client, job api.Job, isQuiet bool) (api.Job, error) {
	hasWaited := job.State == schema.JobPending && !isQuiet
	if hasWaited {
		in.notef("job %s queued and waiting for resources", job.ID)
	}
	job, err := awaitJob(ctx, cluster, job, func(job api.Job) bool {
		return len(job.Tasks) == job.Replicas && !slices.ContainsFunc(job.Tasks, func(task api.Task) bool { return task.State != schema.TaskRunning })
	})
	switch {
	case ctx.Err() != nil:
		return job, fmt.Errorf("job allocation %s has been revoked", job.ID)
	case err == nil && job.State.Finished():
		return job, fmt.Errorf("unable to allocate resources: job %s: %s", job.ID, cmp.Or(job.Message, string(job.State)))
	case err == nil && hasWaited:
		in.notef("job %s has been allocated resources", job.ID)
	}
	return job, err
}

// awaitRelease waits for a job's end, and says why if that came before its exit code did.
func awaitRelease(ctx context.Context, cluster *client.Client, job api.Job, code int) error {
	job, err := awaitJob(ctx, cluster, job, func(api.Job) bool { return false })
	if ended := job.Tasks[0].ExitCode; err == nil && (ended == nil || *ended != code || job.State != schema.JobSucceeded && job.State != schema.JobFailed) {
		return fmt.Errorf("job %s: %s", job.ID, job.Message)
	}
	return err
}

func salloc(in *invocation, arguments []string) (int, error) {
	settings, words, err := sallocOptions.parse(arguments, false)
	if err != nil {
		return 0, err
	}
	g, err := in.take(sallocOptions, slices.Concat(sallocOptions.fromVariables(in.shell.Env, "SALLOC_", optionVariables), settings))
	if err != nil {
		return 0, err
	}
	cluster, err := in.dial()
	if err != nil {
		return 0, err
	}
	name := "interactive"
	if len(words) == 0 {
		words = []string{cmp.Or(in.shell.Env["SHELL"], "/bin/sh")}
	} else {
		name = filepath.Base(words[0])
	}
	return in.withNewAllocation(cluster, g, name, func(variables schema.Environment) (int, error) {
		if !g.has("quiet") {
			in.notef("Granted job allocation %s", variables["SLURM_JOB_ID"])
			defer in.notef("Relinquishing job allocation %s", variables["SLURM_JOB_ID"])
		}
		return in.runHere(words, g.text("chdir"), variables)
	})
}

// runHere runs salloc's command on this machine.
func (in *invocation) runHere(words []string, dir string, variables schema.Environment) (int, error) {
	ledger, err := os.MkdirTemp("", "clusterctl-salloc-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(ledger) }()
	env := maps.Clone(in.shell.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { return describesJob(name) })
	maps.Copy(env, variables)
	env[ledgerVariable] = ledger
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env, command.Stdin, command.Stdout, command.Stderr = dir, asList(env), in.streams.In, in.streams.Out, in.streams.Err
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, stopSignals()...)
	defer signal.Stop(stops)
	if err := command.Start(); err != nil {
		return 0, err
	}
	go func() {
		for stop := range stops {
			if stop != os.Interrupt { // The terminal sends that to the command itself.
				_ = command.Process.Signal(syscall.SIGHUP)
			}
		}
	}()
	return exitCodeOf(command)
}
