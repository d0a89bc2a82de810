package dice

import "github.com/clusterctl/clusterctl/schema"

// RoleJob returns a job with roles, or sometimes with nodes, that is valid under spec.
func (d Dice) RoleJob(spec *schema.Spec) schema.JobSpec {
	for {
		job := d.Job(spec)
		job.Replicas, job.Gang, job.MaxParallel, job.GPUIndexes = 1, true, 0, nil
		if d.Chance(15) {
			job.Nodes, job.Launcher = 1+d.IntN(3), d.Chance(50)
		} else {
			job.Roles = d.roles(spec)
		}
		if len(spec.ValidateJob("", &job)) == 0 {
			return job
		}
	}
}

// roles takes each role's request from a random job.
func (d Dice) roles(spec *schema.Spec) map[schema.RoleName]schema.Role {
	roles, leader := map[schema.RoleName]schema.Role{}, d.IntN(4)
	for index, name := range []schema.RoleName{"worker", "head", "store"}[:Pick(d, 1, 2, 2, 2, 2, 3, 3)] {
		like := d.Job(spec)
		roles[name] = schema.Role{
			Replicas: Pick(d, 1, 1, 2, 3), Leader: index == leader,
			Resources: like.Resources, Ports: like.Ports, Constraints: like.Constraints,
		}
	}
	return roles
}
