package auth

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// CheckMayEnter refuses a caller who may not open streams to a job's tasks.
func (c Caller) CheckMayEnter(job *schema.Job) error {
	if c.IsAdmin() || c.Owns(job) {
		return nil
	}
	return api.Errorf(api.Forbidden, "job %s is not %s's, and only a job's user and admins reach into its tasks", job.Label(), c.Name)
}

// MayEnterServerAccount reports whether the caller may enter such a job even where it runs as the server's account.
func (c Caller) MayEnterServerAccount() bool { return c.SubmitsAsAdmin() }
