package slurm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

var sinfoOptions = optionsOf("noheader/h format/o= Format/O= Node/N summarize/s long/l all/a exact/e local partition/p= nodes/n= states/t= sort/S=")

// partition is a queue that takes jobs, with the nodes that those run on by default.
type partition struct {
	api.Queue
	nodes []api.Node
}

func (in *invocation) partitions() (all []partition, _ error) {
	cluster, err := in.dial()
	if err != nil {
		return nil, err
	}
	queues, queuesErr := cluster.Queues(in.ctx)
	nodes, nodesErr := cluster.Nodes(in.ctx)
	isParent, isApart := map[schema.QueueName]bool{}, map[schema.PoolName]bool{}
	for _, queue := range queues {
		isParent[queue.Parent] = true
		for _, share := range queue.Partitions {
			isApart[share.Pool] = true
		}
	}
	for _, queue := range queues {
		if !isParent[queue.Name] {
			all = append(all, partition{queue, slices.DeleteFunc(slices.Clone(nodes), func(node api.Node) bool {
				return node.Pool != queue.DefaultPool && (queue.DefaultPool != "" || isApart[node.Pool])
			})})
		}
	}
	return all, cmp.Or(queuesErr, nodesErr)
}

// nodeState returns Slurm's word for a node's state, and its short form.
func nodeState(node api.Node) (long, short string) {
	switch used := node.Allocated[schema.CPU]; {
	case node.State == schema.NodeDraining:
		return "draining", "drng"
	case node.State == schema.NodeDrained:
		return "drained", "drain"
	case node.State == schema.NodeLost, node.Message != "":
		return "down", "down"
	case node.Tasks == 0:
		return "idle", "idle"
	case used+schema.Whole > node.Capacity[schema.CPU]:
		return "allocated", "alloc"
	}
	return "mixed", "mix"
}

func gresOf(node api.Node) string {
	gpus := node.Capacity[schema.GPU]
	if gpus == 0 {
		return "(null)"
	}
	return strings.ReplaceAll("gpu:"+string(node.GPUType)+":", "::", ":") + schema.GPU.Format(gpus)
}

func whyDown(node api.Node) string {
	if node.Drain != nil && node.Drain.Reason != "" {
		return node.Drain.Reason
	}
	return node.Message
}

// ofNode makes a field's value from a row's first node. Nodes share a row only if they agree in all such values.
func ofNode(value func(api.Node) string) func(partition) string {
	return func(p partition) string {
		if len(p.nodes) == 0 {
			return "n/a"
		}
		return value(p.nodes[0])
	}
}

// summedLetters are those of the fields that sum a row's nodes up.
const summedLetters = "DNCFA"

func (p partition) nodeList() string {
	var names []schema.NodeName
	for _, node := range p.nodes {
		names = append(names, node.Name)
	}
	slices.SortFunc(names, compareHosts)
	return compressHosts(names)
}

// tally counts CPUs or nodes, as "allocated/idle/other/total".
func (p partition) tally(count func(api.Node) (allocated, total int)) string {
	var used, idle, other int
	for _, node := range p.nodes {
		allocated, total := count(node)
		used += allocated
		if node.State == schema.NodeReady && node.Message == "" {
			idle += total - allocated
		} else {
			other += total - allocated
		}
	}
	return fmt.Sprintf("%d/%d/%d/%d", used, idle, other, used+idle+other)
}

func countCPUs(node api.Node) (allocated, total int) {
	total = int(node.Capacity[schema.CPU] / schema.Whole)
	return min(divideUp(int(node.Allocated[schema.CPU]), int(schema.Whole)), total), total
}

func (p partition) tallyNodes() string {
	return p.tally(func(node api.Node) (int, int) { return min(node.Tasks, 1), 1 })
}

var sinfoFields = []field[partition]{
	{letter: 'P', names: "partition", title: "PARTITION", value: func(p partition) string { return string(p.Name) + map[bool]string{true: "*"}[p.Default] }},
	{letter: 'R', names: "partitionname", title: "PARTITION", value: func(p partition) string { return string(p.Name) }},
	{letter: 'a', names: "available", title: "AVAIL", value: partition.availability},
	{letter: 'l', names: "time", title: "TIMELIMIT", value: func(p partition) string { return limitAs(p.MaxTimeLimit, shortSpan, "infinite") }},
	{letter: 'D', names: "nodes", title: "NODES", value: func(p partition) string { return strconv.Itoa(len(p.nodes)) }},
	{letter: 'N', names: "nodelist", title: "NODELIST", value: partition.nodeList},
	{letter: 'C', names: "cpusstate", title: "CPUS(A/I/O/T)", value: func(p partition) string { return p.tally(countCPUs) }},
	{letter: 'F', names: "nodeaiot", title: "NODES(A/I/O/T)", value: partition.tallyNodes},
	{letter: 'A', names: "nodeai", title: "NODES(A/I)", value: func(p partition) string { return strings.Join(strings.Split(p.tallyNodes(), "/")[:2], "/") }},
	{letter: 'n', names: "nodehost", title: "HOSTNAMES", value: ofNode(func(node api.Node) string { return string(node.Name) })},
	{letter: 'o', names: "nodeaddr", title: "NODE_ADDR", value: ofNode(func(node api.Node) string { return node.Address })},
	{letter: 't', names: "statecompact", title: "STATE", value: ofNode(func(node api.Node) string {
		_, short := nodeState(node)
		return short
	})},
	{letter: 'T', names: "statelong", title: "STATE", value: ofNode(func(node api.Node) string {
		long, _ := nodeState(node)
		return long
	})},
	{letter: 'c', names: "cpus", title: "CPUS", value: ofNode(func(node api.Node) string { return fmt.Sprint(int64(node.Capacity[schema.CPU] / schema.Whole)) })},
	{letter: 'm', names: "memory", title: "MEMORY", value: ofNode(func(node api.Node) string { return fmt.Sprint(int64(node.Capacity[schema.Memory] >> 20)) })},
	{letter: 'G', names: "gres", title: "GRES", value: ofNode(gresOf)},
	{letter: 'f', names: "features", title: "AVAIL_FEATURES", value: ofNode(func(node api.Node) string { return cmp.Or(node.Attributes[featuresAttribute], "(null)") })},
	{letter: 'E', names: "reason", title: "REASON", value: ofNode(func(node api.Node) string { return cmp.Or(whyDown(node), "none") })},
}

func (p partition) availability() string {
	return cmp.Or(map[schema.QueueState]string{schema.QueueClosed: "drain", schema.QueuePaused: "down"}[p.State], "up")
}

func sinfo(in *invocation, arguments []string) (int, error) {
	g, err := in.parseOnlyOptions(sinfoOptions, arguments)
	if err != nil {
		return 0, err
	}
	usual := cmp.Or(in.shell.Env["SINFO_FORMAT"], "%#P %.5a %.10l %.6D %.6t %N")
	switch {
	case g.has("Node") && g.has("long"):
		usual = "%#N %.6D %#P %.11T %.4c %.8m %G %E"
	case g.has("Node"):
		usual = "%#N %.6D %#P %6t"
	case g.has("summarize"):
		usual = "%#P %.5a %.10l %.16F %N"
	case g.has("long"):
		usual = "%#P %.5a %.10l %.6D %.11T %N"
	}
	columns, listed := readColumns(g, sinfoFields, usual), read(g, "nodes", readHosts)
	if g.err != nil {
		return 0, g.err
	}
	partitions, err := in.partitions()
	if err != nil {
		return 0, err
	}
	isWanted := func(node api.Node) bool {
		long, short := nodeState(node)
		hasState := func(word string) bool { return strings.EqualFold(word, long) || strings.EqualFold(word, short) }
		return (len(listed) == 0 || slices.Contains(listed, node.Name)) && (!g.has("states") || slices.ContainsFunc(g.list("states"), hasState))
	}
	if g.has("partition") {
		partitions = slices.DeleteFunc(partitions, func(p partition) bool { return !slices.Contains(g.list("partition"), string(p.Name)) })
	}
	rows, order := groupNodes(partitions, columns, isWanted, g.has("Node")), g.text("sort")
	if order == "" && g.has("Node") {
		order = "N"
	}
	if g.refuse("sort", sortBy(rows, order, sinfoFields)); g.err != nil {
		return 0, g.err
	}
	return 0, in.streams.Print(render(columns, rows, !g.has("noheader")))
}

// groupNodes returns a row for each set of nodes that look alike in some columns, or with isByNode for each node of each partition.
func groupNodes(partitions []partition, columns []column[partition], isWanted func(api.Node) bool, isByNode bool) (rows []partition) {
	distinct := slices.DeleteFunc(slices.Clone(columns), func(each column[partition]) bool { return strings.IndexByte(summedLetters, each.letter) >= 0 })
	for index := range distinct {
		distinct[index].size, distinct[index].suffix = 0, "\n"
	}
	positions, isCounted := map[string]int{}, map[string]bool{}
	for _, p := range partitions {
		if len(p.nodes) == 0 && !isByNode {
			rows = append(rows, p)
		}
		for _, node := range p.nodes {
			row := partition{p.Queue, []api.Node{node}}
			key := render(distinct, []partition{row}, false)
			position, isKnown := positions[key]
			switch {
			case !isWanted(node):
			case isByNode || !isKnown:
				positions[key], rows = len(rows), append(rows, row)
			case !isCounted[key+string(node.Name)]: // Partitions share nodes.
				rows[position].nodes = append(rows[position].nodes, node)
			}
			isCounted[key+string(node.Name)] = true
		}
	}
	return rows
}
