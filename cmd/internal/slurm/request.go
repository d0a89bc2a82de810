package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// request is a job in the making. Its methods note a wrong value in options.
type request struct {
	options *given
	layout  layout
	// name is as the user gave it.
	name    string
	spec    schema.JobSpec
	warning warning
	// nodes returns the cluster's. Most jobs need no look at them.
	nodes func() ([]api.Node, error)
	// suitable holds what the job requires of a node.
	suitable []schema.Condition
}

var errNoSuchNodes = errors.New("requested node configuration is not available")

// newRequest translates the options that sbatch, srun and salloc share.
func (in *invocation) newRequest(cluster *client.Client, g *given, defaultName string) (*request, error) {
	r := &request{options: g, layout: readLayout(g), name: cmp.Or(g.text("job-name"), defaultName), spec: schema.NewJobSpec()}
	r.nodes = sync.OnceValues(func() ([]api.Node, error) { return cluster.Nodes(in.ctx) })
	spec := &r.spec
	spec.Command, spec.CanSubmit = jobProgram(), true
	spec.Description, spec.Paused = g.text("comment"), g.has("hold")
	spec.TimeLimit, spec.Priority = read(g, "time", parseTimeLimit), -read(g, "nice", parseNice)
	if partitions := strings.Split(g.text("partition"), ","); partitions[0] != "" {
		spec.Queue = schema.QueueName(partitions[0])
		if len(partitions) > 1 {
			in.notef("warning: a job is in one partition, so it takes %s", spec.Queue)
		}
	}
	if begin := read(g, "begin", func(text string) (time.Time, error) { return parseMoment(text, time.Now(), true) }); begin.After(time.Now()) {
		spec.Begin = schema.MomentOf(begin)
	}
	r.readWarning()
	in.readBinding(g)
	g.choice("kill-on-invalid-dep", "yes")
	var err error
	if spec.Workdir, err = filepath.Abs(g.text("chdir")); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.chooseNodes(), g.err); err != nil {
		return nil, err
	}
	if err := cmp.Or(r.addDependencies(in.ctx, cluster), g.err); err != nil {
		return nil, err
	}
	return r, r.size(in.ctx, cluster)
}

// scriptWarning is the signal by which a node warns the job's first process, which then signals the script.
// No rank catches it, so none gets it.
const scriptWarning schema.Signal = "PWR"

func (r *request) readWarning() {
	if r.warning = read(r.options, "signal", parseWarning); r.warning.signal == "" {
		return
	}
	signal, notice := r.warning.signal, r.warning.notice
	if r.warning.isForScript {
		signal = scriptWarning
	}
	if limit := r.spec.TimeLimit; limit != 0 && notice >= limit {
		notice = limit / 2
	}
	r.spec.Warn = schema.Warning(fmt.Sprintf("%s@%s", signal, notice))
}

// binding is what --distribution and --gpu-bind say about a step's ranks.
type binding struct{ isCyclic, showsAllGPUs bool }

func (in *invocation) readBinding(g *given) binding {
	order := read(g, "distribution", func(text string) (string, error) {
		acrossNodes, _, _ := strings.Cut(strings.ReplaceAll(text, ",", ":"), ":")
		if !slices.Contains([]string{"block", "cyclic", "*"}, acrossNodes) {
			return "", errors.New("only block or cyclic can be honoured")
		}
		return acrossNodes, nil
	})
	bind := g.choice("gpu-bind", "none", "closest", "verbose,none", "verbose,closest")
	if strings.HasSuffix(bind, "closest") {
		in.notef("warning: --gpu-bind=closest has no effect, since tasks are not bound to cores")
	}
	return binding{isCyclic: order == "cyclic", showsAllGPUs: strings.HasSuffix(bind, "none")}
}

// chooseNodes adds what the job requires of its nodes. Its error is the cluster's.
func (r *request) chooseNodes() error {
	g := r.options
	if listed := slices.Compact(slices.Sorted(slices.Values(read(g, "nodelist", readHosts)))); len(listed) > 0 {
		if r.layout.nodes > len(listed) {
			g.refuse("nodelist", errors.New("it must name all of the job's nodes"))
		}
		r.layout.nodes = cmp.Or(r.layout.nodes, len(listed))
		r.suitable = append(r.suitable, oneOf(schema.NameAttribute, listed...))
	}
	if excluded := read(g, "exclude", readHosts); len(excluded) > 0 {
		r.suitable = append(r.suitable, not(oneOf(schema.NameAttribute, excluded...)))
	}
	if r.layout.gpuKind == "" && g.text("constraint") == "" && g.text("reservation") == "" {
		return nil
	}
	nodes, err := r.nodes()
	if err != nil {
		return err
	}
	if g.text("constraint") != "" {
		r.suitable = append(r.suitable, read(g, "constraint", func(text string) (schema.Condition, error) { return parseConstraint(nodes, text) }))
	}
	if name := g.text("reservation"); name != "" {
		g.refuse("reservation", r.useReservation(nodes, name))
	}
	return r.useGPUKind(nodes)
}

// useGPUKind takes a declared gpu_type, which quotas count by, or else the models with that name.
func (r *request) useGPUKind(nodes []api.Node) error {
	kind := r.layout.gpuKind
	if kind == "" {
		return nil
	}
	if at := slices.IndexFunc(nodes, func(node api.Node) bool { return strings.EqualFold(string(node.GPUType), kind) }); at >= 0 {
		r.spec.GPUTypes = []schema.GPUTypeName{nodes[at].GPUType}
		return nil
	}
	condition, isFound := conditionOn(nodes, func(node api.Node, name schema.AttributeName, _ string) bool {
		return name == schema.GPUModelAttribute && isGPUKind(node, kind)
	})
	if !isFound {
		return fmt.Errorf("%w: %.60q is neither a gpu_type nor a part of any node's GPU model", errNoSuchNodes, kind)
	}
	r.suitable = append(r.suitable, condition)
	return nil
}

// useReservation holds the job to a reservation's nodes and its time. With no partition, it takes the reservation's first queue.
func (r *request) useReservation(nodes []api.Node, name string) error {
	var reserved []schema.NodeName
	var found api.NodeWindow
	for _, node := range nodes {
		for _, window := range node.Windows {
			if window.Address == (schema.Address{Type: schema.ReservationBlock, Name: name}) {
				reserved, found = append(reserved, node.Name), window
			}
		}
	}
	if len(found.Queues) == 0 {
		return errors.New("no such reservation has any node")
	}
	r.spec.Queue = cmp.Or(r.spec.Queue, found.Queues[0])
	if !found.HasBegun {
		r.spec.Begin = max(r.spec.Begin, schema.MomentOf(found.Start))
	}
	r.suitable = append(r.suitable, oneOf(schema.NameAttribute, reserved...))
	return nil
}

var requirements = map[string]schema.Requirement{
	"afterok": schema.AfterSuccess, "afterany": schema.AfterAny, "afternotok": schema.AfterFailure, "aftercorr": schema.AfterTask,
}

func (r *request) addDependencies(ctx context.Context, cluster *client.Client) error {
	for item := range strings.SplitSeq(r.options.text("dependency"), ",") {
		if item != "singleton" {
			r.options.refuse("dependency", r.addDependency(item))
			continue
		}
		live, err := cluster.Jobs(ctx, api.JobQuery{JobFilter: api.JobFilter{Mine: true}, Brief: true})
		if err != nil {
			return err
		}
		for _, job := range live {
			if job.Name == jobName(r.name) {
				r.spec.AfterAny = append(r.spec.AfterAny, schema.JobRef(job.ID.String()))
			}
		}
	}
	return nil
}

// addDependency reads one such as "afterok:12:13". A bare id means afterany.
func (r *request) addDependency(item string) error {
	if item == "" {
		return nil
	}
	kind, ids, hasKind := strings.Cut(item, ":")
	if !hasKind {
		kind, ids = "afterany", item
	}
	if requirements[kind] == "" || strings.ContainsAny(ids, "?+") {
		return errors.New("only afterok, afterany, afternotok, aftercorr and singleton can be honoured, with commas between them")
	}
	for id := range strings.SplitSeq(ids, ":") {
		chosen, err := parseSelection(id)
		if err != nil {
			return err
		}
		if len(chosen.members) > 0 {
			return errors.New("a job can wait only for a whole array, or with aftercorr task by task")
		}
		references := r.spec.References(requirements[kind])
		*references = append(*references, schema.JobRef(chosen.job.String()))
	}
	return nil
}

func withNoDependency(spec schema.JobSpec) schema.JobSpec {
	for _, requirement := range schema.Requirements() {
		*spec.References(requirement) = nil
	}
	return spec
}
