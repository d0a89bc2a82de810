//go:build linux

package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// isSharing has the benchmarks that make up their own cluster use every rule of sharing. It is no flag, so that a bounded child has it too.
var isSharing = os.Getenv("SHARING") != ""

// modelOf gives every other rack another GPU model, under SHARING.
func modelOf(node int) string {
	if !isSharing {
		return ""
	}
	return fmt.Sprint("model-", node/20%2)
}

// started dates the windows of a real server.
var started = time.Now()

// withSharing adds, under SHARING, two GPU types with half of each guarantee, fair share with a half-life and
// with evictions, an allowance and a total_limit that never bind on each queue, and windows.
func withSharing(b *testing.B, spec *schema.Spec) *schema.Spec {
	if !isSharing {
		return spec
	}
	is := func(attribute schema.AttributeName, value string) *schema.Condition {
		return &schema.Condition{Operator: schema.Equal, Attribute: attribute, Operands: []schema.Operand{{Kind: schema.TextOperand, Text: value}}}
	}
	spec.GPUTypes = map[schema.GPUTypeName]schema.GPUType{"a": {Match: is(schema.GPUModelAttribute, "model-0")}, "b": {Match: is(schema.GPUModelAttribute, "model-1")}}
	spec.Cluster.FairShare, spec.Cluster.Preemption.FairShare = new(schema.NewFairShare()), true
	for name, queue := range spec.Queues {
		if all, isGuaranteed := queue.Guarantee.Each[schema.GPU]; isGuaranteed {
			all.Quantity /= 2
			queue.Guarantee.Each["gpu:a"], queue.Guarantee.Each["gpu:b"] = all, all
		}
		queue.Allowance = &schema.Allowance{GPUHours: 1e8, Period: schema.Month, Then: schema.WaitWhenSpent}
		queue.TotalLimit = schema.Budget{Each: map[schema.Resource]schema.Portion{schema.GPU: {Quantity: 1e6 * schema.Whole}}}
		spec.Queues[name] = queue
	}
	spec.Maintenance, spec.Reservations = map[schema.WindowName]schema.Window{}, map[schema.WindowName]schema.Booking{}
	for index, now := range []time.Time{origin, started} {
		window := func(rack string, hours int) schema.Window {
			start := schema.Moment(now.Add(time.Duration(hours) * time.Hour).Unix())
			return schema.Window{Match: is("rack", rack), Start: start, End: start + 3600}
		}
		// Only the large cluster has the first rack, and a quarter of its jobs reach into that window.
		spec.Maintenance[schema.WindowName(fmt.Sprint("soon-", index))] = window("rack-499", 30)
		spec.Maintenance[schema.WindowName(fmt.Sprint("later-", index))] = window("rack-1", 96)
		spec.Reservations[schema.WindowName(fmt.Sprint("booked-", index))] = schema.Booking{
			Window: window("rack-0", 120), Resources: schema.Amount{schema.GPU: 12 * schema.Whole}, Queues: spec.Leaves()[:1],
		}
	}
	for _, problem := range spec.Validate() {
		b.Fatal(problem)
	}
	spec.Canonicalize()
	return spec
}
