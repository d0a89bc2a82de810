package reconcile

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// change is the change to one declared object.
type change struct {
	address       schema.Address
	before, after schema.Object
	arguments     []argumentChange
	// replaced and reason are for jobs only.
	replaced bool
	reason   string
}

type argumentChange struct {
	api.ArgumentChange
	isDescription bool
	// isInherited marks a job's argument that changes because another block does.
	isInherited bool
}

func (c *change) addReason(reason string) {
	if c.reason != "" {
		c.reason += "; "
	}
	c.reason += reason
}

// diffSpecs returns the objects that differ, and the jobs in replace, by type and name.
func diffSpecs(live, desired *schema.Spec, replace []schema.JobName) []change {
	jobs, liveJobs := newJobComparer(live, desired), queuedJobs(live)
	live = live.SpeltLike(desired)
	changes := slices.Concat(
		diffObjects(schema.ClusterBlock, clusterBlocks(live), clusterBlocks(desired), schema.NewCluster()),
		diffObjects(schema.DeviceTypeBlock, live.DeviceTypes, desired.DeviceTypes, schema.DeviceType{}),
		diffObjects(schema.GPUTypeBlock, live.GPUTypes, desired.GPUTypes, schema.GPUType{}),
		diffObjects(schema.GPUPolicyBlock, live.GPUPolicies, desired.GPUPolicies, schema.NewGPUPolicy()),
		diffObjects(schema.PortRangeBlock, live.PortRanges, desired.PortRanges, schema.PortRange{}),
		diffObjects(schema.NodePoolBlock, live.NodePools, desired.NodePools, schema.NodePool{}),
		diffObjects(schema.NodeBlock, live.Nodes, desired.Nodes, schema.NodeSettings{}),
		diffObjects(schema.PlacementBlock, live.Placements, desired.Placements, schema.Placement{}),
		diffObjects(schema.GroupBlock, live.Groups, desired.Groups, schema.Group{}),
		diffObjects(schema.QueueBlock, live.Queues, desired.Queues, schema.NewQueue()),
		diffObjects(schema.MaintenanceBlock, live.Maintenance, desired.Maintenance, schema.Window{}),
		diffObjects(schema.ReservationBlock, live.Reservations, desired.Reservations, schema.Booking{}),
		diffObjectsBy(jobs.diff, schema.JobBlock, liveJobs, queuedJobs(desired), schema.NewJobSpec()),
	)
	for _, name := range replace {
		if job, exists := liveJobs[name]; exists {
			changes = append(changes, change{address: jobAddress(name), before: job, after: job})
		}
	}
	// Of two changes to one job, the real one comes first and stays.
	slices.SortStableFunc(changes, func(a, b change) int {
		return cmp.Or(cmp.Compare(a.address.Type, b.address.Type), cmp.Compare(a.address.Name, b.address.Name))
	})
	return slices.CompactFunc(changes, func(a, b change) bool { return a.address == b.address })
}

func jobAddress(name schema.JobName) schema.Address {
	return schema.Address{Type: schema.JobBlock, Name: string(name)}
}

// clusterBlocks counts a cluster block that is all defaults as absent.
func clusterBlocks(spec *schema.Spec) map[string]schema.Cluster {
	if reflect.DeepEqual(spec.Cluster, schema.NewCluster()) {
		return nil
	}
	return map[string]schema.Cluster{"": spec.Cluster}
}

func diffObjects[Name ~string, Object schema.Object](block schema.BlockType, live, desired map[Name]Object, defaults Object) []change {
	diff := func(name Name) []argumentChange { return diffValues(live[name], desired[name]) }
	return diffObjectsBy(diff, block, live, desired, defaults)
}

// diffObjectsBy leaves it to diff to compare the objects that are in both configurations.
func diffObjectsBy[Name ~string, Object schema.Object](
	diff func(Name) []argumentChange, block schema.BlockType, live, desired map[Name]Object, defaults Object,
) []change {
	var changes []change
	usual := flatten(defaults)
	for name, after := range desired {
		address := schema.Address{Type: block, Name: string(name)}
		before, exists := live[name]
		if !exists {
			changes = append(changes, change{address: address, after: after, arguments: diffCreated(usual, flatten(after))})
		} else if arguments := diff(name); len(arguments) > 0 {
			changes = append(changes, change{address: address, before: before, after: after, arguments: arguments})
		}
	}
	for name, before := range live {
		if _, stays := desired[name]; !stays {
			arguments := diffCreated(usual, flatten(before))
			for index := range arguments {
				arguments[index].Before, arguments[index].After = arguments[index].After, ""
			}
			changes = append(changes, change{address: schema.Address{Type: block, Name: string(name)}, before: before, arguments: arguments})
		}
	}
	return changes
}

// diffValues returns the arguments in which two objects differ as they stand.
func diffValues[Object schema.Object](before, after Object) []argumentChange {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return diffArguments(flatten(before), flatten(after))
}

// diffCreated returns the arguments of a new object that are not at their default.
func diffCreated(usual, created []argument) []argumentChange {
	changes := diffArguments(usual, created)
	for index := range changes {
		changes[index].Before, changes[index].After = "", cmp.Or(changes[index].After, "null")
	}
	return changes
}

// diffArguments returns the arguments that differ, in the order of the object's fields.
func diffArguments(before, after []argument) []argumentChange {
	type pair struct{ before, after argument }
	var pairs []pair
	positions := make(map[string]int, len(before))
	for _, argument := range before {
		positions[argument.path] = len(pairs)
		pairs = append(pairs, pair{before: argument})
	}
	for _, argument := range after {
		if position, found := positions[argument.path]; found {
			pairs[position].after = argument
		} else {
			pairs = append(pairs, pair{after: argument})
		}
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return p.before.value == p.after.value || p.before.implied || p.after.implied })
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Or(a.after, a.before).field - cmp.Or(b.after, b.before).field })
	changes := make([]argumentChange, len(pairs))
	for index, p := range pairs {
		either := cmp.Or(p.after, p.before)
		changes[index] = argumentChange{
			ArgumentChange: api.ArgumentChange{Path: either.path, Before: p.before.shown(), After: p.after.shown()},
			isDescription:  either.isDescription,
		}
	}
	return changes
}
