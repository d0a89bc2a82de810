package schema

// Reason says why a job waits.
type Reason struct {
	Code ReasonCode
	// Message names the binding object and its numbers.
	Message string
}

// ReasonCode is the stable part of a Reason.
type ReasonCode string

// The reasons to wait. A job has the first that applies.
const (
	ReasonReplacing      ReasonCode = "replacing"
	ReasonDependency     ReasonCode = "dependency"
	ReasonBegin          ReasonCode = "begin"
	ReasonBackoff        ReasonCode = "backoff"
	ReasonEvicting       ReasonCode = "evicting"
	ReasonPaused         ReasonCode = "paused"
	ReasonUserDisabled   ReasonCode = "user_disabled"
	ReasonQueuePaused    ReasonCode = "queue_paused"
	ReasonAllowance      ReasonCode = "allowance"
	ReasonNeverFits      ReasonCode = "never_fits"
	ReasonMaxParallel    ReasonCode = "max_parallel"
	ReasonMaxRunningJobs ReasonCode = "max_running_jobs"
	ReasonQueueLimit     ReasonCode = "queue_limit"
	ReasonUserLimit      ReasonCode = "user_limit"
	ReasonNodeFailures   ReasonCode = "node_failures"
	ReasonMaintenance    ReasonCode = "maintenance"
	ReasonReserved       ReasonCode = "reserved"
	ReasonHeld           ReasonCode = "held"
	ReasonResources      ReasonCode = "resources"
	ReasonPlacement      ReasonCode = "placement"
	ReasonPorts          ReasonCode = "ports"
	ReasonFragmented     ReasonCode = "fragmented"
	// ReasonNoServer is a job that could start, in a cluster where no server is scheduling.
	ReasonNoServer ReasonCode = "no_server"
)
