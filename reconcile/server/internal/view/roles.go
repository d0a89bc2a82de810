package view

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/schema"
)

// Roles returns a job's roles as the caller may see them, or nil if it has none.
func Roles(cluster *schema.Cluster, caller auth.Caller, job *schema.Job) (roles []api.JobRole) {
	if len(job.Spec.Roles) == 0 {
		return nil
	}
	for _, group := range job.Spec.TaskGroups() {
		role := api.JobRole{
			Name: group.Role, FirstTask: group.First, Replicas: group.Count, Leader: job.Spec.Roles[group.Role].Leader,
			Resources: cluster.Charge(group.Spec.Resources),
		}
		role.Command, role.ArgumentsHidden = auth.CommandOfGroup(job, group).ShownTo(caller)
		if caller.CheckMayLookInto(job) == nil {
			role.Container = containerOf(job, group)
		}
		roles = append(roles, role)
	}
	return roles
}

func containerOf(job *schema.Job, group schema.TaskGroup) api.Container {
	return api.Container{Image: group.Spec.Image, Digest: job.DigestOf(group.Spec.Image)}
}
