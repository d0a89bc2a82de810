package schema

import (
	"cmp"
	"reflect"
)

// EffectiveJob returns a canonical job with all that it inherits filled in, and with the
// resources that a task is charged. It is for comparing: what is stored is the job as written.
func (s *Spec) EffectiveJob(job JobSpec) JobSpec {
	job.Queue = s.QueueOf(&job)
	job.Pool = s.PoolOf(&job)
	job.TimeLimit = s.TimeLimitOf(&job)
	job.Grace = new(s.GraceOf(&job))
	if len(job.Roles) == 0 {
		job.Resources = s.Cluster.Charge(job.Resources)
		return job
	}
	shared := job.Resources
	job = job.WithRoles(func(_ RoleName, role *Role) {
		role.Resources = s.Cluster.Charge(overlay(shared, role.Resources).withoutZeros())
	})
	job.Resources = nil
	return job
}

// SpeltLike returns the spec with desired's spelling of each setting of the cluster, a node or a
// queue where either would mean the same in desired. What still differs is a real change.
// Both specs are canonical, and neither is changed.
func (s *Spec) SpeltLike(desired *Spec) *Spec {
	spelt := *s
	trial := Spec{Cluster: s.Cluster, Queues: desired.Queues}
	if trial.DefaultQueue() == desired.DefaultQueue() {
		spelt.Cluster.DefaultQueue = desired.Cluster.DefaultQueue
	}
	spelt.Nodes = respell(s.Nodes, desired.Nodes, desired.setByAnyPool().respellNode)
	spelt.Queues = respell(s.Queues, desired.Queues, desired.respellQueue)
	return &spelt
}

func respell[Name comparable, Object any](live, desired map[Name]Object, like func(live, desired Object) Object) map[Name]Object {
	spelt := make(map[Name]Object, len(live))
	for name, object := range live {
		if model, stays := desired[name]; stays {
			object = like(object, model)
		}
		spelt[name] = object
	}
	return spelt
}

// respellQueue covers a default that the queue would get anyway, from above or from its max_time_limit.
func (s *Spec) respellQueue(live, desired Queue) Queue {
	limitWith := func(own Duration) Duration {
		limit := s.TimeLimitOf(&JobSpec{Queue: desired.Parent, TimeLimit: own})
		if desired.MaxTimeLimit == 0 {
			return limit
		}
		return min(cmp.Or(limit, desired.MaxTimeLimit), desired.MaxTimeLimit)
	}
	poolWith := func(own PoolName) PoolName { return s.PoolOf(&JobSpec{Queue: desired.Parent, Pool: own}) }
	if live.DefaultTimeLimit != desired.DefaultTimeLimit && limitWith(live.DefaultTimeLimit) == limitWith(desired.DefaultTimeLimit) {
		live.DefaultTimeLimit = desired.DefaultTimeLimit
	}
	if live.DefaultPool != desired.DefaultPool && poolWith(live.DefaultPool) == poolWith(desired.DefaultPool) {
		live.DefaultPool = desired.DefaultPool
	}
	return live
}

// poolSettings is what some pool sets, and a node's zero or false would therefore override.
type poolSettings struct{ drain, reserved, expect bool }

func (s *Spec) setByAnyPool() (set poolSettings) {
	for _, pool := range s.NodePools {
		set = poolSettings{set.drain || pool.Drain != nil, set.reserved || !pool.Reserved.IsZero(), set.expect || len(pool.Expect) > 0}
	}
	return set
}

// respellNode covers a zero or false that has nothing to override.
func (set poolSettings) respellNode(live, desired NodeSettings) NodeSettings {
	was, now := live.withoutZeros(), desired.withoutZeros()
	if !set.reserved && reflect.DeepEqual(was.Reserved, now.Reserved) {
		live.Reserved = desired.Reserved
	}
	if !set.expect && reflect.DeepEqual(was.Expect, now.Expect) {
		live.Expect = desired.Expect
	}
	if !set.drain && reflect.DeepEqual(was.Drain, now.Drain) {
		live.Drain = desired.Drain
	}
	return live
}
