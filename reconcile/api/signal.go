package api

import "github.com/clusterctl/clusterctl/schema"

// SignalRoute takes a SignalRequest, and answers with the Job once the signal is stored. Each
// task's node then delivers it once.
const SignalRoute Route = "POST /v1/jobs/{job}/signal"

// SignalRequest sends a signal to a job's running tasks.
type SignalRequest struct {
	Signal schema.Signal `json:"signal"`
	// Task, if set, is the index of the only task to get it.
	Task *int `json:"task,omitempty"`
	// OnlyExec sends it to each command that exec has started there, and not to the task's own.
	OnlyExec bool           `json:"only_exec,omitempty"`
	Key      IdempotencyKey `json:"key,omitempty"`
}
