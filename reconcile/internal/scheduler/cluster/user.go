package cluster

import (
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// IsDisabled reports whether none of a user's jobs may start.
func (c *Cluster) IsDisabled(user schema.UserName) bool {
	_, isListed := slices.BinarySearch(c.disabledUsers, user)
	return isListed
}

// SetDisabledUsers takes the users in order, and keeps the slice.
func (c *Cluster) SetDisabledUsers(users []schema.UserName) {
	before := c.disabledUsers
	if slices.Equal(before, users) {
		return
	}
	c.disabledUsers = users
	c.NoteInput()
	for _, j := range c.JobsByID() {
		if _, wasListed := slices.BinarySearch(before, j.Spec.User); wasListed != c.IsDisabled(j.Spec.User) {
			c.jobChanged(j)
		}
	}
}
