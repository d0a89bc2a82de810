package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// stepRequest is what a step asks of its job's room.
type stepRequest struct {
	layout
	binding
	// candidates are the positions, among the job's nodes, of those that it may use. It must use the first required of them.
	candidates []int
	required   int
	// overlaps says that it neither waits for other steps, nor holds them up.
	overlaps bool
	// wantsNoGPU is --gres=none, or a count of 0.
	wantsNoGPU bool
}

// share is a step's part of one node.
type share struct {
	// Node is a position among the job's nodes.
	Node  int `json:"node"`
	Tasks int `json:"tasks"`
	CPUs  int `json:"cpus"`
	// GPUs are positions among the node's. If the step names none it is nil, and the step sees all.
	GPUs []int `json:"gpus"`
}

var errTooLarge = errors.New("unable to create the step: more processors requested than permitted")

// readStep fills in from the job's variables what the options leave open.
func (in *invocation) readStep(g *given, a allocation) (stepRequest, error) {
	inherited := func(name string) int {
		number, _ := parseNumber(a.env[name][strings.LastIndexByte(a.env[name], ':')+1:])
		return number
	}
	s := stepRequest{layout: readLayout(g), binding: in.readBinding(g), overlaps: g.has("overlap")}
	s.isCyclic = s.isCyclic || !g.has("distribution") && strings.HasPrefix(a.env["SLURM_DISTRIBUTION"], "cyclic")
	s.showsAllGPUs = s.showsAllGPUs || strings.HasSuffix(a.env["SLURM_GPU_BIND"], "none")
	s.overcommits = s.overcommits || a.env["SLURM_OVERCOMMIT"] != ""
	namesGPUs := slices.ContainsFunc([]optionName{"gres", "gpus", "gpus-per-node", "gpus-per-task"}, g.has)
	s.wantsNoGPU = namesGPUs && s.gpus+s.gpusPerNode+s.gpusPerTask == 0
	if !namesGPUs {
		s.gpusPerTask, s.tasksPerGPU = inherited("SLURM_GPUS_PER_TASK"), cmp.Or(s.tasksPerGPU, inherited("SLURM_NTASKS_PER_GPU"))
	}
	s.chooseCandidates(g, a.nodes)
	nodes := s.nodes
	if nodes == 0 && s.tasks > 0 && s.tasksPerNode > 0 {
		nodes = divideUp(s.tasks, s.tasksPerNode)
	}
	jobNodes := cmp.Or(inherited("SLURM_NNODES"), len(a.nodes))
	if nodes == 0 && in.shell.Env["SLURM_NNODES"] == "" { // Otherwise --nodelist names only nodes that must be among the step's.
		nodes = s.required
	}
	nodes = cmp.Or(nodes, max(min(jobNodes, len(s.candidates)), s.required, 1))
	if s.tasks == 0 && s.tasksPerNode == 0 {
		s.tasks = inherited("SLURM_NTASKS")
		if perNode := inherited("SLURM_NTASKS_PER_NODE"); perNode > 0 && (nodes != jobNodes || s.tasks == 0) {
			s.tasks = perNode * nodes
		}
	}
	s.tasks, _ = s.tasksOn(nodes)
	s.nodes = min(nodes, s.tasks)
	s.required = min(s.required, s.nodes)
	// A step of more tasks than its job named cannot give each the job's CPUs per task.
	if cpus := inherited("SLURM_CPUS_PER_TASK"); s.cpusPerTask == 0 && cpus*divideUp(s.tasks, s.nodes) <= a.cpus {
		s.cpusPerTask = cpus
	}
	switch {
	case g.err != nil:
		return s, g.err
	case s.nodes > len(s.candidates):
		return s, fmt.Errorf("only allocated %d nodes, and the step asks for %d", len(s.candidates), s.nodes)
	case s.gpusOn(s.nodes, divideUp(s.tasks, s.nodes)) > a.gpus:
		return s, errors.New("unable to create the step: it asks for more GPUs on a node than the job has")
	case s.tasks > maxRanks || s.place(a, nil) == nil:
		return s, errTooLarge
	}
	return s, nil
}

// maxRanks bounds a step, each of whose ranks has a connection.
const maxRanks = 100_000

// chooseCandidates reads --nodelist, --exclude and --relative.
func (s *stepRequest) chooseCandidates(g *given, nodes []schema.NodeName) {
	listed, excluded, first := read(g, "nodelist", readHosts), read(g, "exclude", readHosts), read(g, "relative", parseNumber)
	for _, name := range listed {
		if !slices.Contains(nodes, name) {
			g.refuse("nodelist", fmt.Errorf("%s is not among the job's nodes", name))
		}
	}
	var others []int
	for position, name := range nodes {
		switch {
		case slices.Contains(excluded, name), position < first:
		case slices.Contains(listed, name):
			s.candidates = append(s.candidates, position)
		default:
			others = append(others, position)
		}
	}
	s.required = len(s.candidates)
	s.candidates = append(s.candidates, others...)
	if g.has("relative") {
		s.required = len(s.candidates)
	}
}

// place returns the step's shares, or nil while other steps have what it needs. It takes the least busy nodes.
func (s stepRequest) place(a allocation, taken []share) (shares []share) {
	usedCPUs, usedGPUs := make([]int, len(a.nodes)), make([][]int, len(a.nodes))
	for _, other := range taken {
		if !s.overlaps && other.Node < len(a.nodes) {
			usedCPUs[other.Node] += other.CPUs
			usedGPUs[other.Node] = append(usedGPUs[other.Node], other.GPUs...)
		}
	}
	order := slices.Clone(s.candidates)
	slices.SortStableFunc(order[s.required:], func(x, y int) int {
		return cmp.Or(cmp.Compare(len(usedGPUs[x]), len(usedGPUs[y])), cmp.Compare(usedCPUs[x], usedCPUs[y]))
	})
	counts := spread(s.tasks, s.nodes)
	for index, node := range order {
		next := share{Node: node, Tasks: counts[len(shares)]}
		gpus := s.gpusOn(s.nodes, next.Tasks)
		if !s.overcommits {
			next.CPUs = max(next.Tasks*cmp.Or(s.cpusPerTask, 1), gpus*s.cpusPerGPU)
		}
		if s.wantsNoGPU {
			next.GPUs = []int{}
		}
		for gpu := 0; gpu < a.gpus && len(next.GPUs) < gpus; gpu++ {
			if !slices.Contains(usedGPUs[node], gpu) {
				next.GPUs = append(next.GPUs, gpu)
			}
		}
		switch hasRoom := usedCPUs[node]+next.CPUs <= a.cpus && len(next.GPUs) == gpus; {
		case hasRoom:
			shares = append(shares, next)
		case index < s.required:
			return nil
		}
		if len(shares) == s.nodes {
			slices.SortFunc(shares, func(x, y share) int { return cmp.Compare(x.Node, y.Node) })
			return shares
		}
	}
	return nil
}

// rank is one task of a step.
type rank struct {
	number int
	node   schema.NodeName
	// task is the index of the job's task that it runs in, and gpus are as in a share.
	task int
	gpus []int
	// env has Slurm's variables for it.
	env schema.Environment
}

// ranksOf numbers the tasks of a step: node by node, or if it is cyclic one node after the other.
func (s stepRequest) ranksOf(a allocation, step int, shares []share) []rank {
	numbers, counts, names := make([][]int, len(shares)), make([]int, len(shares)), make([]schema.NodeName, len(shares))
	for next, node := 0, 0; next < s.tasks; {
		if len(numbers[node]) < shares[node].Tasks {
			numbers[node] = append(numbers[node], next)
			next++
		}
		if s.isCyclic || len(numbers[node]) == shares[node].Tasks {
			node = (node + 1) % len(shares)
		}
	}
	for node, each := range shares {
		counts[node], names[node] = each.Tasks, a.nodes[each.Node]
	}
	common := maps.Clone(a.env)
	for name, number := range map[string]int{
		"SLURM_STEP_ID": step, "SLURM_STEPID": step, "SLURM_NNODES": s.nodes, "SLURM_STEP_NUM_NODES": s.nodes,
		"SLURM_NTASKS": s.tasks, "SLURM_NPROCS": s.tasks, "SLURM_STEP_NUM_TASKS": s.tasks,
	} {
		common[name] = strconv.Itoa(number)
	}
	common["SLURM_STEP_NODELIST"] = compressHosts(names)
	common["SLURM_TASKS_PER_NODE"], common["SLURM_STEP_TASKS_PER_NODE"] = compressCounts(counts), compressCounts(counts)
	if s.cpusPerTask > 0 {
		common["SLURM_CPUS_PER_TASK"] = strconv.Itoa(s.cpusPerTask)
	}
	if s.tasksPerNode > 0 {
		common["SLURM_NTASKS_PER_NODE"] = strconv.Itoa(s.tasksPerNode)
	}
	ranks := make([]rank, s.tasks)
	for node, each := range shares {
		for local, number := range numbers[node] {
			env := maps.Clone(common)
			env["SLURM_PROCID"], env["SLURM_LOCALID"], env["SLURM_NODEID"] = strconv.Itoa(number), strconv.Itoa(local), strconv.Itoa(node)
			env["SLURMD_NODENAME"], env["SLURM_GTIDS"] = string(names[node]), joinNumbers(numbers[node])
			if each.GPUs != nil {
				env["SLURM_GPUS_ON_NODE"] = strconv.Itoa(len(each.GPUs))
			}
			ranks[number] = rank{number: number, node: names[node], task: a.firstTask + each.Node, gpus: s.gpusOfRank(each, local), env: env}
		}
	}
	return ranks
}

func (s stepRequest) gpusOfRank(on share, local int) []int {
	switch {
	case s.showsAllGPUs, len(on.GPUs) == 0:
		return on.GPUs
	case s.gpusPerTask > 0:
		return on.GPUs[local*s.gpusPerTask : (local+1)*s.gpusPerTask]
	case s.tasksPerGPU > 0:
		return on.GPUs[local/s.tasksPerGPU : local/s.tasksPerGPU+1]
	}
	return on.GPUs
}
