package schema

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// NodeVariables is the variable that lists, with commas, those which a task got on its node: from
// its env_file and from its devices' providers. A job that the task submits does not inherit them.
const NodeVariables = "CLUSTERCTL_NODE_VARIABLES"

// BinVariable names a folder that each task of a job with can_submit has to itself until it ends. It holds a link
// to the node's clusterctl under each of that program's names.
const BinVariable = "CLUSTERCTL_BIN"

// The variables that clusterctl sets for every task, beside PATH and those of its ports, and for
// the tasks of every job but an array.
var (
	taskVariables = []string{
		"HOME", "USER", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CLUSTERCTL_GPU_IDS", DeadlineVariable,
		"CLUSTERCTL_JOB", "CLUSTERCTL_JOB_ID", "CLUSTERCTL_TASK", "CLUSTERCTL_ATTEMPT", "CLUSTERCTL_REPLICAS", "CLUSTERCTL_NODE",
	}
	gangVariables = []string{
		"CLUSTERCTL_HOSTS", "CLUSTERCTL_HOSTS_FILE", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT",
		"PET_NNODES", "PET_NPROC_PER_NODE", "PET_NODE_RANK", "PET_MASTER_ADDR", "PET_MASTER_PORT",
	}
)

// The variables in which Open MPI 4 and 5 find the hosts of a job with nodes, and the program that
// takes the place of ssh.
var (
	MPIHostsVariables = []string{"OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"}
	MPIShellVariables = []string{"OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"}
)

// IsTaskVariable reports whether clusterctl sets a variable for tasks. Its value describes one task
// on one node, so no job inherits it. PATH is not among them: a task's is only a default.
func IsTaskVariable(name string) bool {
	return strings.HasPrefix(name, "CLUSTERCTL_") || slices.Contains(MPIHostsVariables, name) || slices.Contains(MPIShellVariables, name) ||
		slices.Contains(taskVariables, name) || slices.Contains(gangVariables, name)
}

var portSeparators = strings.NewReplacer(".", "_", "-", "_")

// Variable returns the variable in which a task finds the port's number.
func (n PortName) Variable() string {
	return "CLUSTERCTL_PORT_" + strings.ToUpper(portSeparators.Replace(string(n)))
}

// IsArray reports whether the job has several tasks that know nothing of each other, or is a part of such a sweep.
func (j *JobSpec) IsArray() bool { return !j.Gang && j.Replicas > 1 || len(j.Indexes) > 0 }

// IsMIG reports whether a resource is a profile of NVIDIA's MIG instances.
func (r Resource) IsMIG() bool { return strings.HasPrefix(string(r), "nvidia.com/mig-") }

var referencePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\(([A-Z_][A-Z0-9_]*)\)`) })

// HasEnvReferences reports whether a value in the job's env holds a $(NAME) that its node replaces.
func (j *JobSpec) HasEnvReferences() bool {
	for _, value := range j.Env {
		if !strings.Contains(value, "$(") {
			continue
		}
		for _, match := range referencePattern().FindAllStringSubmatch(value, -1) {
			if j.mayGet(match[1]) {
				return true
			}
		}
	}
	return false
}

// mayGet reports whether the cluster or a provider may set a variable for the job's tasks.
func (j *JobSpec) mayGet(name string) bool {
	for port := range j.Ports {
		if port.Variable() == name {
			return true
		}
	}
	if len(j.Roles) > 0 && slices.Contains([]string{"CLUSTERCTL_ROLE", "CLUSTERCTL_ROLE_TASK", "CLUSTERCTL_ROLE_REPLICAS"}, name) {
		return true
	}
	for resource := range j.Resources {
		// Only the node knows which variables come with a plugin's devices.
		if CheckDeviceType(resource) == nil && resource != GPU && !resource.IsMIG() && !IsTaskVariable(name) {
			return true
		}
	}
	return name == "PATH" || name == BinVariable && j.CanSubmit || slices.Contains(taskVariables, name) || !j.IsArray() && slices.Contains(gangVariables, name)
}
