// Package faults latches the faults of GPUs until an operator clears them.
package faults

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxRecords is twice the devices that a node may have, so only one that is gone is forgotten.
	maxRecords = 8192
	// maxXids is as many as a node may report of one device.
	maxXids = 256
)

// Ledger is the faults of one node's devices. Its JSON is stored. The zero value is empty.
type Ledger struct {
	// Last is the mark of the newest fault.
	Last protocol.FaultMark `json:"last"`
	// Records are found by a device's type and id, with a space between them.
	Records map[string]record `json:"records"`
}

// record holds the mark of each fault's latest occurrence, or 0.
type record struct {
	ID schema.DeviceID `json:"id"`
	// ECCCount is the last count read. It outlives a clear, after which it is no new fault.
	ECCCount uint64                     `json:"ecc_count,omitempty"`
	ECC      protocol.FaultMark         `json:"ecc,omitempty"`
	Xids     map[int]protocol.FaultMark `json:"xids,omitempty"`
}

func key(device schema.Device) string { return string(device.Type) + " " + string(device.ID) }

func (r record) newest() protocol.FaultMark {
	return slices.Max(append(slices.Collect(maps.Values(r.Xids)), r.ECC))
}

// Note takes in a device's reading, and reports whether the ledger has changed.
func (l *Ledger) Note(device providers.Device) (changed bool) {
	entry := l.Records[key(device.Device)]
	if count := device.Reading.UncorrectedErrors; count != nil && *count != entry.ECCCount {
		// A count that has fallen began anew with the driver, so all of it is new.
		if *count > 0 {
			entry.ECC = l.nextMark()
		}
		entry.ECCCount, changed = *count, true
	}
	for _, xid := range device.Reading.NewXids {
		if entry.Xids == nil {
			entry.Xids = map[int]protocol.FaultMark{}
		}
		if _, known := entry.Xids[xid]; known || len(entry.Xids) < maxXids {
			entry.Xids[xid], changed = l.nextMark(), true
		}
	}
	if changed {
		entry.ID = device.ID
		l.put(key(device.Device), entry)
	}
	return changed
}

// nextMark follows the clock, so that no old clear covers the faults of a ledger that was removed.
func (l *Ledger) nextMark() protocol.FaultMark {
	l.Last = max(l.Last+1, protocol.FaultMark(max(0, time.Now().UnixMicro())))
	return l.Last
}

func (l *Ledger) put(name string, entry record) {
	if l.Records == nil {
		l.Records = map[string]record{}
	}
	if _, known := l.Records[name]; !known && len(l.Records) >= maxRecords {
		delete(l.Records, slices.MinFunc(slices.Collect(maps.Keys(l.Records)), func(a, b string) int {
			return cmp.Compare(l.Records[a].newest(), l.Records[b].newest())
		}))
	}
	l.Records[name] = entry
}

// Clear forgets each device's faults up to its mark, and reports whether there were any.
func (l *Ledger) Clear(marks protocol.FaultMarks) (changed bool) {
	for name, entry := range l.Records {
		through, xids := marks[entry.ID], len(entry.Xids)
		maps.DeleteFunc(entry.Xids, func(_ int, mark protocol.FaultMark) bool { return mark <= through })
		changed = changed || len(entry.Xids) < xids
		if entry.ECC != 0 && entry.ECC <= through {
			entry.ECC, changed = 0, true
			l.Records[name] = entry
		}
	}
	return changed
}

// Describe sets a device's faults, and returns the mark of the newest, or 0.
func (l *Ledger) Describe(device *schema.Device) protocol.FaultMark {
	entry := l.Records[key(*device)]
	device.ECCErrors, device.Xids = entry.ECC != 0, slices.Sorted(maps.Keys(entry.Xids))
	return entry.newest()
}
