//go:build linux

package agent

import (
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// mpiSuffix makes the name of a task's hostfile for MPI from that of its hosts file.
const mpiSuffix = ".mpi"

// mpiSettings are defaults for Open MPI 4 and 5, which each have a prefix of their own.
var mpiSettings = schema.Environment{
	// Only task 0 starts daemons, and they stay children of what started them.
	"OMPI_MCA_plm_rsh_no_tree_spawn": "1", "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
	"OMPI_MCA_orte_leave_session_attached": "1", "PRTE_MCA_prte_leave_session_attached": "1",
	// Nodes whose names differ only after a dot stay apart.
	"OMPI_MCA_orte_keep_fqdn_hostnames": "1", "PRTE_MCA_prte_keep_fqdn_hostnames": "1",
	// Every job on a node would bind its ranks to the same first cores.
	"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none",
}

// addMPI lets a bare mpirun start ranks on all nodes of a job that has one task on each: one rank
// for each of a task's GPUs, or else for each whole core. `clusterctl rsh` takes the place of ssh.
func addMPI(assignment *protocol.Assignment, hostfile string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	slots := len(assignment.Allocation.GPUs)
	if slots == 0 {
		slots = max(1, int(assignment.Allocation.Resources[schema.CPU]/schema.Whole))
	}
	var lines strings.Builder
	for task, node := range assignment.Gang.Nodes {
		if task == assignment.ID.Task {
			node = "localhost" // A node's name need not be its machine's.
		}
		fmt.Fprintf(&lines, "%s slots=%d\n", node, slots)
	}
	maps.Copy(assignment.Defaults, mpiSettings)
	for _, name := range schema.MPIHostsVariables {
		assignment.Defaults[name] = hostfile
	}
	for _, name := range schema.MPIShellVariables {
		assignment.Defaults[name] = program + " rsh"
	}
	return createReadable(hostfile, lines.String())
}
