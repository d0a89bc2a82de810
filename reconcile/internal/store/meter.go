package store

import (
	"fmt"

	"github.com/clusterctl/clusterctl/schema"
)

const meterPrefix = recordPrefix + "meters/"

// meterKey is unambiguous, since no name of a queue or a pool holds a slash.
func meterKey(key schema.MeterKey) string {
	return fmt.Sprintf("%s%s/%s/%s/%s", meterPrefix, key.Kind, key.Queue, key.Partition, key.User)
}

// PutMeters stores meters, and removes those with a zero Since.
func (b *Batch) PutMeters(meters []schema.Meter) {
	for _, meter := range meters {
		if key := meterKey(meter.MeterKey); meter.Since.IsZero() {
			b.set(key, nil)
		} else {
			put(b, key, meter)
		}
	}
}
