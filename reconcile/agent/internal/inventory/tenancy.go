package inventory

import (
	"math/bits"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

// A report of ownerless memory rises at once. It falls at once by a quarter and leastDrop, and
// by less only once the readings have been lower for fallDelay. Jitter so rests at its peak.
const (
	leastDrop = 16 << 20
	fallDelay = time.Minute
)

// tenancy knows which GPUs attempts hold, and so whose memory has no owner.
type tenancy struct {
	holders map[schema.AttemptID][]schema.GPUSlot
	// releases counts the ends of holds, and freedAt is that count after each GPU's last.
	releases uint64
	freedAt  map[schema.DeviceID]uint64
	levels   map[schema.DeviceID]level
}

// level is the ownerless memory reported of a GPU, and when a reading last reached it.
type level struct {
	bytes     schema.Quantity
	reachedAt time.Time
}

func newTenancy() tenancy {
	return tenancy{holders: map[schema.AttemptID][]schema.GPUSlot{}, freedAt: map[schema.DeviceID]uint64{}}
}

func (i *Inventory) releases() uint64 {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.tenancy.releases
}

func (t *tenancy) release(id schema.AttemptID, gpus []schema.GPUSlot) {
	delete(t.holders, id)
	t.releases++
	for _, gpu := range gpus {
		t.freedAt[gpu.ID] = t.releases
	}
}

// ownerless returns the memory in use on the GPUs of a provider, if there is one, that no attempt
// has held since they were read.
func (t *tenancy) ownerless(m *member) (used map[schema.DeviceID]schema.Quantity) {
	held, earlier := map[schema.DeviceID]bool{}, t.levels
	t.levels = map[schema.DeviceID]level{}
	if m == nil {
		return nil
	}
	for _, gpus := range t.holders {
		for _, gpu := range gpus {
			held[gpu.ID] = true
		}
	}
	for _, device := range m.devices() {
		reading := device.Reading.MemoryUsed
		if device.Type != schema.GPU || reading == nil || held[device.ID] || t.freedAt[device.ID] > m.facts.lastGood.askedAt {
			continue
		}
		if next := earlier[device.ID].follow(roundUp(*reading), time.Now()); next.bytes > 0 {
			if used == nil {
				used = map[schema.DeviceID]schema.Quantity{}
			}
			t.levels[device.ID], used[device.ID] = next, next.bytes
		}
	}
	return used
}

func (l level) follow(bytes schema.Quantity, now time.Time) level {
	if drop := l.bytes - bytes; drop <= 0 || drop >= max(l.bytes/4, leastDrop) || now.Sub(l.reachedAt) >= fallDelay {
		return level{bytes, now}
	}
	return l
}

// roundUp keeps whole MiB and five binary digits, which adds at most a sixteenth. A threshold
// of that form, such as 20MiB or 1GiB, is passed by the result exactly if it is by bytes.
func roundUp(bytes schema.Quantity) schema.Quantity {
	step := schema.Quantity(1) << max(20, bits.Len64(uint64(bytes))-5)
	return (bytes + step - 1) / step * step
}
