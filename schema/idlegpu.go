package schema

import (
	"fmt"
	"time"
)

// IdleGPU is a queue's idle_gpu block: what becomes of the tasks in it and below it that do not use their GPUs.
type IdleGPU struct {
	Description string `json:"description,omitempty"`
	IdleRule
}

// IdleRule is met by a task whose GPUs have all been less busy than Below, at every reading for After.
// The zero rule is met by none.
type IdleRule struct {
	Below  Percent    `json:"below"`
	After  Duration   `json:"after"`
	Action IdleAction `json:"action"`
}

// IdleAction says what follows once a task is idle.
type IdleAction string

// The answers to an idle task.
const (
	// FlagIdle only says so.
	FlagIdle IdleAction = "flag"
	// EvictIdle evicts it, and pauses its job.
	EvictIdle IdleAction = "evict"
)

// leastIdleTime holds more than one pause between two readings.
const leastIdleTime = Duration(10 * time.Second)

// NewIdleGPU returns an idle_gpu block with every default.
func NewIdleGPU() IdleGPU {
	return IdleGPU{IdleRule: IdleRule{Below: Everything / 20, After: Duration(30 * time.Minute), Action: FlagIdle}}
}

// UnmarshalJSON implements json.Unmarshaler. What data leaves out has its default.
func (i *IdleGPU) UnmarshalJSON(data []byte) error {
	type fields IdleGPU
	*i = NewIdleGPU()
	return decodeOver(data, (*fields)(i))
}

// Describe is as in "under 5% busy for 30m".
func (r IdleRule) Describe() string { return fmt.Sprintf("under %s busy for %s", r.Below, r.After) }

// IdleRuleOf returns the rule of the nearest queue with an idle_gpu block, at or above one, or zero.
func (s *Spec) IdleRuleOf(queue QueueName) IdleRule {
	for _, name := range s.Lineage(queue) {
		if block := s.Queues[name].IdleGPU; block != nil {
			return block.IdleRule
		}
	}
	return IdleRule{}
}

func (at place) idleGPU(block *IdleGPU) {
	if block == nil {
		return
	}
	at.in("description").text(block.Description)
	if block.Below <= 0 || block.Below > Everything {
		at.in("below").report("Number out of range", `below must be above "0%%" and at most "100%%". For GPUs that do nothing at all, write "1%%".`)
	}
	at.in("after").duration(block.After, leastIdleTime)
	oneOf(at.in("action"), block.Action, FlagIdle, EvictIdle)
}
