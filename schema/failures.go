package schema

import "time"

// Failures is one user's tasks that have failed at once on one node, with none working there in between.
// A task works once it has succeeded or has run for a minute. All times are by the leader's clock.
type Failures struct {
	User  UserName `json:"user,omitempty"`
	Count int      `json:"count"`
	// First and Last are when the first and the last of them failed.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Pause is how long the user's tasks stay off the node after the last failure. It is 0 after only one.
	Pause Duration `json:"pause,omitempty"`
	// Until is the end of that pause, which a new job of the user brings forward.
	Until time.Time `json:"until,omitzero"`
	// WorksElsewhere says that a job that the user had submitted by First has since worked on another node.
	WorksElsewhere bool `json:"works_elsewhere,omitempty"`
	// OthersWork says that another user's task has worked on the node since Last.
	OthersWork bool `json:"others_work,omitempty"`
}
