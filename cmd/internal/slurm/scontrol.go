package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

var scontrolOptions = optionsOf("oneliner/o details/d all/a quiet/Q")

func scontrol(in *invocation, arguments []string) (int, error) {
	g, words, err := in.parse(scontrolOptions, arguments)
	if err != nil {
		return 0, err
	}
	if len(words) == 0 {
		return 0, errors.New("name a command: show, requeue, hold, release, update or ping")
	}
	switch verb, rest := strings.ToLower(words[0]), words[1:]; verb {
	case "show":
		return 0, in.show(rest, g.has("oneliner"))
	case "requeue":
		return 0, in.requeue(rest)
	case "hold", "uhold", "release":
		return 0, in.update(rest, func(api.Job) (api.JobUpdate, error) { return api.JobUpdate{Paused: new(verb != "release")}, nil })
	case "update":
		return 0, in.updateJob(rest)
	case "ping":
		if _, err := in.partitions(); err != nil {
			return 0, err
		}
		return 0, in.streams.Print("Slurmctld(primary) at clusterctl is UP\n")
	case "version":
		return 0, in.streams.Print("slurm " + version + "\n")
	default:
		return 0, fmt.Errorf("the command %.40q is not supported", words[0])
	}
}

// namedRecords returns those of some jobs, all of which must exist.
func (in *invocation) namedRecords(ids []string) ([]record, *client.Client, error) {
	chosen, err := parseSelections(ids...)
	if err == nil && len(chosen) == 0 {
		err = errors.New("name a job")
	}
	if err != nil {
		return nil, nil, err
	}
	records, unknown, err := in.records(recordFilter{ids: chosen})
	if err == nil && (len(unknown) > 0 || len(records) == 0) {
		err = errUnknownJob
	}
	cluster, _ := in.dial() // Without it there are no records.
	return records, cluster, err
}

// requeue does not complain of a job that is stopping, since a program asks for this when it is warned of an eviction.
func (in *invocation) requeue(ids []string) error {
	var records []record
	// A job that has saved its work and asks to go on must not be lost to an outage.
	cluster, err := persist(in.ctx, func() (cluster *client.Client, err error) {
		records, cluster, err = in.namedRecords(ids)
		return cluster, err
	})
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(records, func(r record) bool { return r.state.isLive() }) {
		return errors.New("only a job that runs can be requeued: `clusterctl retry` submits one that has ended again")
	}
	var failures []error
	for _, each := range records {
		if each.state != running && each.state != completing {
			continue
		}
		var request api.RequeueRequest
		if each.job.Array {
			request.Task = new(each.first().Index)
		}
		if _, err := cluster.Requeue(in.ctx, each.job.ID, request); err != nil && !in.hasStopped(each) {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// hasStopped reports whether something else has stopped a record that was running, such as another rank's requeue.
func (in *invocation) hasStopped(r record) bool {
	now, _, err := in.records(recordFilter{ids: []selection{{r.job.ID, r.members}}})
	return err == nil && len(now) == 1 && (now[0].state == completing || now[0].state == pending)
}

func (in *invocation) update(ids []string, change func(api.Job) (api.JobUpdate, error)) error {
	records, cluster, err := in.namedRecords(ids)
	if err != nil {
		return err
	}
	chosen, _ := parseSelections(ids...)
	if slices.ContainsFunc(chosen, func(each selection) bool { return len(each.members) > 0 }) {
		return errors.New("the tasks of an array change together: name the whole job")
	}
	var failures []error
	for _, each := range slices.CompactFunc(records, func(a, b record) bool { return a.job == b.job }) {
		update, err := change(*each.job)
		if err == nil {
			_, err = cluster.Update(in.ctx, each.job.ID, api.UpdateRequest{Update: update})
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// updateJob reads words such as JobId=12 TimeLimit=+30.
func (in *invocation) updateJob(words []string) error {
	values := map[string]string{}
	if len(words) > 1 && strings.EqualFold(words[0], "job") {
		values["jobid"], words = words[1], words[2:]
	}
	for _, word := range words {
		key, value, _ := strings.Cut(word, "=")
		if key = strings.ToLower(key); key == "job" {
			key = "jobid"
		}
		if !slices.Contains([]string{"jobid", "timelimit", "partition", "nice"}, key) {
			return fmt.Errorf("%.40q is not supported: only a job's TimeLimit, Partition and Nice can be updated. For nodes, see `clusterctl node`", word)
		}
		values[key] = value
	}
	return in.update([]string{values["jobid"]}, func(job api.Job) (update api.JobUpdate, _ error) {
		var niceErr, limitErr error
		if queue, isGiven := values["partition"]; isGiven {
			update.Queue = new(schema.QueueName(queue))
		}
		if text, isGiven := values["nice"]; isGiven {
			var nice int
			nice, niceErr = parseNice(text)
			update.Priority = new(-nice)
		}
		if text, isGiven := values["timelimit"]; isGiven {
			update.TimeLimit, limitErr = changedLimit(job.TimeLimit, text)
		}
		return update, cmp.Or(niceErr, limitErr)
	})
}

// changedLimit reads a new time limit, or with a sign a change of the present one.
func changedLimit(present schema.Duration, text string) (*schema.Duration, error) {
	limit, err := parseTimeLimit(strings.TrimLeft(text, "+-"))
	switch {
	case strings.IndexAny(text, "+-") != 0:
	case present == 0:
		err = errors.New("the job has no time limit to add to or take from")
	case text[0] == '+':
		limit += present
	default:
		limit = present - limit
	}
	return &limit, err
}
