package nodes

import (
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// Usage is what a node measured for its last report. It is never stored, and sways no decision.
// It never changes either, so any goroutine may read it.
type Usage struct {
	machine  schema.Amount
	attempts map[schema.AttemptID]schema.Amount
	devices  map[deviceKey]protocol.DeviceUsage
	// notReady is nil unless some attempt has failed its last ready test.
	notReady map[schema.AttemptID]string
}

type deviceKey struct {
	kind schema.Resource
	id   schema.DeviceID
}

// Machine implements metrics.Usage.
func (u Usage) Machine() schema.Amount { return u.machine }

// Attempt returns what one attempt uses.
func (u Usage) Attempt(id schema.AttemptID) schema.Amount { return u.attempts[id] }

// NotReady says why an attempt has failed its last ready test, or returns "".
func (u Usage) NotReady(id schema.AttemptID) string { return u.notReady[id] }

// Device implements metrics.Usage.
func (u Usage) Device(device *schema.Device) (memoryUsed *schema.Quantity, utilization *float64) {
	measured := u.devices[deviceKey{device.Type, device.ID}]
	return measured.MemoryUsed, measured.Utilization
}

// UsageOf keeps nothing of a stopping agent's report, which no later report would bring up to date.
func UsageOf(report protocol.Report) Usage {
	if report.Leaving {
		return Usage{}
	}
	measured := Usage{report.Usage, map[schema.AttemptID]schema.Amount{}, map[deviceKey]protocol.DeviceUsage{}, nil}
	for _, attempt := range report.Attempts {
		measured.attempts[attempt.ID] = attempt.Usage
		if why := attempt.Ready.Failure; why != "" {
			if measured.notReady == nil {
				measured.notReady = map[schema.AttemptID]string{}
			}
			measured.notReady[attempt.ID] = bounded(why)
		}
	}
	for _, device := range report.Devices {
		measured.devices[deviceKey{device.Type, device.ID}] = device
	}
	return measured
}

func checkUsage(report protocol.Report) error {
	const maxDevices = 4096
	amounts := []schema.Amount{report.Usage}
	for _, attempt := range report.Attempts {
		amounts = append(amounts, attempt.Usage)
		if attempt.Exit != nil && !attempt.Exit.Used.IsPossible() {
			return api.Errorf(api.Invalid, "attempt %s has used a negative amount, or a utilization above 1", attempt.ID)
		}
	}
	for _, amount := range amounts {
		for resource := range amount {
			if resource != schema.CPU && resource != schema.Memory {
				return api.Errorf(api.Invalid, "measured use is of cpu and memory, and not of %.80q", resource)
			}
		}
	}
	if len(report.Devices) > maxDevices {
		return api.Errorf(api.Invalid, "the report measures %d devices, and the limit is %d", len(report.Devices), maxDevices)
	}
	for _, device := range report.Devices {
		if used, busy := device.MemoryUsed, device.Utilization; used != nil && *used < 0 || busy != nil && (*busy < 0 || *busy > 1) {
			return api.Errorf(api.Invalid, "device %.80q has negative memory in use, or a utilization outside 0 to 1", device.ID)
		}
	}
	return nil
}
