package render

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// allowances returns a row for each queue that has one.
func allowances(queues []api.Queue) string {
	rows := table{{"ALLOWANCE", "GPU HOURS", "LEFT", "RENEWS", "AT THE PRESENT RATE"}}
	for _, queue := range queues {
		if a := queue.Allowance; a != nil {
			// Rounding up keeps 0 for one that is spent.
			left := min(math.Ceil(a.Left*10)/10, a.GPUHours)
			rows.add(string(queue.Name), decimal(a.GPUHours)+" a "+string(a.Period), decimal(left), moment(a.RenewsAt), outlook(a))
		}
	}
	return rows.unlessEmpty()
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func outlook(a *api.Allowance) string {
	switch {
	case a.IsSpent && a.Then == schema.BorrowWhenSpent:
		return "is spent, so the queue has no guarantee"
	case a.IsSpent:
		return "is spent, so jobs with GPUs wait"
	case a.RunsOutAt.IsZero():
		return "lasts"
	default:
		return "runs out at " + moment(a.RunsOutAt)
	}
}

func pastUse(part *float64) string {
	if part == nil {
		return ""
	}
	return fmt.Sprintf("%.1f%%", 100**part)
}

func windows(list []api.Window) string {
	rows := table{{"WINDOW", "START", "END", "NODES", "NOTE"}}
	for _, window := range list[:min(len(list), maxListed)] {
		rows.add(window.Address.String(), moment(window.Start), moment(window.End), strconv.Itoa(window.Nodes),
			joinSet("; ", begunMark(window.HasBegun), introduced("cannot be kept:", window.Fault)))
	}
	return rows.unlessEmpty() + leftOut(len(list), "more window")
}

func begunMark(hasBegun bool) string {
	if hasBegun {
		return "has begun"
	}
	return ""
}

func nodeWindows(list []api.NodeWindow) string {
	rows := table{{"WINDOW", "START", "END", "HAS"}}
	for _, window := range list {
		rows.add(window.Address.String(), moment(window.Start), moment(window.End), cmp.Or(amount(window.Part), "the whole node"))
	}
	return rows.unlessEmpty()
}

// nextWindow is as in "maintenance.firmware from …", or empty.
func nextWindow(node api.Node) string {
	if len(node.Windows) == 0 {
		return ""
	}
	next := node.Windows[0]
	edge, at := "from", next.Start
	if next.HasBegun {
		edge, at = "until", next.End
	}
	return joinSet(" ", next.Address.String(), introduced("has", amount(next.Part)), edge, moment(at))
}
