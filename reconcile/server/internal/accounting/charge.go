// Package accounting says what an attempt is charged, and sums charges.
package accounting

import (
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// MillisecondsOf returns a time as charges hold it.
func MillisecondsOf(at time.Time) store.Milliseconds { return store.Milliseconds(at.UnixMilli()) }

// AppendCharges adds what an attempt has cost by now: a charge for each queue and pool that it has left,
// and one for its job's queue and its node's pool of today. It adds none if no process of it has run.
// All have the type that its node's GPUs have today.
func AppendCharges(charges []store.Charge, job *schema.Job, attempt *schema.Attempt, pool schema.PoolName, gpuType schema.GPUTypeName, now time.Time) []store.Charge {
	if attempt.StartedAt.IsZero() {
		return charges
	}
	if attempt.Resources[schema.GPU] == 0 {
		gpuType = ""
	}
	start, end := unchargedTime(attempt, now)
	add := func(stint schema.Stint) {
		until := min(MillisecondsOf(stint.Until), end)
		if until <= start {
			return
		}
		charges = append(charges, store.Charge{
			Account: store.Account{Queue: stint.Queue, User: job.Spec.User, Pool: stint.Pool, GPUType: gpuType, Resources: attempt.Resources},
			Job:     job.ID, Name: job.Name, Start: start, End: until,
			Evicted: attempt.Exit != nil && scheduler.IsEvicted(attempt),
		})
		start = until
	}
	for _, stint := range attempt.Stints {
		add(stint)
	}
	add(schema.Stint{Queue: job.Spec.Queue, Pool: pool, Until: now})
	return charges
}

// unchargedTime returns when an attempt ran, less what it has been charged for. The start may be past the end.
//
// The length of an attempt whose end was seen is by its node's clock alone, so it is right also if
// no server ran at its end, or if that clock is off. Whatever a node says, the time lies between
// the attempt's placement and now, by the leader's clock.
//
// An attempt that was reinstated was charged when its node was lost, and costs again only from its return.
func unchargedTime(attempt *schema.Attempt, now time.Time) (start, end store.Milliseconds) {
	earliest, latest := MillisecondsOf(attempt.PlacedAt), MillisecondsOf(now)
	start, end = MillisecondsOf(attempt.StartedAt), latest
	exit := attempt.Exit
	if exit != nil {
		end = MillisecondsOf(exit.At)
	}
	if start < earliest || start > latest || end > latest { // The clocks disagree.
		length := latest - earliest
		if exit != nil && exit.Kind != schema.ExitLost {
			length = min(length, end-start)
		}
		start, end = earliest, earliest+length
	}
	return max(start, MillisecondsOf(attempt.ReinstatedAt), MillisecondsOf(attempt.ChargedUntil)), end
}
