package schema

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// RoleName names a role within its job.
type RoleName string

// Role is a role block: some of a gang's tasks, and how they differ from what the job says.
type Role struct {
	Description string `json:"description,omitempty"`
	// Command, if empty, is the job's.
	Command []string `json:"command,omitempty"`
	// Image, if empty, is the job's.
	Image ImageRef `json:"image,omitempty"`
	// Env, Resources and Ports are laid over the job's, name by name.
	Env       Environment              `json:"env,omitempty"`
	Replicas  int                      `json:"replicas"`
	Resources Amount                   `json:"resources,omitempty"`
	Ports     map[PortName]PortRequest `json:"port,omitempty"`
	// Constraints hold beside the job's.
	Constraints []Placement `json:"constraint,omitempty"`
	// Leader ends the job when this role's tasks have ended. At most one role has it.
	Leader bool `json:"leader,omitempty"`
}

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (r *Role) UnmarshalJSON(data []byte) error {
	type fields Role
	*r = Role{Replicas: 1}
	return decodeOver(data, (*fields)(r))
}

// TaskGroup is the tasks of a job that are alike: those of one role, or all of a job without roles.
type TaskGroup struct {
	// Role is empty in a job without roles.
	Role RoleName
	// First is the index, in the job, of the first of the group's Count tasks.
	First, Count int
	// Spec is the job as these tasks see it: it has no roles, and their own command, image, env, resources,
	// ports and constraints. Its Replicas is still the whole job's. It must not be changed.
	Spec *JobSpec
}

// Has reports whether the task with this index in the job is one of the group's.
func (g TaskGroup) Has(task int) bool { return g.First <= task && task < g.First+g.Count }

// RoleNames returns the job's roles in the order of their tasks: the leader, then the others by name.
func (j *JobSpec) RoleNames() []RoleName {
	names := slices.Sorted(maps.Keys(j.Roles))
	if at := slices.IndexFunc(names, func(name RoleName) bool { return j.Roles[name].Leader }); at > 0 {
		leader := names[at]
		copy(names[1:], names[:at])
		names[0] = leader
	}
	return names
}

// TaskGroups returns the groups of a canonical job, in the order of their tasks.
func (j *JobSpec) TaskGroups() []TaskGroup {
	if len(j.Roles) == 0 {
		return []TaskGroup{j.GroupOf(0)}
	}
	groups, first := make([]TaskGroup, 0, len(j.Roles)), 0
	for _, name := range j.RoleNames() {
		groups = append(groups, j.roleGroup(name, first))
		first += j.Roles[name].Replicas
	}
	return groups
}

// GroupOf returns the group of one task. For many tasks of a job with roles, TaskGroups is quicker.
func (j *JobSpec) GroupOf(task int) TaskGroup {
	if len(j.Roles) > 0 {
		name, index := j.RoleOf(task)
		return j.roleGroup(name, task-index)
	}
	if j.Nodes <= 1 {
		return TaskGroup{Count: j.Replicas, Spec: j}
	}
	spread := *j
	spread.Constraints = append(slices.Clip(j.Constraints), Placement{AntiAffinity: []Neighbours{{Scope: NodeScope, Among: AmongJob}}})
	return TaskGroup{Count: j.Replicas, Spec: &spread}
}

// RoleOf returns a task's role, if the job has roles, and its index among that role's tasks.
func (j *JobSpec) RoleOf(task int) (name RoleName, index int) {
	if len(j.Roles) == 0 {
		return "", task
	}
	for _, next := range j.RoleNames() {
		name, index = next, task
		if task -= j.Roles[name].Replicas; task < 0 {
			break
		}
	}
	return name, index
}

func (j *JobSpec) roleGroup(name RoleName, first int) TaskGroup {
	role, spec := j.Roles[name], *j
	spec.Roles = nil
	if len(role.Command) > 0 {
		spec.Command = role.Command
	}
	spec.Image = cmp.Or(role.Image, j.Image)
	spec.Env, spec.Ports = overlay(j.Env, role.Env), overlay(j.Ports, role.Ports)
	spec.Resources = overlay(j.Resources, role.Resources).withoutZeros()
	if spec.Resources[GPU] == 0 {
		spec.GPUTypes, spec.GPUMemory = nil, 0
	}
	spec.Constraints = slices.Concat(j.Constraints, role.Constraints)
	return TaskGroup{Role: name, First: first, Count: role.Replicas, Spec: &spec}
}

func overlay[Map ~map[Key]Value, Key comparable, Value any](below, above Map) Map {
	if len(above) == 0 {
		return below
	}
	both := make(Map, len(below)+len(above))
	maps.Copy(both, below)
	maps.Copy(both, above)
	return both
}

// Leaders returns how many tasks, from task 0 on, the job ends with. Once they have all succeeded
// the job has, and its other tasks are stopped. It is 0 for a job that waits for every task.
func (j *JobSpec) Leaders() int {
	if j.Launcher {
		return 1
	}
	for _, role := range j.Roles {
		if role.Leader {
			return role.Replicas
		}
	}
	return 0
}

// TaskCount returns how many tasks the job has, also before its canonical form puts that in Replicas.
func (j *JobSpec) TaskCount() int {
	switch {
	case len(j.Roles) > 0:
		count := 0
		for _, role := range j.Roles {
			count += role.Replicas
		}
		return count
	case j.Nodes > 0:
		return j.Nodes
	}
	return j.Replicas
}

// canonical keeps a zero among the resources only where it overrides what the job asks for.
func (r Role) canonical(job *JobSpec) Role {
	if len(r.Command) == 0 {
		r.Command = nil
	}
	r.Resources = maps.Clone(r.Resources)
	maps.DeleteFunc(r.Resources, func(resource Resource, quantity Quantity) bool { return quantity == 0 && job.Resources[resource] == 0 })
	r.Env, r.Resources = nilIfEmpty(r.Env), nilIfEmpty(r.Resources)
	r.Ports, r.Constraints = canonicalPorts(r.Ports), canonicalConstraints(r.Constraints)
	return r
}

// AlwaysLauncher tells a user why launcher cannot be false for a job that StartsRanks.
const AlwaysLauncher = "mpirun and mpiexec start the ranks on all of the job's nodes, so only task 0 runs them. Leave launcher out"

// StartsRanks reports whether the job has nodes and runs MPI's launcher, of which it wants one and not one to a node.
func (j *JobSpec) StartsRanks() bool {
	program := path.Base(ProgramName(j.Command))
	return j.Nodes > 0 && (program == "mpirun" || program == "mpiexec")
}

// WithRoles returns a copy of the job in which change has been made to each role.
func (j JobSpec) WithRoles(change func(RoleName, *Role)) JobSpec {
	j.Roles = maps.Clone(j.Roles)
	for name, role := range j.Roles {
		change(name, &role)
		j.Roles[name] = role
	}
	return j
}

// CutRole splits an argument's path, such as "role.worker.env.KEY", into the role and the path
// within it. Any other path is returned whole.
func CutRole(argument string) (role RoleName, within string) {
	rest, isInRole := strings.CutPrefix(argument, "role.")
	name, within, _ := strings.Cut(rest, ".")
	if !isInRole || within == "" {
		return "", argument
	}
	return RoleName(name), within
}

// Variable returns the name of a variable that tells every task of a job about this role, such as
// CLUSTERCTL_ROLE_HEAD_HOST for "HOST". A port's name may follow, as in "PORT", "http".
func (n RoleName) Variable(what string, port ...PortName) string {
	name := "CLUSTERCTL_ROLE_" + string(n) + "_" + what
	for _, each := range port {
		name += "_" + string(each)
	}
	return strings.ToUpper(portSeparators.Replace(name))
}

func (g TaskGroup) addressVariables() []string {
	names := []string{g.Role.Variable("HOST"), g.Role.Variable("HOSTS")}
	for _, port := range slices.Sorted(maps.Keys(g.Spec.Ports)) {
		names = append(names, g.Role.Variable("PORT", port), g.Role.Variable("PORTS", port))
	}
	return names
}

// Path undoes CutRole. The empty name is that of the job itself.
func (n RoleName) Path(argument string) string {
	if n == "" {
		return argument
	}
	return "role." + string(n) + "." + argument
}

// WrittenCommand returns a role's own command, or with an empty name the job's.
func (j *JobSpec) WrittenCommand(role RoleName) []string {
	if role == "" {
		return j.Command
	}
	return j.Roles[role].Command
}
