// Package orders turns the attempts that are placed on a node into what its agent needs to run them.
package orders

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/schema"
)

// Assignments returns one for each attempt on a node. addressOf says where a node's tasks are reached.
func Assignments(live *scheduler.Scheduler, node *schema.Node, addressOf func(schema.NodeName) string) []protocol.Assignment {
	assignments := []protocol.Assignment{}
	gangs := map[schema.JobID]*protocol.Gang{}
	for _, id := range live.AttemptsOn(node.Name) {
		job := live.Job(id.Job)
		assignment := assign(live.Spec(), job, id)
		if !assignment.Started && !assignment.Stop {
			if !job.Spec.IsArray() && gangs[job.ID] == nil {
				gangs[job.ID] = gangOn(node.Name, job, addressOf)
			}
			addLaunch(&assignment, job, gangs[job.ID])
			addImage(&assignment, job)
			adaptToOldAgent(&assignment, node)
		}
		assignments = append(assignments, assignment)
	}
	return assignments
}

// assign returns what a node needs to know of an attempt for as long as it runs.
func assign(spec *schema.Spec, job *schema.Job, id schema.AttemptID) protocol.Assignment {
	attempt, own := &job.Tasks[id.Task].Attempt, job.Spec.GroupOf(id.Task).Spec
	assignment := protocol.Assignment{
		ID: id, PlacedAt: attempt.PlacedAt, Started: !attempt.StartedAt.IsZero(), Grace: spec.GraceOf(job.Spec),
		User: job.Spec.User, ByAdmin: job.ByAdmin, Allocation: attempt.Allocation,
		HasLease: job.Spec.HasLease(), Ports: allPorts(own, &attempt.Allocation),
	}
	assignment.MemoryLimit, assignment.MemoryBound = spec.MemoryLimitOf(own, attempt.Resources[schema.Memory])
	assignment.Signalling = signalling(job.Spec, attempt)
	if len(attempt.GPUs) > 0 {
		assignment.IdleRule = spec.IdleRuleOf(job.Spec.Queue)
	}
	if attempt.Stop != nil {
		assignment.Stop, assignment.Grace = true, attempt.Stop.Grace
	} else if ready := job.Spec.Ready; ready != nil && attempt.ReadyAt.IsZero() {
		assignment.Ready = &protocol.ReadyTest{Port: attempt.Ports[ready.Port], Path: ready.Path, Command: ready.Command}
	}
	return assignment
}

// addLaunch adds what a node needs only to start an attempt. The gang is nil for an array.
func addLaunch(assignment *protocol.Assignment, job *schema.Job, gang *protocol.Gang) {
	group := job.Spec.GroupOf(assignment.ID.Task)
	assignment.Command, assignment.Script, assignment.Workdir = group.Spec.Command, job.Script, job.Spec.Workdir
	assignment.Inherited, assignment.EnvFile, assignment.Env = job.Inherited, job.Spec.EnvFile, group.Spec.Env
	assignment.Output, assignment.Error = job.Spec.Output, job.Spec.Error
	assignment.GetsBin = job.Spec.CanSubmit
	if assignment.ID.Task == 0 {
		assignment.Input = job.Spec.Input
	}
	assignment.Variables = taskVariables(job, assignment.ID)
	if gang != nil {
		assignment.Gang, assignment.Defaults = gang, gangVariables(job, group, assignment.ID, gang)
	}
	if group.Role != "" {
		addRole(assignment, job, group)
	}
	if job.Spec.Launcher && assignment.ID.Task > 0 {
		assignment.Command, assignment.Script = idleCommand(job.Spec), nil
	}
}

func gangOn(node schema.NodeName, job *schema.Job, addressOf func(schema.NodeName) string) *protocol.Gang {
	gang := &protocol.Gang{Hosts: make([]string, len(job.Tasks))}
	for index := range job.Tasks {
		attempt := &job.Tasks[index].Attempt
		gang.Hosts[index] = addressOf(attempt.Node)
		if job.Spec.Nodes > 0 {
			gang.Nodes = append(gang.Nodes, attempt.Node)
		}
		if attempt.Node == node && attempt.Exit == nil {
			for _, gpu := range attempt.GPUs {
				gang.GPUs = append(gang.GPUs, gpu.ID)
			}
		}
	}
	if len(job.Spec.Roles) > 0 {
		gang.Variables = roleAddresses(job, gang.Hosts)
	}
	return gang
}

func allPorts(spec *schema.JobSpec, allocation *schema.Allocation) schema.PortSet {
	var spans []schema.PortSpan
	for name, first := range allocation.Ports {
		spans = append(spans, schema.PortSpan{First: first, Last: first + schema.Port(max(spec.Ports[name].Count, 1)-1)})
	}
	if port := allocation.MasterPort; port != 0 {
		spans = append(spans, schema.PortSpan{First: port, Last: port})
	}
	return schema.NewPortSet(spans...)
}

// taskVariables returns those that every task gets, and that its job cannot override.
func taskVariables(job *schema.Job, id schema.AttemptID) schema.Environment {
	allocation := &job.Tasks[id.Task].Attempt.Allocation
	gpus := strings.Join(gpuIDs(allocation), ",")
	set := schema.Environment{
		"CLUSTERCTL_JOB":       job.Label(),
		"CLUSTERCTL_JOB_ID":    job.ID.String(),
		"CLUSTERCTL_TASK":      strconv.Itoa(job.Spec.IndexAt(id.Task)),
		"CLUSTERCTL_ATTEMPT":   strconv.Itoa(id.Number),
		"CLUSTERCTL_REPLICAS":  strconv.Itoa(max(job.Spec.Replicas, job.SweepSize)),
		"CLUSTERCTL_NODE":      string(allocation.Node),
		"CLUSTERCTL_GPU_IDS":   gpus,
		"CUDA_VISIBLE_DEVICES": gpus,
	}
	for name, port := range allocation.Ports {
		set[name.Variable()] = strconv.Itoa(int(port))
	}
	return set
}

// gpuIDs returns the UUIDs of an allocation's GPUs and MIG instances.
func gpuIDs(allocation *schema.Allocation) (ids []string) {
	for _, gpu := range allocation.GPUs {
		ids = append(ids, string(gpu.ID))
	}
	for _, kind := range slices.Sorted(maps.Keys(allocation.Devices)) {
		if kind.IsMIG() {
			for _, id := range allocation.Devices[kind] {
				ids = append(ids, string(id))
			}
		}
	}
	return ids
}

// gangVariables returns those by which a group's tasks find each other. torchrun takes its flags from
// the PET_ ones. A job of one task has no port here: its node picks one.
func gangVariables(job *schema.Job, group schema.TaskGroup, id schema.AttemptID, gang *protocol.Gang) schema.Environment {
	rank := strconv.Itoa(id.Task - group.First)
	set := schema.Environment{
		"NODE_RANK": rank, "PET_NODE_RANK": rank,
		// Loopback works also where the node's own name does not resolve.
		"MASTER_ADDR": "127.0.0.1", "PET_MASTER_ADDR": "127.0.0.1",
		"PET_NNODES":         strconv.Itoa(group.Count),
		"PET_NPROC_PER_NODE": strconv.Itoa(max(1, len(job.Tasks[id.Task].Attempt.GPUs))),
	}
	if job.Spec.IsGang() {
		port := strconv.Itoa(int(job.Tasks[group.First].Attempt.MasterPort))
		set["MASTER_ADDR"], set["PET_MASTER_ADDR"] = gang.Hosts[group.First], gang.Hosts[group.First]
		set["MASTER_PORT"], set["PET_MASTER_PORT"] = port, port
	}
	// A torchrun that is told to stand alone would still wait for the others, at a port that none of them knows.
	if slices.Contains(strings.Fields(strings.Join(group.Spec.Command, " ")), "--standalone") {
		set["PET_NNODES"] = "1"
	}
	return set
}
