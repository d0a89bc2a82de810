package schema

import "slices"

// unsupported maps each argument whose behaviour does not exist yet to the test of whether
// an object sets it to other than its default. A line goes when its feature lands.
type unsupported[Object any] map[string]func(object, defaults *Object) bool

var (
	unsupportedInCluster = unsupported[Cluster]{
		"reserve_after":           func(c, d *Cluster) bool { return c.ReserveAfter != d.ReserveAfter },
		"on_violation":            func(c, _ *Cluster) bool { return c.OnViolation == EvictViolators },
		"preemption.enabled":      func(c, d *Cluster) bool { return c.Preemption.Enabled != d.Preemption.Enabled },
		"preemption.min_runtime":  func(c, d *Cluster) bool { return c.Preemption.MinRuntime != d.Preemption.MinRuntime },
		"preemption.max_in_grace": func(c, d *Cluster) bool { return c.Preemption.MaxInGrace != d.Preemption.MaxInGrace },
	}
	unsupportedInGPUPolicy = unsupported[GPUPolicy]{
		"exclude_ecc_errors": func(p, d *GPUPolicy) bool { return p.ExcludeECCErrors != d.ExcludeECCErrors },
		"ignore_xids":        func(p, d *GPUPolicy) bool { return !slices.Equal(sortedSet(p.IgnoreXids), d.IgnoreXids) },
		"exclude_ownerless":  func(p, d *GPUPolicy) bool { return p.ExcludeOwnerless != d.ExcludeOwnerless },
		"ownerless_memory":   func(p, d *GPUPolicy) bool { return p.OwnerlessMemory != d.OwnerlessMemory },
	}
	unsupportedInNodeSettings = unsupported[NodeSettings]{
		"expect": func(n, _ *NodeSettings) bool { return len(n.Expect) > 0 },
	}
	unsupportedInPlacement = unsupported[Placement]{
		"prefer":        func(p, _ *Placement) bool { return p.Prefer != nil },
		"same":          func(p, _ *Placement) bool { return p.Same != "" },
		"affinity":      func(p, _ *Placement) bool { return len(p.Affinity) > 0 },
		"anti_affinity": func(p, _ *Placement) bool { return len(p.AntiAffinity) > 0 },
		"cardinality":   func(p, _ *Placement) bool { return len(p.Cardinality) > 0 },
	}
	unsupportedInQueue = unsupported[Queue]{
		"preemptible":         func(q, _ *Queue) bool { return !q.Preemptible },
		"preempt_by_priority": func(q, _ *Queue) bool { return q.PreemptByPriority },
		"submit":              func(q, _ *Queue) bool { return q.Submit != nil },
	}
	unsupportedInJob = unsupported[JobSpec]{
		"tags": func(j, _ *JobSpec) bool { return len(j.Tags) > 0 },
	}
	unsupportedInMoved = unsupported[Moved]{
		"": func(_, _ *Moved) bool { return true },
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
