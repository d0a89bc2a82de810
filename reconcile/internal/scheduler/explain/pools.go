package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/cluster"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/policy"
	"github.com/clusterctl/clusterctl/schema"
)

// otherPool is a pool in which a class would fit. One with no name is the whole shared capacity.
type otherPool struct {
	name      schema.PoolName
	partition *cluster.Partition
}

// poolsThatFit returns, by name, the pools whose idle nodes would take a class that its own never can.
func (s *Source) poolsThatFit(class *cluster.Class) (fitting []otherPool) {
	c, own := s.cluster, class.Filter.Key.Pool
	for _, name := range append([]schema.PoolName{""}, slices.Sorted(maps.Keys(c.Spec.NodePools))...) {
		moved := *class
		moved.Partition = c.PartitionOf(name)
		if name == own || own == "" && moved.Partition == class.Partition {
			continue
		}
		moved.Filter = class.Filter.MovedTo(name)
		if s.finder.SurveyIdle(&moved).Without(policy.FailsRequire).WithOwnRules().Fits() {
			fitting = append(fitting, otherPool{name, moved.Partition})
		}
	}
	return fitting
}

// remarkOnPools says what a job must write to get into one of some pools, or returns "".
// It prefers the pool that takes the least change.
func remarkOnPools(j *cluster.Job, pools []otherPool) string {
	const advice = "; it would fit in pool %s: ask for that with --pool %[1]s, or pool = %[1]q"
	if len(pools) == 0 {
		return ""
	}
	for _, pool := range pools {
		if pool.name != "" && j.AccountIn(pool.partition) != nil {
			return fmt.Sprintf(advice, pool.name)
		}
	}
	if pools[0].name != "" {
		return fmt.Sprintf(advice+", in a queue that has a partition block for it", pools[0].name)
	}
	if q := j.Queue.Nearest(func(q *cluster.Queue) bool { return q.DefaultPool != "" }); q != nil {
		return fmt.Sprintf("; it would fit if it had no pool, but queue %s has a default_pool", q.Name)
	}
	return "; it would fit if it asked for no pool"
}
