package orders

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// roleAddresses returns the variables in which all of a job's tasks find each role's hosts and ports.
func roleAddresses(job *schema.Job, hosts []string) schema.Environment {
	set := schema.Environment{}
	add := func(ofFirst, ofAll string, values []string) {
		set[ofFirst] = values[0]
		if list := strings.Join(values, ","); len(ofAll)+len(list) <= protocol.MaxHostsBytes {
			set[ofAll] = list
		}
	}
	for _, group := range job.Spec.TaskGroups() {
		role, end := group.Role, group.First+group.Count
		add(role.Variable("HOST"), role.Variable("HOSTS"), hosts[group.First:end])
		for port := range group.Spec.Ports {
			numbers := make([]string, group.Count)
			for index := range numbers {
				numbers[index] = strconv.Itoa(int(job.Tasks[group.First+index].Attempt.Ports[port]))
			}
			add(role.Variable("PORT", port), role.Variable("PORTS", port), numbers)
		}
	}
	return set
}

// addRole tells a task which role it has, and gives it that role's script.
func addRole(assignment *protocol.Assignment, job *schema.Job, group schema.TaskGroup) {
	assignment.Variables["CLUSTERCTL_ROLE"] = string(group.Role)
	assignment.Variables["CLUSTERCTL_ROLE_TASK"] = strconv.Itoa(assignment.ID.Task - group.First)
	assignment.Variables["CLUSTERCTL_ROLE_REPLICAS"] = strconv.Itoa(group.Count)
	if script := job.RoleScripts[group.Role]; script != nil || len(job.Spec.Roles[group.Role].Command) > 0 {
		assignment.Script = script
	}
}

// idleCommand is what a launcher's other tasks run. It ends when they are stopped, and ignores the
// signals that are meant for the ranks beside it. It catches the job's warning, so that an eviction
// leaves those ranks the same time to save as it does the launcher.
func idleCommand(job *schema.JobSpec) []string {
	var ignored []string
	for _, signal := range strings.Fields("HUP INT QUIT USR1 USR2 ALRM XCPU") {
		if signal != string(job.StopSignal) {
			ignored = append(ignored, signal)
		}
	}
	const sleep = "/bin/sleep 2147483647"
	wait := "exec " + sleep
	if warning, _, err := job.Warn.Parts(); err == nil && warning != cmp.Or(job.StopSignal, "TERM") {
		// A trap cuts a wait short, and some shells know signals only by number.
		number := strconv.Itoa(slices.Index(schema.Signals(), warning) + 1)
		wait = sleep + " & trap : " + number + "; while kill -0 $! 2>/dev/null; do wait; done"
	}
	return []string{"/bin/sh", "-c", "trap '' " + strings.Join(ignored, " ") + "; " + wait}
}
