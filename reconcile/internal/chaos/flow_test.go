//go:build linux && cgo

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// backlog is how many jobs are kept live: more than fit, so that there is always one to place.
	backlog       = 24
	submitPause   = 50 * time.Millisecond
	applyPause    = time.Second
	nodeLostAfter = 4 * time.Second
	// appliesPerRelease is so few that some rollouts begin before the last has ended.
	appliesPerRelease = 8
)

// Each node offers few GPUs and fewer ports, so that each is handed on the moment that it is free.
const configuration = `
cluster {
  node_lost_after = "%s"
  default_queue   = "red"
  reserve_after   = "3s"
  preemption { grace = "1s" }
}
port_range "few" { ports = ["20000-20003"] }
node_pool "all" {
  limit      = { gpu = 4 }
  port_range = port_range.few
}
queue "red" {
  description = "apply %d"
  guarantee   = "%d%%"
}
queue "blue" { guarantee = "%d%%" }
queue "serving" { guarantee = "20%%" }
`

const serviceBlock = `
job "%s" {
  queue     = "serving"
  command   = ["bash", "-c", file("task.sh"), "1000000000", "0"]
  workdir   = "%s"
  env       = { RELEASE = "%d" }
  restart   = "always"
  replicas  = %d
  gang      = false
  resources = { gpu = 1 }
  port "own" {}
  ready { command = ["true"] }
}
`

// flow is a user who submits and an operator who applies. Each repeats a request, with the same
// key, until it is acknowledged.
type flow struct {
	*cluster
	witness        *witness
	user, operator *client.Client
	// stop returns once the last request is acknowledged. Only then may jobs and versions be read.
	stop     func()
	jobs     []*job
	versions map[string]version
}

type version struct {
	number schema.Version
	spec   *schema.Spec
}

func startFlow(c *cluster, w *witness, seed uint64) *flow {
	f := &flow{
		cluster: c, witness: w, user: c.client("user", "nobody"), operator: c.client("operator", "operator"),
		versions: map[string]version{},
	}
	c.makeRecordFolder()
	check(c.t, os.WriteFile(c.path("task.sh"), []byte(taskScript), 0o600))
	submits, applies := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
	check(c.t, f.apply(applies))
	ctx, cancel := context.WithCancel(c.t.Context())
	var workers sync.WaitGroup
	workers.Go(func() { f.repeat(ctx, submitPause, func() error { return f.submit(submits) }) })
	workers.Go(func() { f.repeat(ctx, applyPause, func() error { return f.apply(applies) }) })
	f.stop = func() {
		cancel()
		workers.Wait()
	}
	c.t.Cleanup(f.stop)
	return f
}

func (f *flow) repeat(ctx context.Context, pause time.Duration, act func() error) {
	for ctx.Err() == nil {
		if err := act(); err != nil && !errors.Is(err, context.Canceled) {
			f.t.Error(err)
			return
		}
		time.Sleep(pause)
	}
}

func insist[Request, Answer any](ctx context.Context, send func(context.Context, Request) (Answer, error), request Request) (Answer, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(submitPause) {
		if answer, err := send(ctx, request); !client.IsTemporary(err) || time.Now().After(deadline) {
			return answer, err
		}
	}
}

func (f *flow) submit(random *rand.Rand) error {
	if len(f.jobs)-f.witness.finishedJobs() >= backlog {
		return nil
	}
	name, next := jobName(len(f.jobs)), drawJob(random, f.jobs)
	next.spec.Workdir = f.path(recordFolder)
	jobs, err := insist(f.t.Context(), f.user.Submit, api.SubmitRequest{Jobs: []api.Submission{{Name: name, Spec: next.spec}}, Key: api.IdempotencyKey(name)})
	if err != nil {
		return fmt.Errorf("submitting %s: %w", name, err)
	}
	next.id = jobs[0].ID
	f.jobs = append(f.jobs, next)
	return nil
}

func jobName(position int) schema.JobName { return schema.JobName(fmt.Sprint("job-", position)) }

// finish lets all work end, and then removes the service.
func (f *flow) finish() {
	f.stop()
	await(f.t, "every job to finish", func() bool { return f.witness.finishedJobs() >= len(f.jobs) })
	f.awaitRollout()
	check(f.t, f.applyWith(50, ""))
	await(f.t, "the service to end", func() bool {
		live, err := f.operator.LiveJobs(f.t.Context())
		return err == nil && len(live) == 0
	})
	await(f.t, "the nodes to have no tasks", func() bool { return !slices.ContainsFunc(f.agents, (*machine).hasTasks) })
}

// apply moves the guarantees, which evicts, and now and then has a new release of the service.
func (f *flow) apply(random *rand.Rand) error {
	release := len(f.versions) / appliesPerRelease
	return f.applyWith(10+random.IntN(61), fmt.Sprintf(serviceBlock, serviceName, f.path(recordFolder), release, serviceReplicas))
}

// applyWith gives red that many percent. No one else applies, so a conflict is a failure.
func (f *flow) applyWith(red int, service string) error {
	number := len(f.versions) + 1
	text := fmt.Sprintf(configuration, nodeLostAfter, number, red, 80-red) + service
	if err := os.WriteFile(f.path("main.hcl"), []byte(text), 0o600); err != nil {
		return err
	}
	spec, err := config.Load(f.path("main.hcl"), config.Options{})
	if err != nil {
		return err
	}
	request := api.PlanRequest{Spec: spec}
	plan, err := insist(f.t.Context(), f.operator.Plan, request)
	if err != nil {
		return fmt.Errorf("planning apply %d: %w", number, err)
	}
	message := fmt.Sprint("apply-", number)
	result, err := insist(f.t.Context(), f.operator.Apply, api.ApplyRequest{
		PlanRequest: request, Basis: plan.Basis, MaxEvictions: 2 * backlog, MaxStops: backlog,
		Message: message, Key: api.IdempotencyKey(message),
	})
	if err != nil {
		return fmt.Errorf("%s: %w", message, err)
	}
	f.versions[message] = version{result.Version, spec}
	return nil
}
