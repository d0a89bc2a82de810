package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

func sbatch(in *invocation, arguments []string) (int, error) {
	settings, operands, err := sbatchOptions.parse(arguments, false)
	if err != nil {
		return 0, err
	}
	if slices.ContainsFunc(settings, func(each setting) bool { return slices.Contains(commonOptions, each.option) }) {
		_, err := in.take(sbatchOptions, settings) // It answers, so no script is waited for.
		return 0, err
	}
	script, name, err := in.findScript(settings, operands)
	if err != nil {
		return 0, err
	}
	directives, passedOver := findDirectives(script)
	written, err := parseDirectives(directives)
	if err != nil {
		return 0, err
	}
	if passedOver != 0 {
		in.notef("warning: line %d is a comment, as in Slurm: a directive starts its line, and comes before the first command", passedOver)
	}
	g, err := in.take(sbatchOptions, slices.Concat(written, sbatchOptions.fromVariables(in.shell.Env, "SBATCH_", optionVariables), settings))
	if err != nil {
		return 0, err
	}
	cluster, err := in.dial()
	if err != nil {
		return 0, err
	}
	r, err := in.newRequest(cluster, g, name)
	if err != nil {
		return 0, err
	}
	contents := r.readBatchOptions()
	contents.Script, contents.Arguments = []byte(script), operands[min(1, len(operands)):]
	if len(operands) > 0 {
		contents.Source, _ = filepath.Abs(operands[0]) // It is only shown.
	}
	if g.err != nil {
		return 0, g.err
	}
	if g.has("test-only") {
		return 0, in.preview(cluster, r, contents, operands)
	}
	job, err := in.submit(cluster, r, contents)
	if err != nil {
		return 0, err
	}
	return in.announce(cluster, g, job)
}

// findScript returns the script of --wrap, of a file, or of the input, and the job's default name.
func (in *invocation) findScript(settings []setting, operands []string) (script, name string, _ error) {
	if slices.Contains(operands[:min(1, len(operands))], ":") {
		return "", "", errHeterogeneous
	}
	for _, each := range slices.Backward(settings) {
		if each.name != "wrap" {
			continue
		}
		if len(operands) > 0 {
			return "", "", errors.New("--wrap takes the place of a script: put the whole command in quotes")
		}
		script, err := readScript(strings.NewReader("#!/bin/sh\n" + each.text + "\n"))
		return script, "wrap", err
	}
	if len(operands) == 0 {
		script, err := readScript(in.streams.In)
		return script, "sbatch", err
	}
	file, err := os.Open(operands[0])
	if found, lookErr := exec.LookPath(operands[0]); err != nil && lookErr == nil {
		file, err = os.Open(found)
	}
	if err != nil {
		return "", "", fmt.Errorf("unable to open the script: %w", err)
	}
	defer func() { _ = file.Close() }()
	script, err = readScript(file)
	return script, filepath.Base(operands[0]), err
}

// readBatchOptions translates those that only sbatch has, and returns what the job's first process needs of them.
func (r *request) readBatchOptions() parcel {
	g := r.options
	contents := parcel{
		Input: g.text("input"), Output: cmp.Or(g.text("output"), "slurm-%j.out"), Error: g.text("error"),
		OpenMode: g.choice("open-mode", "append", "truncate"),
	}
	if g.has("no-requeue") {
		r.spec.OnEvict = schema.FailOnEvict
	}
	if g.has("array") {
		indexes, atOnce, err := parseArray(g.text("array"))
		if err == nil && r.spec.Nodes > 1 {
			err = errors.New("each task of an array has one node: submit a job for each index")
		}
		g.refuse("array", err)
		r.spec.SetIndexes(indexes)
		r.spec.MaxParallel = atOnce
		contents.Output = cmp.Or(g.text("output"), "slurm-%A_%a.out")
	}
	if readContainer(g, r.spec.Workdir, "/").image != "" {
		for _, name := range slices.Sorted(maps.Keys(g.texts)) {
			switch {
			case name == "container-mount-home":
				contents.Container = append(contents.Container, "--"+string(name))
			case strings.HasPrefix(string(name), "container-") && name != "container-name":
				contents.Container = append(contents.Container, "--"+string(name)+"="+strings.Join(g.texts[name], ","))
			}
		}
	}
	return contents
}

// preview says when the job would start, and prints the job block that it amounts to.
func (in *invocation) preview(cluster *client.Client, r *request, contents parcel, command []string) error {
	submission, err := in.submission(r, contents)
	if err != nil {
		return err
	}
	previews, err := cluster.DryRun(in.ctx, api.DryRunRequest{Jobs: submission.Jobs, Inherited: submission.Inherited})
	if err != nil {
		return err
	}
	var nodes []schema.NodeName
	for _, task := range previews[0].Tasks {
		nodes = append(nodes, task.Node)
	}
	switch preview := previews[0]; {
	case preview.Reason == schema.ReasonNeverFits && !r.couldEverRun():
		return fmt.Errorf("%w: %s", errNoSuchNodes, preview.Message)
	case len(nodes) > 0:
		in.notef("the job would start on %s, in partition %s", compressHosts(slices.Compact(nodes)), preview.Queue)
	default:
		in.notef("the job would wait in partition %s: %s", preview.Queue, preview.Message)
	}
	spec := r.spec
	spec.Command = command
	if len(command) == 0 {
		spec.Command = []string{"sh", "-c", cmp.Or(r.options.text("wrap"), string(contents.Script))}
	} else if !strings.Contains(command[0], "/") {
		spec.Command = append([]string{"./" + command[0]}, command[1:]...)
	}
	spec.Warn = schema.Warning(strings.Replace(string(spec.Warn), string(scriptWarning), string(r.warning.signal), 1))
	names := schema.Environment{"SLURM_JOB_ID": "$(CLUSTERCTL_JOB_ID)", "SLURM_JOB_NAME": r.name, "SLURM_JOB_USER": "$(USER)",
		"SLURM_ARRAY_TASK_ID": "$(CLUSTERCTL_TASK)", "SLURMD_NODENAME": "$(CLUSTERCTL_NODE)", "SLURM_NODEID": "0", "SLURM_PROCID": "0"}
	spec.Output, spec.Error = expandFileName(contents.Output, names), expandFileName(contents.Error, names)
	boxed := readContainer(r.options, spec.Workdir, cmp.Or(in.shell.Env["HOME"], "/"))
	spec.Image, spec.Mounts = boxed.image, boxed.mounts
	comments := ""
	for _, job := range spec.Awaited() {
		comments += fmt.Sprintf("# It also waits for job %s. A block can name only the jobs of its own file.\n", job)
	}
	return in.streams.PrintRaw(comments + string(config.WriteJob(jobName(r.name), withNoDependency(spec))))
}

// announce prints the job's id. With --wait it returns the highest exit code of its tasks.
func (in *invocation) announce(cluster *client.Client, g *given, job api.Job) (code int, err error) {
	switch {
	case g.has("parsable"):
		err = in.streams.Print(job.ID.String() + "\n")
	case !g.has("quiet"):
		err = in.streams.Print("Submitted batch job " + job.ID.String() + "\n")
	}
	if err != nil || !g.has("wait") {
		return 0, err
	}
	if job, err = awaitJob(in.ctx, cluster, job, func(api.Job) bool { return false }); err != nil || job.State == schema.JobSucceeded {
		return 0, err
	}
	for _, each := range recordsOf(job) {
		code = max(code, each.exitCode())
	}
	return max(code, 1), nil
}
