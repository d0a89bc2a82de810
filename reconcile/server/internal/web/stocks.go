package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// stock counts the GPUs of one type in one pool, in thousandths. Each GPU that a node offers is in just one of Used, Free, Reserved, Unavailable and Lost.
type stock struct {
	stockKey
	Partition bool `json:"partition,omitempty"`
	// Free is what a job could get now, and MostOnANode the most of that on one node.
	Free        schema.Quantity `json:"free"`
	MostOnANode schema.Quantity `json:"most_on_a_node"`
	Used        schema.Quantity `json:"used"`
	// Reserved is idle, and kept for the queues of a reservation that has begun.
	Reserved schema.Quantity `json:"reserved"`
	// Unavailable is idle on a node that takes no work.
	Unavailable schema.Quantity `json:"unavailable"`
	// Lost is on a lost node, and so no part of the capacity.
	Lost schema.Quantity `json:"lost"`
}

type stockKey struct {
	Pool schema.PoolName `json:"pool"`
	// Type is the GPUs' model in a cluster that declares no type.
	Type string `json:"type"`
}

func countStocks(spec *schema.Spec, nodes []*view.NodeSummary) []*stock {
	stocks := map[stockKey]*stock{}
	for _, node := range nodes {
		used := node.Allocated[schema.GPU]
		idle := max(0, node.Offered[schema.GPU]-used)
		if used+idle == 0 {
			continue
		}
		key := stockKey{node.Pool, cmp.Or(string(node.GPUType), shorten(node.Attributes[schema.GPUModelAttribute], maxNoteLength))}
		sum := stocks[key]
		if sum == nil {
			sum = &stock{stockKey: key, Partition: spec.NodePools[node.Pool].Partition}
			stocks[key] = sum
		}
		sum.Used += used
		if node.Node.Lost {
			sum.Lost += idle
			continue
		}
		if !takesWork(node) {
			sum.Unavailable += idle
			continue
		}
		reserved := min(idle, unusedReservations(spec, node))
		sum.Reserved += reserved
		sum.Free += idle - reserved
		sum.MostOnANode = max(sum.MostOnANode, idle-reserved)
	}
	ordered := slices.AppendSeq([]*stock{}, maps.Values(stocks))
	slices.SortFunc(ordered, func(a, b *stock) int {
		return cmp.Or(compareNaturally(a.Pool, b.Pool), compareNaturally(a.Type, b.Type))
	})
	return ordered
}

// unusedReservations returns the GPUs that reservations keep on a node now, less what their queues use there.
func unusedReservations(spec *schema.Spec, node *view.NodeSummary) (unused schema.Quantity) {
	for _, window := range node.Windows {
		if !window.HasBegun {
			continue
		}
		if window.Part == nil {
			return node.Offered[schema.GPU]
		}
		queues := spec.Reservations[schema.WindowName(window.Address.Name)].Queues
		isOwner := func(queue schema.QueueName) bool { return slices.Contains(queues, queue) }
		kept := window.Part[schema.GPU]
		for _, task := range node.Tasks {
			if slices.ContainsFunc(spec.Lineage(task.Queue), isOwner) {
				kept -= task.Resources[schema.GPU]
			}
		}
		unused += max(0, kept)
	}
	return unused
}
