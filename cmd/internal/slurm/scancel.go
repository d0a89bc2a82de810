package slurm

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

var scancelOptions = slices.Concat(
	optionsOf("signal/s= batch/b full/f me user/u= name/n= jobname= partition/p= state/t= nodelist/w= quiet/Q clusters/M="),
	ignored("there is nothing more to tell", "verbose/v"))

func scancel(in *invocation, arguments []string) (int, error) {
	g, ids, err := in.parse(scancelOptions, arguments)
	if err != nil {
		return 0, err
	}
	f, sent := readFilter(g, ids, "state"), read(g, "signal", schema.ParseSignal)
	if len(f.ids) == 0 && !slices.ContainsFunc([]optionName{"me", "user", "name", "jobname", "partition", "state", "nodelist"}, g.has) {
		return 0, errors.New("no job identification provided")
	}
	// Anyone can pick a name, and an admin's filter must not reach other users' jobs by surprise.
	f.query.Mine = f.query.Mine || !g.has("user")
	toScript, toSteps := g.has("batch") || g.has("full"), !g.has("batch") || g.has("full")
	if g.err != nil {
		return 0, g.err
	}
	records, unknown, err := in.records(f)
	if err != nil {
		return 0, err
	}
	var failures []error
	for _, id := range unknown {
		if !g.has("quiet") {
			in.notef("error: job %s: %v", id, errUnknownJob) // Slurm too exits with 0.
		}
	}
	records = slices.DeleteFunc(records, func(r record) bool { return !r.state.isLive() || r.job.Declared && len(f.ids) == 0 })
	if sent == "" || sent == "KILL" {
		return 0, in.cancel(records)
	}
	for _, each := range records {
		if each.state == pending {
			failures = append(failures, fmt.Errorf("job %s waits, so it cannot get a signal", each.id()))
			continue
		}
		failures = append(failures, in.signal(each, sent, toScript, toSteps))
	}
	return 0, errors.Join(failures...)
}

// cancel ends each job whole if none of its live tasks is left out.
func (in *invocation) cancel(records []record) error {
	cluster, err := in.dial()
	if err != nil {
		return err
	}
	jobs, members := map[schema.JobID]*api.Job{}, map[schema.JobID][]int{}
	for _, each := range records {
		jobs[each.job.ID], members[each.job.ID] = each.job, slices.AppendSeq(members[each.job.ID], each.members.All())
	}
	var failures []error
	// The newest go first, so that none starts because one that it waits for has ended.
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(jobs))) {
		live := 0
		for _, each := range recordsOf(*jobs[id]) {
			if each.state.isLive() {
				live += each.members.Len()
			}
		}
		if len(members[id]) == live {
			_, err = cluster.Cancel(in.ctx, id)
		} else {
			_, err = cluster.CancelTasks(in.ctx, id, schema.NewIndexSet(members[id]...))
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// signal reaches the script through a command in its task, since the job's first process keeps the cluster's signals from it.
func (in *invocation) signal(r record, sent schema.Signal, toScript, toSteps bool) error {
	cluster, err := in.dial()
	if err != nil {
		return err
	}
	if toSteps {
		request := api.SignalRequest{Signal: sent, OnlyExec: true}
		if r.job.Array {
			request.Task = new(r.first().Index)
		}
		if _, err := cluster.Signal(in.ctx, client.ByID(r.job.ID), request); err != nil || !toScript {
			return err
		}
	}
	return in.sendErrand(cluster, r.job.ID, r.first().Index, signalErrand, string(sent))
}
