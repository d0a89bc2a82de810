package schema

func (at place) roles(job *JobSpec) {
	if len(job.Roles) > 0 || job.Nodes != 0 || job.Launcher {
		at.report("Not supported", "This server cannot yet run a job with roles, nodes or a launcher.")
	}
}
