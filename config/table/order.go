package table

import "github.com/clusterctl/clusterctl/schema"

// readReferences reads the names of the jobs that a row's job waits for.
func readReferences(requirement schema.Requirement) cellReader {
	return func(_ *workload, job *Job, cell string) error {
		return setNames(job.Spec.References(requirement), cell)
	}
}
