package render

import (
	"fmt"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// gpuCell is a job's GPUs in a list. For one that asks only for GPU memory, that is what its placed tasks
// are charged, or else the memory.
func gpuCell(job api.Job) string {
	total := gpusCharged(job)
	if total == 0 && job.Summary != nil {
		total = job.Summary.GPUs
	} else if total == 0 {
		for _, task := range tasksWhere(job.Tasks, holdsRoom) {
			total += task.Charge[schema.GPU]
		}
	}
	switch {
	case total > 0:
		return schema.GPU.Format(total)
	case job.GPUMemory > 0:
		return quantity(schema.Memory, job.GPUMemory*schema.Quantity(job.Replicas))
	default:
		return ""
	}
}

// gpuNeeds is as in "at least 20GiB of GPU memory, of type h100 or l4".
func gpuNeeds(needs api.GPUNeeds) string {
	var memory, types string
	if needs.GPUMemory > 0 {
		memory = "at least " + quantity(schema.Memory, needs.GPUMemory) + " of GPU memory"
	}
	if len(needs.GPUTypes) > 0 {
		types = "of type " + joinTexts(needs.GPUTypes, " or ")
	}
	return joinSet(", ", memory, types)
}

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
func asksFor(fields *table, replicas int, each schema.Amount, needs api.GPUNeeds, roles []api.JobRole, queue schema.QueueName) {
	if len(roles) > 0 {
		each = nil
	}
	fields.field("Asks for", alike(replicas, each)+", in queue "+string(queue))
	fields.field("Each GPU", gpuNeeds(needs))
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
		fields.field("Image", imageOf(job.Container))
		fields.field("Tasks", joinSet(", each with ", strconv.Itoa(job.Replicas), amount(job.Resources)))
	}
	for _, role := range job.Roles {
		leader := ""
		if role.Leader {
			leader = "the leader, "
		}
		command := commandOf(api.Job{Command: role.Command, ArgumentsHidden: role.ArgumentsHidden})
		fields.field("Role "+string(role.Name), fmt.Sprintf("%s%s: %s", leader, alike(role.Replicas, role.Resources), command))
		fields.field("Image of "+string(role.Name), imageOf(role.Container))
	}
	for _, mount := range job.Mounts {
		access := ""
		if mount.ReadOnly {
			access = "read only"
		}
		fields.field("Mount", joinSet(", ", mount.Source+" at "+mount.Path(), access))
	}
	fields.field("Each GPU", gpuNeeds(job.GPUNeeds))
}

// imageOf returns a reference that runs the same image again.
func imageOf(container api.Container) string {
	if container.Image.Digest() != "" {
		return string(container.Image)
	}
	return joinSet("@", string(container.Image), string(container.Digest))
}
