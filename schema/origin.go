package schema

// Origin says on whose authority a submitted job runs. Its tasks' tokens have no more.
type Origin struct {
	// User and Token are the name and the id of the token that submitted it, or that submitted the
	// first of its ancestors. Token is empty for a data directory's, and both are for a declared ancestor.
	User  UserName `json:"user,omitempty"`
	Token string   `json:"token,omitempty"`
	// Parent is the job whose task submitted it, if any.
	Parent JobID `json:"parent,omitempty"`
}
