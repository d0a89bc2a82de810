package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// onlyForAllocations are the options that mean nothing to a step of a job that exists.
var onlyForAllocations = []optionName{
	"partition", "constraint", "reservation", "begin", "dependency", "nice", "hold", "signal", "comment", "mem", "mem-per-cpu", "mem-per-gpu",
}

func srun(in *invocation, arguments []string) (int, error) {
	settings, command, err := srunOptions.parse(arguments, false)
	if err != nil {
		return 0, err
	}
	own := in.shell.Env
	isInJob := own["SLURM_JOB_ID"] != ""
	settings = slices.Concat(srunOptions.fromVariables(own, "", stepVariables), settings)
	if !isInJob {
		settings = slices.Concat(srunOptions.fromVariables(own, "SLURM_", optionVariables), settings)
	}
	g, err := in.take(srunOptions, settings)
	switch {
	case err != nil:
		return 0, err
	case len(command) == 0:
		return 0, errors.New("no command is given to execute")
	case slices.Contains(command, ":") && (command[0] == ":" || strings.HasPrefix(strings.Join(command[slices.Index(command, ":")+1:], " "), "-")):
		return 0, errHeterogeneous
	}
	l, err := in.readLaunch(g, command)
	if err != nil {
		return 0, err
	}
	if !isInJob && !g.has("jobid") {
		return in.withNewAllocation(l.cluster, g, filepath.Base(command[0]), func(env schema.Environment) (int, error) {
			// The options that chose the job's nodes have done their work.
			maps.DeleteFunc(g.texts, func(name optionName, _ []string) bool {
				return slices.Contains([]optionName{"nodes", "nodelist", "exclude", "gpu-bind"}, name)
			})
			l.timeLimit = 0
			return in.runStep(l, g, env, "")
		})
	}
	for _, name := range onlyForAllocations {
		if g.has(name) {
			in.notef("warning: --%s has no effect, since a step shares what its job has", name)
		}
	}
	id := cmp.Or(g.text("jobid"), own["SLURM_JOB_ID"])
	if _, err := allocationIn(own); id == own["SLURM_JOB_ID"] && err == nil {
		return in.runStep(l, g, own, ledger(own[ledgerVariable]))
	}
	env, err := in.variablesOf(l.cluster, id)
	if err != nil {
		return 0, err
	}
	return in.runStep(l, g, env, "")
}

// readLaunch reads the options that say how each rank is run.
func (in *invocation) readLaunch(g *given, command []string) (l launch, err error) {
	own := in.shell.Env
	l = launch{
		command: command, hasTerminal: g.has("pty"), isQuiet: g.has("quiet"), keepsCounts: g.has("preserve-env"),
		wait: time.Duration(read(g, "wait", parseNumber)) * time.Second, timeLimit: time.Duration(read(g, "time", parseTimeLimit)),
		killsOnBadExit: g.has("kill-on-bad-exit") && g.choice("kill-on-bad-exit", "", "0", "1") != "0",
		files: stepFiles{
			input: g.text("input"), output: g.text("output"), errors: g.text("error"), openMode: g.choice("open-mode", "append", "truncate"),
			isLabelled: g.has("label"), isUnbuffered: g.has("unbuffered"),
		},
	}
	if g.has("mpi") && g.text("mpi") != "none" {
		g.refuse("mpi", errors.New("there is no PMI server, so each rank would be a world of its own: start MPI programs with mpirun, and others with --mpi=none"))
	}
	if l.hasTerminal && (l.files.input != "" || l.files.output != "" || l.files.errors != "") {
		return l, errors.New("--pty goes with none of --input, --output and --error")
	}
	if l.workdir, err = filepath.Abs(g.text("chdir")); err != nil {
		return l, err
	}
	l.container = readContainer(g, l.workdir, cmp.Or(own["HOME"], "/"))
	l.overImage = g.list("container-env")
	if l.env, err = in.exported(cmp.Or(g.text("export"), in.jobExport())); err != nil || g.err != nil {
		return l, cmp.Or(err, g.err)
	}
	if l.container.image == "" && isOnlyIn(l.workdir, command[0]) {
		l.command[0] = "./" + command[0]
	}
	l.cluster, err = in.dial()
	return l, err
}

// isOnlyIn reports whether a bare name is of a program in a folder, and of none in PATH. Slurm then runs that.
func isOnlyIn(folder, name string) bool {
	_, pathErr := exec.LookPath(name)
	_, folderErr := exec.LookPath(filepath.Join(folder, name))
	return !strings.Contains(name, "/") && pathErr != nil && folderErr == nil
}

// jobExport returns the --export that the job's steps inherit. Only NONE means more to them than ALL does, since the script has no other variables.
func (in *invocation) jobExport() string {
	if export := in.shell.Env["SLURM_EXPORT_ENV"]; strings.EqualFold(export, "NONE") {
		return export
	}
	return "ALL"
}

// runStep waits until the job has room for the step, and runs it.
func (in *invocation) runStep(l launch, g *given, env schema.Environment, steps ledger) (int, error) {
	a, err := allocationIn(env)
	if err != nil {
		return 0, err
	}
	s, err := in.readStep(g, a)
	if err != nil {
		return 0, err
	}
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		step, leave, err := steps.enter(s, a, func(killed entry) error { return in.killRanks(l.cluster, a, killed) })
		switch {
		case err != nil:
			return 0, fmt.Errorf("cannot create the step: %w", err)
		case step.Shares != nil:
			defer leave()
			l.job = a.job
			ranks := s.ranksOf(a, step.Number, step.Shares)
			for _, each := range ranks {
				if steps != "" {
					each.env[stepVariable] = each.env["SLURM_STEP_ID"]
				}
				if l.keepsCounts {
					each.env["SLURM_NNODES"], each.env["SLURM_NTASKS"] = a.env["SLURM_NNODES"], cmp.Or(a.env["SLURM_NTASKS"], each.env["SLURM_NTASKS"])
				}
			}
			return in.runRanks(l, ranks)
		case g.has("immediate"):
			return 0, errors.New("unable to create the step: the requested nodes are busy")
		case pause == 640*time.Millisecond && !l.isQuiet:
			in.notef("job %s: the step waits for CPUs or GPUs that other steps have; --overlap would share them", env["SLURM_JOB_ID"])
		}
		time.Sleep(pause)
	}
}
