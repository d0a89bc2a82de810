package render

import (
	"maps"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Queues returns the queue tree, with a row under a queue for each of its partitions, and then the allowances.
// A parent comes before its children in queues.
func Queues(queues []api.Queue) string {
	rows := table{{"QUEUE", "STATE", "RUNNING", "PENDING", "USED", "PAST USE", "GUARANTEE", "LIMIT", "TOTAL LIMIT", "WAITING FOR"}}
	depths := make(map[schema.QueueName]int, len(queues))
	for _, queue := range queues {
		indent := strings.Repeat("  ", depths[queue.Parent])
		depths[queue.Name] = depths[queue.Parent] + 1
		rows.add(shareRow(queue.Share, queue.TotalLimit, indent+string(queue.Name), string(queue.State), strconv.Itoa(queue.RunningJobs), strconv.Itoa(queue.PendingJobs))...)
		for _, partition := range queue.Partitions {
			rows.add(shareRow(partition.Share, nil, indent+"  (partition "+string(partition.Pool)+")", "", "", "")...)
		}
	}
	return joinSet("\n", rows.withoutBlank("PAST USE").withoutBlank("TOTAL LIMIT").String(), allowances(queues))
}

func shareRow(share api.Share, totalLimit schema.Amount, first ...string) []string {
	// A limit of 0 says something, and any other 0 does not.
	return append(first, amount(withoutZeros(share.Used)), pastUse(share.PastUse), amount(withoutZeros(share.Guarantee)),
		amount(share.Limit), amount(totalLimit), amount(withoutZeros(share.Pending)))
}

func withoutZeros(of schema.Amount) schema.Amount {
	of = maps.Clone(of)
	maps.DeleteFunc(of, func(_ schema.Resource, value schema.Quantity) bool { return value == 0 })
	return of
}
