package schema

import "slices"

// unsupported maps each argument whose behaviour does not exist yet to the test of whether
// an object sets it to other than its default. A line goes when its feature lands.
type unsupported[Object any] map[string]func(object, defaults *Object) bool

var (
	unsupportedInGPUPolicy = unsupported[GPUPolicy]{
		"exclude_ecc_errors": func(p, d *GPUPolicy) bool { return p.ExcludeECCErrors != d.ExcludeECCErrors },
		"ignore_xids":        func(p, d *GPUPolicy) bool { return !slices.Equal(sortedSet(p.IgnoreXids), d.IgnoreXids) },
		"exclude_ownerless":  func(p, d *GPUPolicy) bool { return p.ExcludeOwnerless != d.ExcludeOwnerless },
		"ownerless_memory":   func(p, d *GPUPolicy) bool { return p.OwnerlessMemory != d.OwnerlessMemory },
	}
	unsupportedInQueue = unsupported[Queue]{
		"submit": func(q, _ *Queue) bool { return q.Submit != nil },
	}
)

func (u unsupported[Object]) refuse(at place, object *Object, defaults Object) {
	for argument, isSet := range u {
		if isSet(object, &defaults) {
			at.in(argument).report("Not yet supported",
				"%s is not yet supported: this version of clusterctl would not act on it. Leave it out.", at.in(argument).label())
		}
	}
}
