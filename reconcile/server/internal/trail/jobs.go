package trail

import (
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// NodeChanged records news of a node's health. A node may flap, so that goes with the jobs' events.
func (l *Log) NodeChanged(node schema.NodeName, message string) {
	l.add(store.JobsTrail, store.Event{Kind: store.EventKind(api.EventNode), Node: node, Message: message})
}

// Ended records the end of a job.
func (l *Log) Ended(job *schema.Job) {
	event := about(job, api.EventEnd, job.Message)
	if state := string(job.State()); !strings.HasPrefix(job.Message, state) {
		event.Message = strings.TrimSuffix(state+": "+job.Message, ": ")
	}
	if len(job.Tasks) == 1 {
		event.Node = job.Tasks[0].Attempt.Node
	}
	l.add(store.JobsTrail, event)
}

// Paused records that the scheduler has paused a job.
func (l *Log) Paused(job *schema.Job) {
	l.add(store.JobsTrail, about(job, api.EventPause, job.PausedFor))
}

// Happened records an attempt's eviction, its loss through its node, and an epilog that keeps its devices out of use.
func (l *Log) Happened(step scheduler.Event, job *schema.Job, attempt *schema.Attempt) {
	node := step.Allocation.Node
	switch {
	case attempt == nil:
	case step.Kind == scheduler.StopAsked && attempt.Stop != nil && attempt.Stop.Cause == schema.StopEvicted:
		l.addOnce(node, about(job, api.EventEviction, strings.TrimPrefix(attempt.Stop.Message, scheduler.EvictedPrefix)))
	case step.Kind == scheduler.Ended:
		exit := step.Record.Exit
		if exit.Kind == schema.ExitLost || exit.Kind == schema.ExitMisplaced {
			l.addOnce(node, about(job, api.EventFault, exit.Message))
		}
		if exit.EpilogFailed {
			l.addOnce(node, about(job, api.EventFault, "the epilog failed, and the task's devices are out of use until it passes"))
		}
	}
}

// addOnce gives one event to the tasks that share a fate on one node, in one round.
func (l *Log) addOnce(node schema.NodeName, event store.Event) {
	event.Node = node
	if l.told == nil {
		l.told = map[store.Event]bool{}
	}
	if !l.told[event] {
		l.told[event] = true
		l.add(store.JobsTrail, event)
	}
}
