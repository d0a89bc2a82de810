package scheduler

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/enforce"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/explain"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/lifecycle"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/meter"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/report"
)

// The types that callers see. Each is described where it is defined.
//
//nolint:revive // A comment on each alias would only repeat that.
type (
	Change           = cluster.Change
	Event            = cluster.Event
	EventKind        = cluster.EventKind
	Reported         = lifecycle.Reported
	Violation        = enforce.Violation
	Explainer        = explain.Explainer
	Explanation      = explain.Explanation
	Borrowing        = explain.Borrowing
	Limit            = explain.Limit
	RuledOut         = explain.RuledOut
	Cohort           = explain.Cohort
	NodeStatus       = report.NodeStatus
	DeviceStatus     = report.DeviceStatus
	QueueStatus      = report.QueueStatus
	Share            = report.Share
	Allowance        = meter.Balance
	NodeWindow       = report.NodeWindow
	WindowStatus     = report.WindowStatus
	DueEviction      = report.DueEviction
	Reading          = report.Reading
	Balance          = report.Balance
	NodeReading      = report.NodeReading
	PartitionReading = report.PartitionReading
	ShareReading     = report.ShareReading
	QueueReading     = report.QueueReading
)

// The steps of an attempt.
const (
	Placed     = cluster.Placed
	Started    = cluster.Started
	StopAsked  = cluster.StopAsked
	Ended      = cluster.Ended
	Reinstated = cluster.Reinstated
	ChargeDue  = cluster.ChargeDue
)

// The kinds of a Limit, besides that on one partition.
const (
	TotalLimit = policy.TotalLimit
	UserLimit  = policy.UserLimit
)

// EvictedPrefix starts the message of every eviction.
const EvictedPrefix = lifecycle.EvictedPrefix
