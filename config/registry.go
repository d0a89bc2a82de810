package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/eval"
	"github.com/clusterctl/clusterctl/schema"
)

// kind is one type of block that declares objects, with the names of that type in all modules.
type kind struct {
	decode func(*body, *schema.Spec)
	// unlabelled kinds have no name, and referable ones can be the root of a reference.
	unlabelled, referable bool
	// An instruction tells an apply what to do. It is no object of the cluster.
	instruction bool

	// unexpanded blocks may still add to names.
	unexpanded []*declaration
	names      map[string]bool
	// incomplete is set if a mistake hides some of the names.
	incomplete bool
	// failed holds the arguments that could not be read in some object of the kind.
	failed map[string]bool
}

// registry holds the names of the objects, which are the cluster's and not a module's.
type registry struct {
	kinds   map[schema.BlockType]*kind
	objects map[schema.Address]*object
	// unexpandedCalls may still add modules, and with them names.
	unexpandedCalls []*call
	// partial is set if some blocks could not be read, so that no object is surely undeclared.
	partial                bool
	objectCount, callCount int
}

func newRegistry() *registry {
	kinds := map[schema.BlockType]*kind{
		schema.ClusterBlock:     {decode: decodeCluster, unlabelled: true},
		schema.MovedBlock:       {decode: decodeMoved, unlabelled: true, instruction: true},
		schema.RemovedBlock:     {decode: decodeRemoved, unlabelled: true, instruction: true},
		schema.NodeBlock:        {decode: decodeNode},
		schema.DeviceTypeBlock:  {decode: decodeDeviceType, referable: true},
		schema.GPUPolicyBlock:   {decode: decodeGPUPolicy, referable: true},
		schema.PortRangeBlock:   {decode: decodePortRange, referable: true},
		schema.NodePoolBlock:    {decode: decodeNodePool, referable: true},
		schema.PlacementBlock:   {decode: decodePlacement, referable: true},
		schema.GPUTypeBlock:     {decode: decodeGPUType, referable: true},
		schema.MaintenanceBlock: {decode: decodeMaintenance},
		schema.ReservationBlock: {decode: decodeReservation},
		schema.GroupBlock:       {decode: decodeGroup, referable: true},
		schema.QueueBlock:       {decode: decodeQueue, referable: true},
		schema.JobBlock:         {decode: decodeJob, referable: true},
	}
	for _, each := range kinds {
		each.names, each.failed = map[string]bool{}, map[string]bool{}
	}
	return &registry{kinds: kinds, objects: make(map[schema.Address]*object)}
}

// expect notes the blocks of a new module, which may add names.
func (r *registry) expect(m *module) {
	for _, each := range m.defined.calls.all {
		r.unexpandedCalls = append(r.unexpandedCalls, m.calls[each.Labels[0]])
	}
	for _, each := range m.declarations {
		ofKind := r.kinds[each.kind()]
		ofKind.unexpanded = append(ofKind.unexpanded, each)
	}
}

// pending counts the blocks that may still add a name of this kind.
func (r *registry) pending(ofKind *kind) int { return len(r.unexpandedCalls) + len(ofKind.unexpanded) }

// mayLack reports whether a mistake hides some names of this kind.
func (r *registry) mayLack(ofKind *kind) bool { return ofKind.incomplete || r.partial }

// referenceValue returns what a reference to an object gives: its name, which for a group must not read as a user's.
func referenceValue(address schema.Address) cty.Value {
	if address.Type == schema.GroupBlock {
		return cty.StringVal(string(schema.GroupName(address.Name).Submitter()))
	}
	return cty.StringVal(address.Name)
}

// resolveObject takes a name as the label of one of the module's own blocks, or else as the name of
// an object in any module. So a reference still holds once its object has moved into a for_each or a module.
func (m *module) resolveObject(address schema.Address, use hcl.Range) (cty.Value, *eval.Failure) {
	if index, isLabel := m.defined.byLabel[address]; isLabel {
		return m.declarations[index].expand(use)
	}
	ofKind := m.registry.kinds[address.Type]
	if !ofKind.names[address.Name] && m.registry.pending(ofKind) > 0 {
		// The name may come from the very block that is being guessed at.
		if m.forcer.giveUp() {
			return cty.NilVal, eval.Reported()
		}
		if failure := m.registry.search(m.forcer, ofKind, address.Name, use); failure != nil {
			return cty.NilVal, failure
		}
	}
	switch {
	case ofKind.names[address.Name]:
		return referenceValue(address), nil
	case m.registry.mayLack(ofKind):
		return cty.NilVal, eval.Reported()
	}
	return cty.NilVal, eval.Fail(use, "Unknown "+string(address.Type), "There is no %s named %.80q.%s", address.Type, address.Name, m.suggestObject(address))
}

// search expands blocks until one declares the name. A block that needs a name that is still
// unknown gives up, and is tried again once others have been expanded.
func (r *registry) search(f *forcer, ofKind *kind, name string, use hcl.Range) *eval.Failure {
	for progress := true; progress && !ofKind.names[name]; {
		if failure := f.evaluator.Failure(use, "", f.evaluator.Spend(r.pending(ofKind))); failure != nil {
			return failure
		}
		for _, each := range r.unexpandedCalls {
			if each.state == fresh {
				f.guess(func() { _ = each.expand(use) })
			}
		}
		for _, each := range ofKind.unexpanded {
			if each.state == fresh {
				f.guess(func() { _, _ = each.expand(use) })
			}
		}
		before := r.pending(ofKind)
		r.unexpandedCalls = slices.DeleteFunc(r.unexpandedCalls, func(each *call) bool { return each.state >= done })
		ofKind.unexpanded = slices.DeleteFunc(ofKind.unexpanded, func(each *declaration) bool { return each.state >= done })
		progress = r.pending(ofKind) < before
	}
	return nil
}

func (m *module) suggestObject(address schema.Address) string {
	for _, other := range m.library.definitions {
		if index, isLabel := other.byLabel[address]; isLabel {
			return " That is the label of the block on " + position(other.blocks[index].DefRange()) +
				", and a label counts only within its own module. Use the object's name, or pass it on as an input or an output."
		}
	}
	spellings := func(yield func(string) bool) {
		for name := range maps.Keys(m.registry.kinds[address.Type].names) {
			if !yield(name) {
				return
			}
		}
		for label := range m.defined.byLabel {
			if label.Type == address.Type && !yield(label.Name) {
				return
			}
		}
	}
	return cmp.Or(m.evaluator.Suggest(address.Name, spellings), declareIt)
}

// forgetExpanded notes that every name is now known.
func (r *registry) forgetExpanded() {
	r.unexpandedCalls = nil
	for _, each := range r.kinds {
		each.unexpanded = nil
	}
}
