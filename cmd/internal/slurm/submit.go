package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// submission returns the request for the job, with its parcel and the variables that it is to have.
func (in *invocation) submission(r *request, contents parcel) (api.SubmitRequest, error) {
	env, err := in.exported(r.options.text("export"))
	if err != nil {
		return api.SubmitRequest{}, err
	}
	maps.Copy(env, r.submitVariables())
	spec := r.spec
	spec.Env = schema.Environment{}
	for name, value := range env {
		if isForLaunchers(name) { // The cluster's own value would win over an inherited one.
			spec.Env[name] = value
		}
	}
	contents.Own = slices.Sorted(maps.Keys(spec.Env))
	contents.Tasks = r.slots()
	if r.warning.isForScript {
		contents.ScriptSignal = r.warning.signal
	} else {
		contents.StepSignal = r.warning.signal
	}
	for _, text := range slices.Concat(contents.Arguments, contents.Container, []string{contents.Input, contents.Output, contents.Error, r.name, spec.Workdir}) {
		if !utf8.ValidString(text) {
			return api.SubmitRequest{}, fmt.Errorf("%.80q is not UTF-8 text", text)
		}
	}
	contents.addTo(env)
	inherited := &schema.Inheritance{Env: env, Umask: in.shell.Umask}
	if inherited.Bytes() > schema.MaxInheritedBytes {
		return api.SubmitRequest{}, fmt.Errorf("the script and the environment take over %s: unset some variables, or name those that the job needs with --export",
			schema.Memory.Format(schema.MaxInheritedBytes))
	}
	return api.SubmitRequest{Jobs: []api.Submission{{Name: jobName(r.name), Spec: spec}}, Inherited: inherited}, nil
}

// submit refuses, as Slurm does, a job that no nodes of the cluster could ever hold. One that lacks only nodes which are down waits.
func (in *invocation) submit(cluster *client.Client, r *request, contents parcel) (api.Job, error) {
	submission, err := in.submission(r, contents)
	if err != nil {
		return api.Job{}, err
	}
	jobs, err := cluster.Submit(in.ctx, submission)
	if err != nil {
		return api.Job{}, err
	}
	job := jobs[0]
	if job.Reason != schema.ReasonNeverFits {
		return job, nil
	}
	if r.couldEverRun() {
		in.notef("warning: the job cannot run on the cluster as it is, and waits for that to change: %s", job.Message)
		return job, nil
	}
	_, err = cluster.Cancel(in.ctx, job.ID)
	return job, errors.Join(fmt.Errorf("%w: %s", errNoSuchNodes, job.Message), err)
}

// awaitJob returns a job once it passes a test or has finished.
func awaitJob(ctx context.Context, cluster *client.Client, job api.Job, isAwaited func(api.Job) bool) (api.Job, error) {
	for !job.State.Finished() && !isAwaited(job) {
		news, err := persist(ctx, func() (api.Job, error) {
			return cluster.WatchJob(ctx, client.ByID(job.ID), api.JobWatch{After: job.Revision, Changes: true})
		})
		if err != nil {
			return job, err
		}
		job = job.Updated(news)
	}
	return job, nil
}
