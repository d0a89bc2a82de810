package invariant

import (
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// cluster is a snapshot with its sums.
type cluster struct {
	schema.Snapshot
	// now is the scope's, and may be zero.
	now    time.Time
	hosts  []*host
	byName map[schema.NodeName]*host
	// tasks holds those that have room.
	tasks []task
	// claimed and held are reserved room, as if it were tasks.
	claimed, held []task
	capacity      map[schema.PoolName]schema.Amount
	queueUse      map[queueInPartition]schema.Amount
	userUse       map[userInQueue]schema.Amount
	running       map[schema.QueueName]map[schema.JobID]bool
	violations    []error
}

type queueInPartition struct {
	queue     schema.QueueName
	partition schema.PoolName
}

type userInQueue struct {
	user  schema.UserName
	queue schema.QueueName
}

type task struct {
	*schema.Task
	job  *schema.Job
	host *host
}

func (t task) id() schema.AttemptID {
	return schema.AttemptID{Job: t.job.ID, Task: t.Index, Number: t.Attempt.Number}
}

func add[Key comparable](sums map[Key]schema.Amount, key Key, amount schema.Amount) {
	if sums[key] == nil {
		sums[key] = schema.Amount{}
	}
	for resource, quantity := range amount {
		sums[key][resource] += quantity
	}
}

func newCluster(snapshot schema.Snapshot) *cluster {
	c := &cluster{
		Snapshot: snapshot, byName: map[schema.NodeName]*host{}, capacity: map[schema.PoolName]schema.Amount{},
		queueUse: map[queueInPartition]schema.Amount{}, userUse: map[userInQueue]schema.Amount{},
		running: map[schema.QueueName]map[schema.JobID]bool{},
	}
	for _, node := range snapshot.Nodes {
		h := newHost(snapshot.Spec, node)
		c.hosts, c.byName[node.Name] = append(c.hosts, h), h
		if h.inService {
			add(c.capacity, h.partition, h.offers)
		}
	}
	for index := range snapshot.Jobs {
		job := &snapshot.Jobs[index]
		c.addReserved(job)
		for index := range job.Tasks {
			if t := &job.Tasks[index]; t.State.HoldsRoom() {
				c.addTask(task{t, job, c.byName[t.Attempt.Node]})
			}
		}
	}
	return c
}

func (c *cluster) addTask(t task) {
	if t.host == nil || t.host.Lost {
		c.violated("%s holds room on node %s, which is unknown or lost", t.id(), t.Attempt.Node)
		return
	}
	c.tasks = append(c.tasks, t)
	t.host.take(t)
	if !t.host.inService {
		add(c.capacity, t.host.partition, t.typed())
	}
	c.charge(t)
}

func (c *cluster) charge(t task) {
	for _, queue := range c.Spec.Lineage(t.job.Spec.Queue) {
		if c.admits(t.job.Spec.Queue, t.host.partition) {
			add(c.queueUse, queueInPartition{queue, t.host.partition}, t.typed())
		}
		add(c.userUse, userInQueue{t.job.Spec.User, queue}, t.typed())
		if c.running[queue] == nil {
			c.running[queue] = map[schema.JobID]bool{}
		}
		c.running[queue][c.placeOf(t.job)] = true
	}
}

func (c *cluster) queue(name schema.QueueName) schema.Queue { return c.Spec.EffectiveQueues()[name] }

// partitionOf returns the partition that a job runs in, which is empty for the shared capacity.
func (c *cluster) partitionOf(job *schema.Job) schema.PoolName {
	if pool := c.Spec.PoolOf(job.Spec); c.Spec.NodePools[pool].Partition {
		return pool
	}
	return ""
}

func (c *cluster) admits(queue schema.QueueName, partition schema.PoolName) bool {
	return partition == "" || slices.ContainsFunc(c.Spec.Lineage(queue), func(name schema.QueueName) bool {
		_, named := c.queue(name).Partitions[partition]
		return named
	})
}

// limit returns a queue's limit if it has one, and else what percentages below it are of.
func (c *cluster) limit(name schema.QueueName, partition schema.PoolName, resource schema.Resource) (schema.Quantity, bool) {
	if name == "" {
		return c.capacity[partition][resource], false
	}
	queue := c.queue(name)
	budget := queue.Limit
	if partition != "" {
		budget = queue.Partitions[partition].Limit
	}
	above, _ := c.limit(queue.Parent, partition, resource)
	if portion, named := budget.Portion(resource); named {
		return portion.Of(above), true
	}
	return above, false
}

func (c *cluster) userLimit(name schema.QueueName, resource schema.Resource) (schema.Quantity, bool) {
	portion, named := c.queue(name).UserLimit.Portion(resource)
	if !named {
		return 0, false
	}
	whole, _ := c.limit(name, "", resource)
	for pool, declared := range c.Spec.NodePools {
		_, namesIt := c.queue(name).Partitions[pool]
		if declared.Partition && (namesIt || slices.Contains(c.Spec.Leaves(), name) && c.admits(name, pool)) {
			part, _ := c.limit(name, pool, resource)
			whole += part
		}
	}
	if total, isLimited := c.totalLimit(name, resource); isLimited {
		whole = min(whole, total)
	}
	return portion.Of(whole), true
}

// rules returns every rule that binds some of a job's tasks. Those of their role are last.
func (c *cluster) rules(job *schema.Job, group schema.TaskGroup) []schema.Placement {
	var rules []schema.Placement
	for _, name := range job.Spec.Placements {
		rules = append(rules, c.Spec.Placements[name])
	}
	for _, queue := range c.Spec.Lineage(job.Spec.Queue) {
		for _, name := range c.queue(queue).Placements {
			rules = append(rules, c.Spec.Placements[name])
		}
	}
	return append(rules, group.Spec.Constraints...)
}
