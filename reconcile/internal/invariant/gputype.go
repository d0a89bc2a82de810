package invariant

import (
	"maps"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/schema"
)

// card is what a host's GPUs are. The zero card is of no type, and is taken whole.
type card struct {
	gpuType schema.GPUTypeName
	memory  schema.Quantity
}

// findCard must follow the host's attributes.
func (h *host) findCard(spec *schema.Spec) {
	mebibytes, _ := strconv.Atoi(h.attributes[schema.GPUMemoryAttribute])
	h.memory = schema.Quantity(mebibytes) << 20
	if len(spec.GPUTypes) == 0 || !slices.ContainsFunc(h.Devices, func(device schema.Device) bool { return device.Type == schema.GPU }) {
		return
	}
	h.gpuType = schema.OtherGPUs
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(spec.GPUTypes))) {
		if spec.GPUTypes[name].Match.Holds(h.attributes) {
			h.gpuType = name
		}
	}
	h.attributes[schema.GPUTypeAttribute] = string(h.gpuType)
}

// typed returns an amount whose GPUs also count under the card's type.
func (k card) typed(amount schema.Amount) schema.Amount {
	if k.gpuType == "" || amount[schema.GPU] == 0 {
		return amount
	}
	amount = maps.Clone(amount)
	amount[k.gpuType.Resource()] = amount[schema.GPU]
	return amount
}

// typed returns what a task counts as against guarantees and limits.
func (t task) typed() schema.Amount { return t.host.typed(t.Attempt.Resources) }

// chargeOn returns what a task of a group is charged on a card.
func (c *cluster) chargeOn(k card, group schema.TaskGroup) schema.Amount {
	asked := schema.Amount{}
	maps.Copy(asked, group.Spec.Resources)
	if needed := group.Spec.GPUMemory; group.Spec.SizesItsGPU() {
		asked[schema.GPU] = schema.Whole
		for part := schema.Whole; part > 0 && part*k.memory >= needed*schema.Whole; part-- {
			asked[schema.GPU] = part
		}
	}
	return c.Spec.Cluster.Charge(asked)
}

// isRightCharge allows a job that asks for GPU memory a whole card of a size that some node does not share,
// and a gang the part of a smaller card.
func (c *cluster) isRightCharge(t task) bool {
	return slices.ContainsFunc(c.hosts, func(h *host) bool {
		isLike := h.card == t.host.card || t.job.Spec.IsGang() && h.memory <= t.host.memory
		return isLike && (maps.Equal(t.Attempt.Resources, c.chargeOn(h.card, t.group())) ||
			!h.policy.Sharing && maps.Equal(t.Attempt.Resources, c.chargeOn(card{}, t.group())))
	})
}

// refusesCard reports whether a job's gpu_types or gpu_memory keep some of its tasks off a host.
func (c *cluster) refusesCard(job *schema.Job, group schema.TaskGroup, h *host) bool {
	if c.chargeOn(h.card, group)[schema.GPU] == 0 {
		return false
	}
	return h.memory < job.Spec.GPUMemory || len(job.Spec.GPUTypes) > 0 && !slices.Contains(job.Spec.GPUTypes, h.gpuType)
}

// cards returns those that tell apart what a job would be charged.
func (c *cluster) cards(job *schema.Job) (cards []card) {
	for _, h := range c.hosts {
		if k := h.cardFor(job); !slices.Contains(cards, k) {
			cards = append(cards, k)
		}
	}
	return cards
}

// cardFor leaves out what is no matter to a job.
func (h *host) cardFor(job *schema.Job) (k card) {
	if job.Spec.UsesGPUs() {
		k.gpuType = h.gpuType
	}
	if job.Spec.SizesItsGPU() {
		k.memory = h.memory
	}
	return k
}

// bearing returns the part of a guarantee that is about a task with some amount. That of its GPUs' type stands in place of that of all GPUs.
func bearing(guarantee, amount schema.Amount) schema.Amount {
	part, covered := schema.Amount{}, schema.Quantity(0)
	for resource, quantity := range guarantee {
		if !resource.IsTyped() || amount[resource] > 0 {
			part[resource] = quantity
		}
		if resource.IsTyped() {
			covered += amount[resource]
		}
	}
	if covered > 0 && covered == amount[schema.GPU] {
		delete(part, schema.GPU)
	}
	return part
}

// totalLimit returns a queue's limit over all partitions, if it has one.
func (c *cluster) totalLimit(name schema.QueueName, resource schema.Resource) (schema.Quantity, bool) {
	var whole schema.Quantity
	for _, capacity := range c.capacity {
		whole += capacity[resource]
	}
	portion, isLimited := c.queue(name).TotalLimit.Portion(resource)
	return portion.Of(whole), isLimited
}

// totalUse returns what a queue uses in all partitions.
func (c *cluster) totalUse(name schema.QueueName, resource schema.Resource) (use schema.Quantity) {
	for who, amount := range c.userUse {
		if who.queue == name {
			use += amount[resource]
		}
	}
	return use
}
