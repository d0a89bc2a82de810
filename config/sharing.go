package config

import "github.com/clusterctl/clusterctl/schema"

// The blocks here share the cluster by the type of GPU, and over time.

func decodeGPUType(b *body, spec *schema.Spec) {
	var declared schema.GPUType
	argument(b, "description", &declared.Description, asText)
	declared.Match = b.condition("match")
	put(b, &spec.GPUTypes, declared)
}

func (d *draft) gpuType(declared schema.GPUType) {
	d.description(declared.Description)
	setOptional(d, "match", declared.Match, schema.Condition.String)
}

func readFairShare(b *body, cluster *schema.Cluster) {
	b.nested(nestedBlock{name: "fair_share", read: func(b *body, _ string) {
		counts, block := b.claim(""), schema.NewFairShare()
		argument(b, "description", &block.Description, asText)
		argument(b, "half_life", &block.HalfLife, asDuration)
		if counts {
			cluster.FairShare = &block
		}
	}})
}

func (d *draft) fairShare(block *schema.FairShare) {
	if block != nil {
		d.block("fair_share", func(d *draft) {
			d.description(block.Description)
			d.argument("half_life", ofStringer(block.HalfLife))
		})
	}
}

func readAllowance(b *body, queue *schema.Queue) {
	b.nested(nestedBlock{name: "allowance", read: func(b *body, _ string) {
		counts, allowance := b.claim(""), schema.NewAllowance()
		argument(b, "description", &allowance.Description, asText)
		argument(b, "gpu_hours", &allowance.GPUHours, asFraction)
		argument(b, "period", &allowance.Period, asText)
		argument(b, "then", &allowance.Then, asText)
		if counts {
			queue.Allowance = &allowance
		}
	}})
}

func (d *draft) allowance(block *schema.Allowance) {
	if block != nil {
		d.block("allowance", func(d *draft) {
			d.description(block.Description)
			d.argument("gpu_hours", ofFraction(block.GPUHours))
			d.argument("period", ofText(block.Period))
			d.argument("then", ofText(block.Then))
		})
	}
}

func readIdleGPU(b *body, queue *schema.Queue) {
	b.nested(nestedBlock{name: "idle_gpu", read: func(b *body, _ string) {
		counts, block := b.claim(""), schema.NewIdleGPU()
		argument(b, "description", &block.Description, asText)
		argument(b, "below", &block.Below, asPercent)
		argument(b, "after", &block.After, asDuration)
		argument(b, "action", &block.Action, asText)
		if counts {
			queue.IdleGPU = &block
		}
	}})
}

func (d *draft) idleGPU(block *schema.IdleGPU) {
	if block != nil {
		d.block("idle_gpu", func(d *draft) {
			d.description(block.Description)
			d.argument("below", ofStringer(block.Below))
			d.argument("after", ofStringer(block.After))
			d.argument("action", ofText(block.Action))
		})
	}
}

func decodeMaintenance(b *body, spec *schema.Spec) { put(b, &spec.Maintenance, readWindow(b)) }

func decodeReservation(b *body, spec *schema.Spec) {
	booking := schema.Booking{Window: readWindow(b)}
	argument(b, "resources", &booking.Resources, asAmount)
	argument(b, "queues", &booking.Queues, listOf(asName[schema.QueueName]))
	put(b, &spec.Reservations, booking)
}

func readWindow(b *body) (window schema.Window) {
	argument(b, "description", &window.Description, asText)
	window.Hosts, window.Match = readNodes(b)
	argument(b, "start", &window.Start, asMoment)
	argument(b, "end", &window.End, asMoment)
	return window
}

func (d *draft) window(window schema.Window) {
	d.description(window.Description)
	setList(d, "hosts", window.Hosts, ofText)
	setOptional(d, "match", window.Match, schema.Condition.String)
	set(d, "start", window.Start, 0, ofStringer)
	set(d, "end", window.End, 0, ofStringer)
}

func (d *draft) booking(booking schema.Booking) {
	d.window(booking.Window)
	d.amount("resources", booking.Resources)
	setList(d, "queues", booking.Queues, d.ofQueue)
}
