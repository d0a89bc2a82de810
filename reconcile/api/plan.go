package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/clusterctl/clusterctl/schema"
	"github.com/clusterctl/clusterctl/schema/strict"
)

// PlanRequest asks what applying a configuration would change.
type PlanRequest struct {
	Spec *schema.Spec `json:"spec"`
	// Replace names declared jobs that run anew even if they are unchanged.
	Replace []schema.JobName `json:"replace,omitempty"`
}

// PlanFormatVersion is the version of the plan's JSON.
const PlanFormatVersion = "1.0"

// Plan is the difference between the live configuration and a desired one.
type Plan struct {
	FormatVersion string `json:"format_version"`
	// Cluster is the live configuration's name, or the desired one's if that has none.
	Cluster string `json:"cluster"`
	Basis   Basis  `json:"basis"`
	// ResourceChanges leaves unchanged objects out. It is ordered by type, then by name.
	ResourceChanges []ResourceChange `json:"resource_changes"`
	// OutputChanges leaves unchanged outputs out.
	OutputChanges map[schema.OutputName]OutputChange `json:"output_changes,omitempty"`
	Impact        Impact                             `json:"impact"`
	// FailedChecks is filled in by the command line, since the server never sees a check block.
	FailedChecks []FailedCheck `json:"failed_checks,omitempty"`
	// Drift is what is left once the plan is applied, and MendedDrift what applying it ends. Both are ordered by address.
	Drift       []Drift   `json:"drift"`
	MendedDrift []Drift   `json:"mended_drift,omitempty"`
	Warnings    []Warning `json:"warnings"`
}

// Basis is the state of the cluster that a plan was made from.
type Basis struct {
	ClusterID ClusterID      `json:"cluster_id"`
	Version   schema.Version `json:"version"`
	Time      time.Time      `json:"time"`
	// EnvAssumed marks a viewer's plan that took hidden values to be unchanged. If one is not,
	// applying it is a Conflict.
	EnvAssumed bool `json:"env_assumed,omitempty"`
	// Unknown names a member that a newer server sent, and that could not be sent back to it.
	Unknown string `json:"-"`
}

// UnmarshalJSON implements json.Unmarshaler. A plan with an unknown basis can still be shown.
func (b *Basis) UnmarshalJSON(data []byte) error {
	type fields Basis
	err := strict.Unmarshal(data, (*fields)(b))
	if unknown, isUnknown := errors.AsType[*strict.UnknownFieldError](err); isUnknown {
		b.Unknown = unknown.Name
		return nil
	}
	return err
}

// CheckWhole refuses a basis of which a part would be lost if it were applied or saved.
func (b Basis) CheckWhole() error {
	if b.Unknown != "" {
		return fmt.Errorf("the plan rests on %.100q, which this clusterctl does not know and would drop: upgrade it to the server's release", b.Unknown)
	}
	return nil
}

// ResourceChange is the change to one declared object.
type ResourceChange struct {
	Address string           `json:"address"`
	Type    schema.BlockType `json:"type"`
	Name    string           `json:"name"`
	Change  Change           `json:"change"`
}

// Change says what happens to an object. No value of a job's env, and no sensitive argument, appears in it.
type Change struct {
	// Actions is one action, or Delete and then Create for a job that is replaced.
	Actions []Action `json:"actions"`
	// Before and After are the object as JSON, or null where it does not exist.
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	// Arguments are those that differ. An object that is created or deleted lists those
	// that are not at their default.
	Arguments []ArgumentChange `json:"arguments"`
	// Reason says what the arguments do not: that --replace names a job, that it inherits a change,
	// or what becomes of one that has finished.
	Reason string `json:"reason,omitempty"`
	// Uncompared has the paths of the arguments that a viewer's plan could not compare. The object
	// is then listed as an Update even if nothing is known to differ: see IsCertain.
	Uncompared []string `json:"uncompared,omitempty"`
}

// Action is one step of a Change.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// ArgumentChange is the change to one argument, or to one key of it.
type ArgumentChange struct {
	// Path is as in "guarantee.gpu" or "port.http.number".
	Path string `json:"path"`
	// Before and After are HCL on one line, or empty where the argument is not set.
	// A value of env is "(sensitive)".
	Before            string `json:"before"`
	After             string `json:"after"`
	ForcesReplacement bool   `json:"forces_replacement"`
}

// Warning is something legal that is probably a mistake.
type Warning struct {
	Address string `json:"address"`
	Message string `json:"message"`
}

// ApplyRequest commits a configuration, whole or not at all.
type ApplyRequest struct {
	PlanRequest
	// Basis is that of the plan that was approved. If another version has been applied
	// since, the request is a Conflict.
	Basis Basis `json:"basis"`
	// Horizon is that of the plan's impact. With it, the guards follow just the timers that the plan did.
	Horizon time.Time `json:"horizon,omitzero"`
	// MayEvict are the jobs that the approved plan named. The apply may evict those, and up to
	// MaxEvictions others. The server checks that as it commits, and else answers WouldEvict.
	MayEvict     []schema.JobID `json:"may_evict,omitempty"`
	MaxEvictions int            `json:"max_evictions,omitempty"`
	// MayStop and MaxStops are the same for the stops that have NeedsApproval.
	MayStop  []schema.JobID `json:"may_stop,omitempty"`
	MaxStops int            `json:"max_stops,omitempty"`
	Message  string         `json:"message,omitempty"`
	Key      IdempotencyKey `json:"key,omitempty"`
	// Commit is the commit that the configuration came from, if any.
	Commit GitCommit `json:"commit,omitempty"`
}

// ApplyResult says what an apply did. One that changes nothing keeps the version.
type ApplyResult struct {
	Version schema.Version `json:"version"`
}
