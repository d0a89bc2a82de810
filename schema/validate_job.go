package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

func (at place) job(job *JobSpec) {
	before := len(at.problems)
	job = at.counted(job)
	at.in("description").text(job.Description)
	if job.User != "" {
		at.in("user").check("Invalid user", CheckUserName(job.User))
	}
	at.in("priority").between(job.Priority, -maxPriority, maxPriority)
	for _, tag := range job.Tags {
		at.in("tags").check("Invalid name", CheckName(tag))
	}
	lineage := at.jobQueue(job.Queue)
	at.process(job)
	at.outputFiles(job)
	at.environment(job)
	at.tasks(job)
	at.input(job)
	at.checkpoints(job)
	at.in("indexes").indexes(job)
	at.order(job)
	at.jobRequest(job, lineage)
	at.jobGPUs(job)
	at.service(job)
	at.ports(job.Ports)
	if job.Pool != "" && refers(at.in("pool"), NodePoolBlock, job.Pool, at.spec.NodePools) {
		at.in("pool").admitted(job.Pool, lineage)
	}
	at.placements(job.Placements)
	for index := range job.Constraints {
		at.in("constraint").in(strconv.Itoa(index)).placement(&job.Constraints[index])
	}
	at.in("time_limit").timeLimit(job.TimeLimit, lineage)
	at.roles(job, lineage, len(at.problems) == before)
	if len(at.problems) == before {
		at.jobSize(job)
	}
}

// jobQueue returns the lineage of the job's queue, or nil if it has no valid one.
func (at place) jobQueue(name QueueName) []QueueName {
	switch {
	case name != "" && at.in("queue").leaf(name):
		return at.lineage(name)
	case name == "" && at.defaultQueue == "":
		at.in("queue").report("Missing queue", "The cluster has several queues and no default_queue. Name the job's queue, or set default_queue in the cluster block.")
	case name == "":
		return at.lineage(at.defaultQueue)
	}
	return nil
}

func (at place) jobSize(job *JobSpec) {
	encoded, err := json.Marshal(job)
	if at.check("Invalid job", err) && len(encoded) > maxJobBytes {
		at.report("Job too large", "The job takes %d bytes as JSON, and the limit is %s. Keep long scripts and data in files on the nodes.",
			len(encoded), Memory.Format(maxJobBytes))
	}
}

func (at place) command(words []string) {
	if len(words) == 0 || words[0] == "" {
		at.in("command").report("Missing command", `A job needs a program to run, as in command = ["python", "train.py"].`)
	}
	for _, word := range words {
		at.in("command").check("Invalid text", checkText(word, maxJobBytes))
	}
}

func (at place) process(job *JobSpec) {
	if len(job.Command) > 0 || len(job.Roles) == 0 && job.Image == "" {
		at.command(job.Command)
	}
	at.image(job.Image)
	at.mounts(job)
	if at.in("workdir").text(job.Workdir) && job.Workdir != "" && !path.IsAbs(job.Workdir) {
		at.in("workdir").report("Relative path", `workdir is a folder on the node, so it starts with "/", and %.80q does not.`, job.Workdir)
	}
	if at.in("env_file").text(job.EnvFile) && job.EnvFile != "" && !path.IsAbs(job.EnvFile) && job.Workdir == "" {
		at.in("env_file").report("Relative path", `env_file is read on the node. Start it with "/", or set the workdir that %.80q is in.`, job.EnvFile)
	}
}

func (at place) environment(job *JobSpec) {
	for name, value := range job.Env {
		// What follows "=" in a name is a value, and stays out of the problem.
		shown, _, holdsEquals := strings.Cut(name, "=")
		key := at.in("env").in(shown)
		switch {
		case name == "" || holdsEquals || checkText(name, MaxNameBytes) != nil:
			key.report("Invalid variable name", `The name of an environment variable is 1 to %d bytes of text without "=" or NUL.`, MaxNameBytes)
		case strings.HasPrefix(name, "CLUSTERCTL_") || name == "CUDA_VISIBLE_DEVICES":
			key.report("Reserved variable", "%.80q is for clusterctl to set. Remove it from env.", name)
		default:
			key.check("Invalid text", checkText(value, maxJobBytes))
		}
	}
}

func (at place) tasks(job *JobSpec) {
	at.in("replicas").between(job.Replicas, 1, maxReplicas)
	if job.MaxParallel != 0 && at.in("max_parallel").between(job.MaxParallel, 1, maxReplicas) && job.IsGang() {
		at.in("max_parallel").report("max_parallel on a gang", "The tasks of a gang all run at once. Set gang = false, or remove max_parallel.")
	}
	oneOf(at.in("on_evict"), job.OnEvict, Requeue, FailOnEvict)
	oneOf(at.in("restart"), job.Restart, RestartNever, RestartOnFailure, RestartAlways)
	at.in("on_lost").onLost(job)
	at.in("max_restarts").between(job.MaxRestarts, 0, maxRestarts)
	if job.MaxRestarts != NewJobSpec().MaxRestarts && job.Restart != RestartOnFailure {
		at.in("max_restarts").report("Argument without effect", `max_restarts counts only under restart = "on_failure". Set that, or leave max_restarts out.`)
	}
	if job.MaxWait != nil {
		at.in("max_wait").duration(*job.MaxWait, 0)
	}
	if job.Grace != nil {
		at.in("grace").duration(*job.Grace, 0)
	}
}

func (at place) onLost(job *JobSpec) {
	if job.OnLost != "" {
		oneOf(at, job.OnLost, FreezeOnLost, ContinueOnLost)
	}
	switch {
	case job.OnLost != FreezeOnLost:
	case job.Restart == RestartAlways:
		at.report("Argument without effect", `A service (restart = "always") is never frozen. Leave on_lost out, or use restart = "on_failure".`)
	case job.OnEvict == FailOnEvict:
		at.report("Argument without effect", `A job with on_evict = "fail" gets no second copy, and so is never frozen. Leave on_lost or on_evict out.`)
	}
}

func (at place) jobRequest(job *JobSpec, lineage []QueueName) {
	oneOf(at.in("gpu_link"), job.GPULink, AnyLink, NVLinkOnly, SameNUMA)
	indexes := sortedSet(job.GPUIndexes)
	valid := at.in("resources").request(job.Resources)
	for _, index := range indexes {
		valid = valid && at.in("gpu_indexes").between(index, 0, maxDeviceIndex)
	}
	if asked := job.Resources[GPU]; valid && len(indexes) > 0 && asked != 0 && asked != Quantity(len(indexes))*Whole {
		at.in("gpu_indexes").report("GPUs do not match", "gpu_indexes names %d, but resources asks for %s. Leave gpu out of resources, or make them agree.",
			len(indexes), GPU.describe(asked))
	} else if valid && len(job.Roles) == 0 {
		at.charge(job, lineage)
	}
}

// charge checks what a task is charged, which may be more than it asks for.
func (at place) charge(job *JobSpec, lineage []QueueName) {
	cluster := at.spec.Cluster
	cluster.DefaultRequest = withDefaultRequest(cluster.DefaultRequest)
	request := job.request()
	for resource, charged := range cluster.Charge(request) {
		most, holder := at.maxRequest(resource, lineage)
		key := at.in("resources").in(string(resource))
		switch {
		case charged > most && charged == request[resource]:
			key.report("Request too large", "A task asks for %s, above %s, which is %s. Ask for less.", resource.describe(charged), holder, resource.Format(most))
		case charged > most:
			key.report("Request too large", "With the cluster's defaults, minimum and step, a task is charged %s, above %s, which is %s. Ask for less.",
				resource.describe(charged), holder, resource.Format(most))
		case resource == Memory && job.Replicas > 0 && job.Replicas <= maxReplicas && charged > maxJobMemoryBytes/Quantity(job.Replicas):
			key.report("Request too large", "A job's tasks ask for at most %s of memory together. Ask for less, or for fewer replicas.", Memory.Format(maxJobMemoryBytes))
		}
		if resource == GPU && len(job.GPUIndexes) > 0 && charged != request[GPU] {
			at.in("gpu_indexes").report("GPUs do not match", "gpu_indexes names %s, but the cluster's min_request or request_step raises that to %s. Name that many.",
				GPU.Format(request[GPU]), GPU.Format(charged))
		}
	}
}

// maxRequest returns the tightest bound on one task, and whose it is.
func (v *validator) maxRequest(resource Resource, lineage []QueueName) (most Quantity, holder string) {
	most, holder = resource.largestOnNode(), "the limit for any task"
	if limit, set := v.spec.Cluster.MaxRequest[resource]; set && limit < most {
		most, holder = limit, "the cluster's max_request"
	}
	for _, name := range lineage {
		if limit, set := v.queues[name].MaxRequest[resource]; set && limit < most {
			most, holder = limit, "the max_request of "+queueAddress(name)
		}
	}
	return most, holder
}

func (at place) ports(ports map[PortName]PortRequest) {
	var fixed []PortName
	variables := make(map[string]PortName, len(ports))
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		block, port := at.in("port").in(string(name)), ports[name]
		if !block.check("Invalid name", CheckName(name)) {
			continue
		}
		block.in("description").text(port.Description)
		if port.Number == 0 {
			block.in("count").between(cmp.Or(port.Count, 1), 1, int(MaxPort))
		} else if block.in("number").between(int(port.Number), 1, int(MaxPort)) &&
			block.in("count").between(cmp.Or(port.Count, 1), 1, int(MaxPort-port.Number)+1) {
			fixed = append(fixed, name)
		}
		variable := name.Variable()
		if other, taken := variables[variable]; taken {
			block.report("Port names collide", "The ports %q and %q would both set %s. Rename one.", other, name, variable)
		}
		variables[variable] = name
	}
	slices.SortStableFunc(fixed, func(a, b PortName) int { return cmp.Compare(ports[a].Number, ports[b].Number) })
	holder, end := PortName(""), Port(0)
	for _, name := range fixed {
		port := ports[name]
		if port.Number < end {
			at.in("port").in(string(name)).in("number").report("Ports collide", "The ports %q and %q both take %d. Give one another number.", holder, name, port.Number)
		}
		if after := port.Number + Port(max(port.Count, 1)); after > end {
			holder, end = name, after
		}
	}
}
