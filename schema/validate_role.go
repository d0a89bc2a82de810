package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	maxRoles         = 16
	maxRoleNameBytes = 63
)

// counted checks the arguments that say how many tasks a job has. It returns the job with that
// number in Replicas, which is how the other checks need it.
func (at place) counted(job *JobSpec) *JobSpec {
	if job.Launcher && job.Nodes == 0 {
		at.in("launcher").report("Argument without effect", "A launcher starts programs on the job's other nodes. Say how many with nodes, or leave launcher out.")
	}
	source := "nodes"
	switch {
	case len(job.Roles) > maxRoles:
		at.in("role").report("Too many roles", "A job has at most %d roles, and this one has %d.", maxRoles, len(job.Roles))
		return job
	case len(job.Roles) > 0:
		source = "role"
		if !at.roleCounts(job) {
			return job
		}
	case job.Nodes == 0 || !at.in("nodes").between(job.Nodes, 1, maxReplicas):
		return job
	}
	if !job.Gang {
		at.in("gang").report("Not a gang", "The tasks of a job with %s start together, so it cannot be an array. Leave one of the two out.", source)
	}
	counted := *job
	counted.Replicas, counted.Gang = job.TaskCount(), true
	if job.Replicas != 1 && job.Replicas != counted.Replicas {
		at.in("replicas").report("Replicas do not match", "By its %s the job's number of tasks is %d, and replicas is %d. Leave replicas out.", source, counted.Replicas, job.Replicas)
	}
	return &counted
}

func (at place) roleCounts(job *JobSpec) (valid bool) {
	valid = true
	for name, role := range job.Roles {
		valid = at.in("role").in(string(name)).in("replicas").between(role.Replicas, 1, maxReplicas) && valid
	}
	if valid && job.TaskCount() > maxReplicas {
		at.in("role").report("Too many tasks", "A job has at most %d tasks, and these roles have %d together.", maxReplicas, job.TaskCount())
		return false
	}
	return valid
}

// roles checks each role as it is written. If the job is sound so far, it also checks each with what it gets from the job.
func (at place) roles(job *JobSpec, lineage []QueueName, isSound bool) {
	if len(job.Roles) == 0 || len(job.Roles) > maxRoles {
		return
	}
	before := len(at.problems)
	if job.Nodes != 0 {
		at.in("nodes").report("nodes with roles", "Each role has its own replicas. To keep a role's tasks on different nodes, give it a constraint with anti_affinity {}.")
	}
	if len(job.GPUIndexes) > 0 {
		at.in("gpu_indexes").report("gpu_indexes with roles", "The roles of a job ask for their GPUs by number, in resources. Remove gpu_indexes.")
	}
	leader := RoleName("")
	for _, name := range slices.Sorted(maps.Keys(job.Roles)) {
		block, role := at.in("role").in(string(name)), job.Roles[name]
		block.role(name, &role, len(job.Command) > 0 || job.Image != "")
		if role.Leader && leader != "" {
			block.in("leader").report("Two leaders", "The job ends when its leader does, and that is already the role %.80q. Keep one.", leader)
		} else if role.Leader {
			leader = name
		}
	}
	if !isSound || len(at.problems) > before {
		return
	}
	setBy := map[string]RoleName{}
	for _, group := range job.TaskGroups() {
		block := at.in("role").in(string(group.Role))
		block.charge(group.Spec, lineage)
		block.ports(group.Spec.Ports)
		for _, variable := range group.addressVariables() {
			if other, isTaken := setBy[variable]; isTaken && other != group.Role {
				block.report("Role names collide", "The roles %q and %q would both set %s. Rename one.", other, group.Role, variable)
				break
			}
			setBy[variable] = group.Role
		}
	}
}

func (at place) role(name RoleName, role *Role, jobHasCommand bool) {
	if !name.isValid() {
		at.report("Invalid name", `A role's name starts with a small letter, and has up to %d small letters, digits, "-" and "_". %.80q does not.`, maxRoleNameBytes, name)
	}
	at.in("description").text(role.Description)
	if len(role.Command) > 0 || !jobHasCommand && role.Image == "" {
		at.command(role.Command)
	}
	at.image(role.Image)
	at.environment(&JobSpec{Env: role.Env})
	at.in("resources").request(role.Resources)
	at.ports(role.Ports)
	for index := range role.Constraints {
		at.in("constraint").in(strconv.Itoa(index)).placement(&role.Constraints[index])
	}
}

// isValid allows no dot and no leading digit, so that "worker.3" and "3" each name one task.
func (n RoleName) isValid() bool {
	const letters = "abcdefghijklmnopqrstuvwxyz"
	return strings.IndexAny(string(n), letters) == 0 && len(n) <= maxRoleNameBytes && strings.Trim(string(n), letters+"0123456789-_") == ""
}
