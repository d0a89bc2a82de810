package dice

import (
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// sharing says which of the rules about GPU types and time some dice use. The zero value uses none, and throws no die for them.
type sharing struct {
	types, gpuMemory, totals, pasts, fairEviction, allowances, maintenance, reservations bool
	// now is the clock that windows are dated by.
	now *time.Time
}

// NewSharing returns dice that also use those rules: one alone for a third of the seeds, and else a mix.
func NewSharing(seed int, now *time.Time) Dice {
	d := New(seed)
	s := &d.sharing
	s.now = now
	rules := []*bool{&s.types, &s.gpuMemory, &s.totals, &s.pasts, &s.fairEviction, &s.allowances, &s.maintenance, &s.reservations}
	for index, isUsed := range rules {
		*isUsed = seed%3 == 0 && index == seed/3%len(rules) || seed%3 != 0 && d.Chance(60)
	}
	return d
}

func (d Dice) addGPUMemory(node *schema.Node) {
	if d.sharing.gpuMemory && d.Chance(90) {
		node.Attributes[schema.GPUMemoryAttribute] = Pick(d, "16384", "40960", "81920")
	}
}

func (d Dice) addGPUWishes(job *schema.JobSpec) {
	if d.sharing.types {
		job.GPUTypes = Sometimes(d, 40, []schema.GPUTypeName{"a100"}, []schema.GPUTypeName{"v100"}, []schema.GPUTypeName{"v100", "a100"})
	}
	if d.sharing.gpuMemory {
		job.GPUMemory = Sometimes[schema.Quantity](d, 40, 8<<30, 20<<30)
		if job.GPUMemory > 0 && d.Chance(70) {
			delete(job.Resources, schema.GPU)
		}
	}
	if d.sharing.maintenance || d.sharing.reservations {
		job.Grace = Sometimes(d, 30, new(minutes(0)), new(minutes(1)))
	}
}

func (d Dice) addSharing(spec *schema.Spec) {
	s := d.sharing
	if s.types {
		spec.GPUTypes = map[schema.GPUTypeName]schema.GPUType{"a100": {Match: isModel("A100")}, "v100": {Match: Pick(d, isModel("V100"), d.condition())}}
	}
	if s.pasts && d.Chance(90) {
		spec.Cluster.FairShare = &schema.FairShare{HalfLife: Pick(d, minutes(1), minutes(60))}
	}
	spec.Cluster.Preemption.FairShare = s.fairEviction && d.Chance(90)
	for _, name := range slices.Sorted(maps.Keys(spec.Queues)) {
		spec.Queues[name] = d.withSharing(spec.Queues[name])
	}
	if s.maintenance {
		spec.Maintenance = map[schema.WindowName]schema.Window{"m1": d.window(), "m2": d.window()}
	}
	if s.reservations {
		spec.Reservations = map[schema.WindowName]schema.Booking{"r1": d.booking(), "r2": d.booking()}
	}
}

func isModel(model string) *schema.Condition {
	return &schema.Condition{Operator: schema.Equal, Attribute: schema.GPUModelAttribute, Operands: []schema.Operand{{Kind: schema.TextOperand, Text: model}}}
}

func (d Dice) withSharing(queue schema.Queue) schema.Queue {
	s := d.sharing
	if s.types {
		queue.Guarantee, queue.Limit = d.withType(50, queue.Guarantee), d.withType(20, queue.Limit)
		if !queue.UserLimit.IsZero() {
			queue.UserLimit = d.withType(50, queue.UserLimit)
		}
	}
	if s.totals {
		queue.TotalLimit = Sometimes(d, 40, gpus(4), gpus(8), percent(50))
	}
	if s.fairEviction {
		queue.MinRuntime = Sometimes(d, 25, new(minutes(0)), new(minutes(4)))
	}
	if s.allowances && d.Chance(50) {
		queue.Allowance = &schema.Allowance{GPUHours: Pick(d, 0.05, 0.3, 1), Period: schema.Day, Then: schema.WaitWhenSpent}
		if !queue.Guarantee.IsZero() && d.Chance(60) {
			queue.Allowance.Then = schema.BorrowWhenSpent
		}
	}
	return queue
}

func (d Dice) withType(chance int, budget schema.Budget) schema.Budget {
	if budget.All != nil || !d.Chance(chance) {
		return budget
	}
	each := map[schema.Resource]schema.Portion{Pick[schema.Resource](d, "gpu:a100", "gpu:v100"): {Quantity: Pick[schema.Quantity](d, 1, 2, 4) * schema.Whole}}
	maps.Copy(each, budget.Each)
	return schema.Budget{Each: each}
}

func (d Dice) window() schema.Window {
	start := schema.Moment(d.sharing.now.Unix()) + 60*Pick[schema.Moment](d, -5, 3, 12, 25, 25*60, 50*60)
	window := schema.Window{Start: start, End: start + 60*Pick[schema.Moment](d, 6, 20, 60)}
	switch d.IntN(3) {
	case 0:
		window.Hosts = []schema.HostPattern{Pick[schema.HostPattern](d, "n1", "n[2-3]", "n[5-6]")}
	case 1:
		window.Match = d.condition()
	}
	return window
}

func (d Dice) booking() schema.Booking {
	booking := schema.Booking{Window: d.window(), Queues: []schema.QueueName{Pick[schema.QueueName](d, "parent", "a", "c")}}
	resource := schema.GPU
	if d.sharing.types {
		resource = Pick(d, schema.GPU, "gpu:a100")
	}
	booking.Resources = Sometimes(d, 80,
		schema.Amount{resource: schema.Whole}, schema.Amount{resource: 3 * schema.Whole}, schema.Amount{resource: 6 * schema.Whole}, schema.Amount{schema.CPU: 6 * schema.Whole})
	return booking
}
