package schema

// Declares reports whether the configuration has an object. It always has the cluster block.
func (s *Spec) Declares(address Address) bool {
	switch address.Type {
	case ClusterBlock:
		return address.Name == ""
	case DeviceTypeBlock:
		return hasName(s.DeviceTypes, address.Name)
	case GPUPolicyBlock:
		return hasName(s.GPUPolicies, address.Name)
	case PortRangeBlock:
		return hasName(s.PortRanges, address.Name)
	case NodePoolBlock:
		return hasName(s.NodePools, address.Name)
	case NodeBlock:
		return hasName(s.Nodes, address.Name)
	case PlacementBlock:
		return hasName(s.Placements, address.Name)
	case GroupBlock:
		return hasName(s.Groups, address.Name)
	case QueueBlock:
		return hasName(s.Queues, address.Name)
	case GPUTypeBlock:
		return hasName(s.GPUTypes, address.Name)
	case MaintenanceBlock:
		return hasName(s.Maintenance, address.Name)
	case ReservationBlock:
		return hasName(s.Reservations, address.Name)
	case JobBlock:
		return hasName(s.Jobs, address.Name)
	default:
		return false
	}
}

func hasName[Name ~string, Object any](objects map[Name]Object, name string) bool {
	_, found := objects[Name(name)]
	return found
}

// removals accepts a removed block for a job that is long gone, so that the block can stay.
func (v *validator) removals() {
	for _, name := range v.spec.Removed {
		at := v.at(RemovedBlock, string(name)).in("from")
		if at.check("Invalid name", CheckName(name)) && hasName(v.spec.Jobs, string(name)) {
			at.report("Removed job is still declared", "job.%s is declared, and a removed block says that it is gone. Delete one of the two.", name)
		}
	}
}

func (v *validator) protections() {
	for address := range v.spec.PreventDestroy {
		if !v.spec.Declares(address) {
			v.at(address.Type, address.Name).in("lifecycle.prevent_destroy").report("Object not declared",
				"prevent_destroy is set for %.300q, which the configuration does not declare.", address)
		}
	}
}
