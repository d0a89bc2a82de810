package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// Canonicalize gives each value of a valid spec one spelling, which survives a trip through JSON:
// it sorts sets, for example. It neither drops nor fills in what depends on another block, since
// that block may change. It replaces the spec's maps, and changes none in place.
func (s *Spec) Canonicalize() {
	s.Cluster = s.Cluster.canonical()
	s.DeviceTypes = mapValues(s.DeviceTypes, func(deviceType DeviceType) DeviceType { return deviceType })
	s.GPUTypes = mapValues(s.GPUTypes, func(declared GPUType) GPUType {
		return GPUType{declared.Description, canonicalCondition(declared.Match)}
	})
	s.Maintenance = mapValues(s.Maintenance, Window.canonical)
	s.Reservations = mapValues(s.Reservations, Booking.canonical)
	s.GPUPolicies = mapValues(s.GPUPolicies, GPUPolicy.canonical)
	s.PortRanges = mapValues(s.PortRanges, PortRange.canonical)
	s.NodePools = mapValues(s.NodePools, NodePool.canonical)
	s.Nodes = mapValues(s.Nodes, NodeSettings.canonical)
	s.Placements = mapValues(s.Placements, Placement.canonical)
	s.Groups = mapValues(s.Groups, Group.canonical)
	s.Queues = mapValues(s.Queues, Queue.canonical)
	s.Jobs = mapValues(s.Jobs, JobSpec.canonical)
	s.Moved = slices.SortedFunc(slices.Values(s.Moved), func(a, b Moved) int { return cmp.Compare(a.From, b.From) })
	s.Sensitive = mapValues(s.Sensitive, sortedSet)
	s.Outputs = mapValues(s.Outputs, func(output Output) Output { return output })
	s.Removed = sortedSet(s.Removed)
	s.PreventDestroy = mapValues(s.PreventDestroy, func(prevents bool) bool { return prevents })
}

// CanonicalJob returns a valid job in the form that a run has: canonical, and in a queue.
func (s *Spec) CanonicalJob(job JobSpec) JobSpec {
	job.Queue = s.QueueOf(&job)
	return job.canonical()
}

func (j JobSpec) canonical() JobSpec {
	j.canonicalizeCheckpoints()
	j.Tags, j.Placements, j.GPUIndexes = sortedSet(j.Tags), sortedSet(j.Placements), sortedSet(j.GPUIndexes)
	j.Env, j.Resources = nilIfEmpty(j.Env), j.request()
	j.Ports, j.Replicas = canonicalPorts(j.Ports), j.TaskCount()
	j.Launcher = j.Launcher || j.StartsRanks()
	if len(j.Command) == 0 {
		j.Command = nil
	}
	if len(j.Mounts) == 0 {
		j.Mounts = nil
	}
	if len(j.GPUTypes) == 0 {
		j.GPUTypes = nil
	}
	if j.Ready != nil && len(j.Ready.Command) == 0 {
		j.Ready = &Ready{Description: j.Ready.Description, Port: j.Ready.Port, Path: j.Ready.Path}
	}
	j.Rollout = j.Rollout.canonical()
	j.Roles = mapValues(j.Roles, func(role Role) Role { return role.canonical(&j) })
	j.Constraints = canonicalConstraints(j.Constraints)
	j.DependsOn, j.AfterAny = sortedSet(j.DependsOn), sortedSet(j.AfterAny)
	j.AfterFailure, j.AfterTask = sortedSet(j.AfterFailure), sortedSet(j.AfterTask)
	return j
}

func canonicalPorts(ports map[PortName]PortRequest) map[PortName]PortRequest {
	return mapValues(ports, func(port PortRequest) PortRequest {
		port.Count = max(port.Count, 1)
		return port
	})
}

// request returns what each task asks for, with the GPUs that gpu_indexes names.
func (j *JobSpec) request() Amount {
	if len(j.GPUIndexes) == 0 {
		return j.Resources.withoutZeros()
	}
	request := Amount{}
	maps.Copy(request, j.Resources)
	request[GPU] = Quantity(len(sortedSet(j.GPUIndexes))) * Whole
	return request.withoutZeros()
}

func (c Cluster) canonical() Cluster {
	c.DefaultRequest = withDefaultRequest(c.DefaultRequest)
	c.DefaultPerGPU = c.DefaultPerGPU.withoutZeros()
	c.MinRequest = c.MinRequest.withoutZeros()
	c.RequestStep = c.RequestStep.withoutZeros()
	c.MaxRequest = nilIfEmpty(c.MaxRequest)
	if c.TimeZone == "UTC" {
		c.TimeZone = ""
	}
	return c
}

func withDefaultRequest(given Amount) Amount {
	merged := NewCluster().DefaultRequest
	maps.Copy(merged, given)
	return merged
}

func (q Queue) canonical() Queue {
	q.Guarantee = q.Guarantee.withoutZeros()
	q.Limit, q.UserLimit = q.Limit.canonical(), q.UserLimit.canonical()
	q.TotalLimit = q.TotalLimit.canonical()
	q.MaxRequest, q.Placements = nilIfEmpty(q.MaxRequest), sortedSet(q.Placements)
	q.Partitions = mapValues(q.Partitions, func(partition Partition) Partition {
		partition.Guarantee, partition.Limit = partition.Guarantee.withoutZeros(), partition.Limit.canonical()
		return partition
	})
	q.Admins = sortedSet(q.Admins)
	if len(q.Submit) > 0 {
		q.Submit = sortedSet(q.Submit)
	}
	return q
}

func (p GPUPolicy) canonical() GPUPolicy {
	p.IgnoreXids = sortedSet(p.IgnoreXids)
	if len(p.Allowed) == 0 {
		return p
	}
	allowed := slices.Clone(p.Allowed)
	for position, gpu := range allowed {
		if index, err := strconv.Atoi(string(gpu)); err == nil {
			allowed[position] = GPURef(strconv.Itoa(index))
		}
	}
	slices.SortFunc(allowed, func(a, b GPURef) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	p.Allowed = slices.Compact(allowed)
	return p
}

func (r PortRange) canonical() PortRange {
	r.Ports, r.Exclude = NewPortSet(r.Ports...), NewPortSet(r.Exclude...)
	return r
}

func (p NodePool) canonical() NodePool {
	p.Hosts, p.Match = sortedSet(p.Hosts), canonicalCondition(p.Match)
	p.NodeSettings = p.NodeSettings.canonical().withoutZeros() // A pool overrides nothing.
	return p
}

func (n NodeSettings) canonical() NodeSettings {
	n.Limit, n.Reserved = n.Limit.canonical(), n.Reserved.canonical()
	n.Expect, n.Attributes = nilIfEmpty(n.Expect), nilIfEmpty(n.Attributes)
	return n
}

// withoutZeros drops what has no effect but to override a pool.
func (n NodeSettings) withoutZeros() NodeSettings {
	n.Reserved, n.Expect = n.Reserved.withoutZeros(), n.Expect.withoutZeros()
	if n.Drain != nil && !*n.Drain {
		n.Drain = nil
	}
	return n
}

func (p Placement) canonical() Placement {
	p.Require, p.Prefer = canonicalCondition(p.Require), canonicalCondition(p.Prefer)
	if p.Require != nil && p.Require.isConstant(true) {
		p.Require = nil
	}
	p.Affinity, p.AntiAffinity, p.Cardinality = sortedBlocks(p.Affinity), sortedBlocks(p.AntiAffinity), sortedBlocks(p.Cardinality)
	return p
}

func (p Placement) isEmpty() bool {
	return p.Description == "" && p.Require == nil && p.Prefer == nil && p.Same == "" &&
		len(p.Affinity)+len(p.AntiAffinity)+len(p.Cardinality) == 0
}

func canonicalConstraints(constraints []Placement) []Placement {
	var kept []Placement
	for _, constraint := range constraints {
		if constraint = constraint.canonical(); !constraint.isEmpty() {
			kept = append(kept, constraint)
		}
	}
	return sortedBlocks(kept)
}

func canonicalCondition(condition *Condition) *Condition {
	if condition == nil {
		return nil
	}
	return new(condition.Canonical())
}

func (a Amount) withoutZeros() Amount {
	kept := maps.Clone(a)
	maps.DeleteFunc(kept, func(_ Resource, quantity Quantity) bool { return quantity == 0 })
	return nilIfEmpty(kept)
}

func (b Budget) canonical() Budget { return Budget{All: b.All, Each: nilIfEmpty(b.Each)} }

func (b Budget) withoutZeros() Budget {
	if b.All != nil && *b.All == 0 {
		return Budget{}
	}
	b.Each = maps.Clone(b.Each)
	maps.DeleteFunc(b.Each, func(_ Resource, portion Portion) bool { return portion == Portion{} })
	return b.canonical()
}

// sortedSet returns a sorted copy without repeats, or nil.
func sortedSet[Element cmp.Ordered](elements []Element) []Element {
	return slices.Compact(slices.Sorted(slices.Values(elements)))
}

// sortedBlocks is sortedSet for nested blocks, which it orders by their JSON.
func sortedBlocks[Block Placement | Neighbours | Cardinality](blocks []Block) []Block {
	if len(blocks) == 1 {
		return blocks
	}
	byText := make(map[string]Block, len(blocks))
	for _, block := range blocks {
		text, err := json.Marshal(block)
		if err != nil {
			panic(err) // These blocks hold only texts and whole numbers.
		}
		byText[string(text)] = block
	}
	var sorted []Block
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		sorted = append(sorted, byText[text])
	}
	return sorted
}

func nilIfEmpty[Map ~map[Key]Value, Key comparable, Value any](values Map) Map {
	if len(values) == 0 {
		return nil
	}
	return values
}

func mapValues[Key comparable, Value any](values map[Key]Value, change func(Value) Value) map[Key]Value {
	if len(values) == 0 {
		return nil
	}
	changed := make(map[Key]Value, len(values))
	for key, value := range values {
		changed[key] = change(value)
	}
	return changed
}
