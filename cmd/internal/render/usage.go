package render

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// Usage returns a table of hours.
func Usage(usage api.Usage) string {
	header := keyHeadings(usage.By)
	resources := resourcesOf(usage)
	for _, resource := range resources {
		header = append(header, unitOf(resource)+" hours", "lost")
	}
	for index, heading := range header {
		header[index] = strings.ToUpper(strings.Replace(heading, string(api.ByGPUType), "gpu type", 1))
	}
	rows := table{header}
	for _, row := range usage.Rows {
		cells := keyCells(usage.By, row)
		for _, resource := range resources {
			cells = append(cells, roundedHours(resource, row.Seconds), roundedHours(resource, row.Lost))
		}
		rows.add(cells...)
	}
	return rows.String()
}

// UsageFooter says what time was counted, and the total.
func UsageFooter(usage api.Usage) string {
	span := "Up to " + moment(usage.Until)
	if !usage.Since.IsZero() {
		span = "From " + moment(usage.Since) + " to " + moment(usage.Until)
	}
	if usage.Expired && usage.Since.Equal(usage.Until) {
		return "Nothing is kept of the time up to " + moment(usage.Until) + "."
	}
	if len(usage.Rows) == 0 {
		return span + ", no such task ran."
	}
	var totals []string
	for _, resource := range resourcesOf(usage) {
		total := roundedHours(resource, usage.Total.Seconds) + " " + unitOf(resource)
		if usage.Total.Lost[resource] > 0 {
			total += " (" + roundedHours(resource, usage.Total.Lost) + " lost)"
		}
		totals = append(totals, total)
	}
	return span + ", in hours: " + strings.Join(totals, ", ") + "."
}

// UsageCSV returns the rows with their hours to a millionth. The columns of device types come last,
// so that the others stay in place.
func UsageCSV(usage api.Usage) string {
	header := keyHeadings(usage.By)
	resources := resourcesOf(usage)
	for _, resource := range resources {
		heading := csvText(strings.ToLower(strings.ReplaceAll(unitOf(resource), " ", "_")) + "_hours")
		header = append(header, heading, heading+"_lost")
	}
	rows := table{header}
	for _, row := range usage.Rows {
		cells := keyCells(usage.By, row)
		for index, cell := range cells {
			cells[index] = csvText(cell)
		}
		for _, resource := range resources {
			for _, seconds := range []api.ResourceSeconds{row.Seconds, row.Lost} {
				cells = append(cells, strconv.FormatFloat(math.Round(hoursOf(resource, seconds)*1e6)/1e6, 'f', -1, 64))
			}
		}
		rows.add(cells...)
	}
	return rows.csv()
}

func keyHeadings(by []api.UsageKey) (headings []string) {
	for _, key := range by {
		if headings = append(headings, string(key)); key == api.ByJob {
			headings = append(headings, "name")
		}
	}
	return headings
}

func keyCells(by []api.UsageKey, row api.UsageRow) (cells []string) {
	for _, key := range by {
		switch key {
		case api.ByQueue:
			cells = append(cells, string(row.Queue))
		case api.ByUser:
			cells = append(cells, string(row.User))
		case api.ByPool:
			cells = append(cells, string(row.Pool))
		case api.ByGPUType:
			cells = append(cells, string(row.GPUType))
		case api.ByJob:
			cells = append(cells, row.Job.String(), string(row.Name))
		}
	}
	return cells
}

func resourcesOf(usage api.Usage) []schema.Resource {
	return slices.SortedFunc(maps.Keys(usage.Total.Seconds), schema.Resource.Compare)
}

func unitOf(resource schema.Resource) string {
	if resource == schema.Memory {
		return "memory GiB"
	}
	return string(resource)
}

// hoursOf counts memory in GiB.
func hoursOf(resource schema.Resource, seconds api.ResourceSeconds) float64 {
	if resource == schema.Memory {
		return seconds[resource] / (3600 << 30)
	}
	return seconds[resource] / 3600
}

func roundedHours(resource schema.Resource, seconds api.ResourceSeconds) string {
	switch hours := hoursOf(resource, seconds); {
	case hours == 0:
		return "0"
	case hours < 0.01:
		return "<0.01"
	default:
		return strconv.FormatFloat(hours, 'f', 2, 64)
	}
}
