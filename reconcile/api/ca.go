package api

import (
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// The routes of the cluster's own CA. Each answers with a CAStatus.
const (
	CARoute Route = "GET /v1/ca"
	// RotateCARoute takes a RotateCARequest. It makes a new CA, and begins the overlap with the old one.
	RotateCARoute Route = "POST /v1/ca/rotate"
	// FinishCARoute takes a FinishCARequest. It ends the overlap, and deletes the old CA's key.
	FinishCARoute Route = "POST /v1/ca/finish"
)

// NewCAHeader holds the fingerprint of the cluster's CA, in the answer to a token that names the one before it.
const NewCAHeader = "Clusterctl-New-Ca"

// RotateCARequest asks for a new CA.
type RotateCARequest struct {
	Key IdempotencyKey `json:"key,omitempty"`
}

// FinishCARequest asks for the end of the overlap.
type FinishCARequest struct {
	// Force ends it although that locks out tokens or jobs.
	Force bool           `json:"force,omitempty"`
	Key   IdempotencyKey `json:"key,omitempty"`
}

// CAStatus describes the cluster's CA, and who has yet to trust it.
type CAStatus struct {
	Fingerprint Fingerprint `json:"fingerprint"`
	// RotatedAt is zero for the cluster's first CA.
	RotatedAt time.Time `json:"rotated_at,omitzero"`
	// Overlap says that the old CA still works.
	Overlap bool `json:"overlap"`
	// OldTokens are the tokens in force, nodes' credentials among them, that have not called since
	// the rotation or last called with the old fingerprint.
	OldTokens []TokenInfo `json:"old_tokens"`
	// OldJobs have a running task that was placed before its node trusted this CA.
	OldJobs []OldCAJob `json:"old_jobs"`
}

// OldCAJob is a job whose tasks' tokens end with the old CA.
type OldCAJob struct {
	ID   schema.JobID    `json:"id"`
	Name schema.JobName  `json:"name,omitempty"`
	User schema.UserName `json:"user,omitempty"`
}
