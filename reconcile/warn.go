package reconcile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// maxJobWarnings is how many reasons for never fitting get a warning of their own.
const maxJobWarnings = 5

// warnings tries the desired configuration, and its new and changed jobs, on today's nodes.
func warnings(trial *trial, declared declaredNodes, jobs []schema.Job) []api.Warning {
	desired := trial.desired
	found := append([]api.Warning{}, slices.Concat(
		ephemeralPorts(desired), declared.warnings(), unboundedQueues(desired), emptyPercentages(desired), idleMoves(desired))...)
	if !slices.ContainsFunc(trial.nodes(), func(status scheduler.NodeStatus) bool { return !status.Node.Lost }) {
		if len(jobs) > 0 {
			found = append(found, api.Warning{Address: string(schema.ClusterBlock), Message: fmt.Sprintf(
				"there are no nodes, so %s will wait until one joins", counted(len(jobs), "declared job"))})
		}
		return found
	}
	found = append(found, slices.Concat(unknownAttributes(trial), emptyPools(trial), gpuTypeWarnings(trial), overdrawnGuarantees(trial.scheduler()))...)
	return append(found, jobsThatNeverFit(trial.scheduler(), jobs)...)
}

// mistake is one kind of mistake and the objects that make it, of which for_each can give thousands.
type mistake struct {
	first  api.Warning
	others []string
}

// add notes an object. The message is shown if it is the first, and else the detail, which may be empty.
func (m *mistake) add(address schema.Address, message, detail string) {
	switch {
	case m.first.Address == "":
		m.first = api.Warning{Address: address.String(), Message: message}
	case detail == "":
		m.others = append(m.others, address.String())
	default:
		m.others = append(m.others, fmt.Sprintf("%s (%s)", address, detail))
	}
}

// warnings returns one warning, or none if no object makes the mistake.
func (m *mistake) warnings() []api.Warning {
	if m.first.Address == "" {
		return nil
	}
	warning := m.first
	if len(m.others) > 0 {
		warning.Message += ". Likewise " + listed(m.others)
	}
	return []api.Warning{warning}
}

func addressOf[Name ~string](block schema.BlockType, name Name) schema.Address {
	return schema.Address{Type: block, Name: string(name)}
}

func jobsToTry(desired *schema.Spec, changes []change, actions Actions) []schema.Job {
	starts := setOf(actions.Start)
	var jobs []schema.Job
	for _, change := range changes {
		name := schema.JobName(change.address.Name)
		matters := slices.ContainsFunc(change.arguments, func(a argumentChange) bool { return !a.isDescription })
		if change.address.Type == schema.JobBlock && change.after != nil && (matters || starts[name]) {
			jobs = append(jobs, schema.Job{ID: schema.JobID(len(jobs) + 1), Name: name, Declared: true, Spec: new(desired.CanonicalJob(desired.Jobs[name]))})
		}
	}
	return jobs
}

// emptyPools spares the pool that takes the rest: it is a net for nodes that may never come.
func emptyPools(trial *trial) []api.Warning {
	claiming := map[schema.PoolName]bool{}
	for _, status := range trial.nodes() {
		claiming[status.Pool] = true
		for _, rival := range status.Rivals {
			claiming[rival] = true
		}
	}
	var empty mistake
	for _, name := range slices.Sorted(maps.Keys(trial.desired.NodePools)) {
		switch pool := trial.desired.NodePools[name]; {
		case claiming[name]:
		case pool.Match != nil:
			empty.add(addressOf(schema.NodePoolBlock, name), "it matches no node, or only nodes that another pool's hosts name", "")
		case len(pool.Hosts) > 0:
			empty.add(addressOf(schema.NodePoolBlock, name), "it matches no node: none has a name that fits its hosts", "")
		}
	}
	return empty.warnings()
}

// overdrawnGuarantees has one warning for the shared capacity, and one for all partitions.
func overdrawnGuarantees(trial *scheduler.Scheduler) []api.Warning {
	const format = "%s does not cover every guarantee, so this queue may have to wait for its %s"
	var shared, partitioned mistake
	for _, queue := range trial.Queues() {
		address := addressOf(schema.QueueBlock, queue.Name)
		if part := overdrawnPart(queue.Shared); part != nil {
			shared.add(address, fmt.Sprintf(format, "the capacity present", part), part.String())
		}
		for _, pool := range slices.Sorted(maps.Keys(queue.Partitions)) {
			if part := overdrawnPart(queue.Partitions[pool]); part != nil {
				partitioned.add(address, fmt.Sprintf(format, "the capacity of the partition "+string(pool), part), fmt.Sprintf("%s in %s", part, pool))
			}
		}
	}
	return append(shared.warnings(), partitioned.warnings()...)
}

// overdrawnPart returns a guarantee in the resources that are overdrawn, or nil if none is.
func overdrawnPart(share scheduler.Share) schema.Amount {
	if len(share.Overdrawn) == 0 {
		return nil
	}
	part := schema.Amount{}
	for _, resource := range share.Overdrawn {
		part[resource] = share.Guarantee[resource]
	}
	return part
}

// jobsThatNeverFit leaves the jobs in the scheduler.
func jobsThatNeverFit(trial *scheduler.Scheduler, jobs []schema.Job) []api.Warning {
	if len(jobs) == 0 {
		return nil
	}
	for _, job := range jobs {
		trial.Submit(job)
	}
	var reasons []string
	var mistakes [maxJobWarnings]mistake
	var others []schema.JobName
	explainer := trial.Explainer(jobs[0].SubmittedAt)
	for _, job := range jobs {
		reason, _ := explainer.Reason(job.ID)
		if reason.Code != schema.ReasonNeverFits {
			continue
		}
		if len(reasons) < maxJobWarnings && !slices.Contains(reasons, reason.Message) {
			reasons = append(reasons, reason.Message)
		}
		if index := slices.Index(reasons, reason.Message); index >= 0 {
			mistakes[index].add(jobAddress(job.Name), "it will wait, since it never fits: "+reason.Message, "")
		} else {
			others = append(others, job.Name)
		}
	}
	var found []api.Warning
	for index := range reasons {
		found = append(found, mistakes[index].warnings()...)
	}
	if len(others) > 0 {
		found = append(found, api.Warning{Address: string(schema.JobBlock), Message: fmt.Sprintf(
			"%s will wait, and never fit today's nodes: %s", counted(len(others), "more job"), listed(others))})
	}
	return found
}
