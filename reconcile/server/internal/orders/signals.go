package orders

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

func signalling(spec *schema.JobSpec, attempt *schema.Attempt) protocol.Signalling {
	return protocol.Signalling{
		StopSignal: spec.StopSignal, Warn: spec.Warn, TimeLimit: attempt.TimeLimit, Sent: attempt.Signals,
		IsEvicted: attempt.Stop != nil && (attempt.Stop.Cause == schema.StopEvicted || attempt.Stop.Cause == schema.StopRequeued),
	}
}
