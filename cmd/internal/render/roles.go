package render

import (
	"fmt"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// gpusCharged returns how many GPUs a job's tasks are charged together.
func gpusCharged(job api.Job) (total schema.Quantity) {
	if len(job.Roles) == 0 {
		return job.Resources[schema.GPU] * schema.Quantity(job.Replicas)
	}
	for _, role := range job.Roles {
		total += role.Resources[schema.GPU] * schema.Quantity(role.Replicas)
	}
	return total
}

// asksFor says what a job asks for, with a field for each of its roles.
func asksFor(fields *table, replicas int, each schema.Amount, roles []api.JobRole, queue schema.QueueName) {
	if len(roles) > 0 {
		each = nil
	}
	fields.field("Asks for", alike(replicas, each)+", in queue "+string(queue))
	for _, role := range roles {
		fields.field("Role "+string(role.Name), alike(role.Replicas, role.Resources))
	}
}

// alike is as in "2 tasks, each with 8 gpu".
func alike(replicas int, each schema.Amount) string {
	with := " with "
	if replicas > 1 {
		with = ", each with "
	}
	return joinSet(with, Count(replicas, "task"), amount(each))
}

// whatRuns adds the fields that say what a job's tasks run, and with what.
func whatRuns(fields *table, job api.Job) {
	if len(job.Roles) == 0 {
		fields.field("Command", commandOf(job))
		fields.field("Tasks", joinSet(", each with ", strconv.Itoa(job.Replicas), amount(job.Resources)))
	}
	for _, role := range job.Roles {
		leader := ""
		if role.Leader {
			leader = "the leader, "
		}
		command := commandOf(api.Job{Command: role.Command, ArgumentsHidden: role.ArgumentsHidden})
		fields.field("Role "+string(role.Name), fmt.Sprintf("%s%s: %s", leader, alike(role.Replicas, role.Resources), command))
	}
}
