package slurm

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// recordFilter chooses records. Each of its lists, unless it is empty, must have one that matches.
type recordFilter struct {
	ids []selection
	// query narrows what the cluster sends, unless there are ids.
	query                    api.JobFilter
	users, partitions, names []string
	states                   []state
	nodes                    []schema.NodeName
}

// readFilter reads the options that squeue, sacct and scancel share.
func readFilter(g *given, ids []string, states optionName) (f recordFilter) {
	var err error
	if f.ids, err = parseSelections(ids...); err != nil {
		g.err = cmp.Or(g.err, err)
	}
	f.users, f.partitions, f.states, f.nodes = g.list("user"), g.list("partition"), read(g, states, parseStates), read(g, "nodelist", readHosts)
	for _, name := range slices.Concat(g.list("name"), g.list("jobname")) {
		f.names = append(f.names, string(jobName(name)))
	}
	g.choice("clusters", "all") // There is only this one.
	// An empty value, as from a variable that is not set, must not choose everyone's jobs.
	for _, name := range []optionName{"user", "partition", "name", "jobname", "nodelist", "jobs"} {
		if g.has(name) && len(g.list(name)) == 0 {
			g.refuse(name, errors.New("it is empty"))
		}
	}
	if f.query.Mine = g.has("me"); len(f.users) == 1 && !f.query.Mine {
		f.query.User = schema.UserName(f.users[0])
	}
	return f
}

func (f recordFilter) matches(r record) bool {
	allows := func(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }
	isListed := func(node schema.NodeName) bool { return slices.Contains(f.nodes, node) }
	return allows(f.users, string(r.job.User)) && allows(f.partitions, string(r.job.Queue)) && allows(f.names, string(r.job.Name)) &&
		(len(f.states) == 0 || slices.Contains(f.states, r.state)) && (len(f.nodes) == 0 || slices.ContainsFunc(r.nodes(), isListed))
}

// records returns those that match, by id, and the ids that name no job.
func (in *invocation) records(f recordFilter) (records []record, unknown []schema.JobID, _ error) {
	cluster, err := in.dial()
	if err != nil {
		return nil, nil, err
	}
	var jobs []api.Job
	if len(f.ids) == 0 {
		if jobs, err = cluster.Jobs(in.ctx, api.JobQuery{JobFilter: f.query}); err != nil {
			return nil, nil, err
		}
	}
	// Programs name each task of an array apart, and the job is fetched once.
	members, isWhole := map[schema.JobID][]int{}, map[schema.JobID]bool{}
	for _, chosen := range f.ids {
		members[chosen.job] = slices.AppendSeq(members[chosen.job], chosen.members.All())
		isWhole[chosen.job] = isWhole[chosen.job] || len(chosen.members) == 0
	}
	for _, id := range slices.Sorted(maps.Keys(members)) {
		job, err := cluster.Job(in.ctx, client.ByID(id))
		switch refusal, _ := errors.AsType[*api.Error](err); {
		case refusal != nil && refusal.Code == api.NotFound, err == nil && job.ID != id: // Another job may have the number as its name.
			unknown = append(unknown, id)
		case err != nil:
			return nil, nil, err
		default:
			jobs = append(jobs, job)
		}
	}
	for _, job := range jobs {
		var only schema.IndexSet
		if !isWhole[job.ID] {
			only = schema.NewIndexSet(members[job.ID]...)
		}
		for _, each := range recordsOf(job) {
			if each, hasAny := each.narrowed(only); hasAny && f.matches(each) {
				records = append(records, each)
			}
		}
	}
	return records, unknown, nil
}

var errUnknownJob = errors.New("invalid job id specified")
