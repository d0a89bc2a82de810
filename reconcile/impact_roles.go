package reconcile

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// setCharges says what the tasks of an entry are charged, given each one's charge.
func setCharges(entry *api.JobImpact, charges []schema.Amount) {
	if !slices.ContainsFunc(charges, func(charge schema.Amount) bool { return !maps.Equal(charge, charges[0]) }) {
		entry.Resources = charges[0]
		return
	}
	entry.Resources, entry.Total = schema.Amount{}, schema.Amount{}
	for _, charge := range charges {
		for resource, quantity := range charge {
			entry.Resources[resource] = max(entry.Resources[resource], quantity)
			entry.Total[resource] += quantity
		}
	}
}

// chargesOf returns the charge of each task of a job with roles. For another job, one stands for all.
func chargesOf(cluster *schema.Cluster, job *schema.JobSpec) (charges []schema.Amount) {
	if len(job.Roles) == 0 {
		return []schema.Amount{cluster.Charge(job.Resources)}
	}
	for _, group := range job.TaskGroups() {
		charges = append(charges, slices.Repeat([]schema.Amount{cluster.Charge(group.Spec.Resources)}, group.Count)...)
	}
	return charges
}
