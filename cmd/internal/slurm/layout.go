package slurm

import (
	"cmp"
	"errors"

	"github.com/clusterctl/clusterctl/schema"
)

// layout is how many tasks a job or a step asks for, and what each needs. Zero stands for what was not given.
type layout struct {
	nodes, tasks, tasksPerNode, tasksPerGPU int
	cpusPerTask, cpusPerGPU                 int
	gpus, gpusPerNode, gpusPerTask          int
	gpuKind                                 string
	memory, memoryPerCPU, memoryPerGPU      schema.Quantity
	// wantsAllMemory is --mem=0.
	wantsAllMemory, isExclusive, overcommits bool
}

func readLayout(g *given) layout {
	gres, perNode := read(g, "gres", parseGres), read(g, "gpus-per-node", parseGPUs)
	total, perTask := read(g, "gpus", parseGPUs), read(g, "gpus-per-task", parseGPUs)
	l := layout{
		nodes: read(g, "nodes", parseNodeCount), tasks: read(g, "ntasks", parseCount), tasksPerGPU: read(g, "ntasks-per-gpu", parseCount),
		tasksPerNode: cmp.Or(read(g, "ntasks-per-node", parseCount), read(g, "tasks-per-node", parseCount)),
		cpusPerTask:  read(g, "cpus-per-task", parseCount), cpusPerGPU: read(g, "cpus-per-gpu", parseCount),
		gpus: total.count, gpusPerNode: max(gres.count, perNode.count), gpusPerTask: perTask.count,
		gpuKind: cmp.Or(gres.kind, perNode.kind, total.kind, perTask.kind),
		memory:  read(g, "mem", parseMemory), memoryPerCPU: read(g, "mem-per-cpu", parseMemory), memoryPerGPU: read(g, "mem-per-gpu", parseMemory),
		isExclusive: g.has("exclusive"), overcommits: g.has("overcommit"),
	}
	l.wantsAllMemory = g.has("mem") && l.memory == 0
	g.choice("exclusive", "", "user", "mcs") // The whole node satisfies each.
	if l.gpus+l.gpusPerNode+l.gpusPerTask == 0 && (l.tasksPerGPU == 0 || l.tasks == 0) {
		for _, name := range []optionName{"cpus-per-gpu", "mem-per-gpu", "ntasks-per-gpu"} {
			if g.has(name) {
				g.refuse(name, errors.New("no GPU is asked for"))
			}
		}
	}
	return l
}

// fixedNodes returns the number of nodes, or 0 if that depends on their size.
func (l layout) fixedNodes() int {
	switch {
	case l.nodes > 0 && l.tasks > 0:
		return min(l.nodes, l.tasks)
	case l.nodes > 0:
		return l.nodes
	case l.tasks > 0 && l.tasksPerNode > 0:
		return divideUp(l.tasks, l.tasksPerNode)
	case l.gpus > 0 && l.gpusPerNode > 0:
		return divideUp(l.gpus, l.gpusPerNode)
	case l.tasks == 1, l.tasks == 0 && l.gpus <= 1:
		return 1
	}
	return 0
}

// tasksOn returns the number of tasks on so many nodes, and whether the options say it.
func (l layout) tasksOn(nodes int) (tasks int, isGiven bool) {
	gpus := cmp.Or(l.gpus, l.gpusPerNode*nodes)
	switch {
	case l.tasks > 0:
		return l.tasks, true
	case l.tasksPerNode > 0:
		return l.tasksPerNode * nodes, true
	case l.tasksPerGPU > 0 && gpus > 0:
		return max(l.tasksPerGPU*gpus, nodes), true
	case l.gpusPerTask > 0 && gpus > 0:
		return max(gpus/l.gpusPerTask, nodes), true
	}
	return nodes, false
}

// gpusOn returns what one of so many nodes needs for its tasks.
func (l layout) gpusOn(nodes, tasks int) int {
	gpus := max(l.gpusPerNode, l.gpusPerTask*tasks, divideUp(l.gpus, nodes))
	if l.tasksPerGPU > 0 {
		return max(gpus, divideUp(tasks, l.tasksPerGPU))
	}
	return gpus
}

// perNode returns what each of so many nodes must have. All get what the fullest needs.
func (l layout) perNode(nodes int) schema.Amount {
	tasks, _ := l.tasksOn(nodes)
	tasks = divideUp(tasks, nodes)
	gpus := l.gpusOn(nodes, tasks)
	if l.overcommits {
		tasks = 1
	}
	cpus := max(tasks*cmp.Or(l.cpusPerTask, 1), gpus*l.cpusPerGPU)
	// No node has anywhere near these bounds, which only keep the products from overflowing.
	cpus, gpus = min(cpus, maxCount), min(gpus, maxCount)
	memory := min(float64(l.memory)+float64(l.memoryPerCPU)*float64(cpus)+float64(l.memoryPerGPU)*float64(gpus), 1<<50)
	return schema.Amount{schema.CPU: schema.Quantity(cpus) * schema.Whole, schema.GPU: schema.Quantity(gpus) * schema.Whole, schema.Memory: schema.Quantity(memory)}
}

func fits(need, capacity schema.Amount) bool {
	for resource, quantity := range need {
		if quantity > capacity[resource] {
			return false
		}
	}
	return true
}

// sizing is one way to give a layout its room.
type sizing struct {
	nodes     int
	resources schema.Amount
}

// dependsOnNodes reports whether the job cannot be sized without a look at the cluster's nodes.
func (l layout) dependsOnNodes() bool {
	return l.fixedNodes() == 0 || l.isExclusive || l.wantsAllMemory
}

// sizeFor returns the fewest nodes of one capacity that hold the layout, if at most so many can.
func (l layout) sizeFor(capacity schema.Amount, most int) (sizing, bool) {
	least := 1
	if fixed := l.fixedNodes(); fixed > 0 {
		least, most = fixed, fixed
	} else {
		most = min(most, cmp.Or(l.tasks, l.gpus))
	}
	for nodes := least; nodes <= most; nodes++ {
		need := l.perNode(nodes)
		if l.isExclusive && l.memoryPerCPU > 0 { // The job has all of the node's CPUs.
			need[schema.Memory] = max(need[schema.Memory], min(l.memoryPerCPU*(capacity[schema.CPU]/schema.Whole), capacity[schema.Memory]))
		}
		if !fits(need, capacity) {
			continue
		}
		if l.isExclusive {
			need[schema.CPU], need[schema.GPU] = capacity[schema.CPU], capacity[schema.GPU]
		}
		if l.wantsAllMemory {
			need[schema.Memory] = capacity[schema.Memory]
		}
		return sizing{nodes, need}, true
	}
	return sizing{}, false
}
