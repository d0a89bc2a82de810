package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

// maxTaskCalls bounds the calls of Prepare and Release that one provider has yet to return from.
const maxTaskCalls = 256

// member is one provider, with what is known of it.
type member struct {
	name     string
	provider providers.Provider
	// ports and meter are nil for a provider that has none.
	facts, ports, meter *source
	taskCalls           slots

	// The Inventory's mutex guards the rest.
	watchFailure string
	// taskNotes are those of the last preparation.
	taskNotes []string
}

func newMember(provider providers.Provider) *member {
	m := &member{name: provider.Name(), provider: provider, taskCalls: make(slots, maxTaskCalls)}
	m.facts = newSource(discoverTimeout, func(ctx context.Context) (answer, error) {
		facts, err := provider.Discover(ctx)
		return answer{Facts: facts}, err
	})
	if lister, ok := provider.(providers.PortLister); ok {
		m.ports = newSource(quickTimeout, func(ctx context.Context) (answer, error) {
			ports, err := lister.BusyPorts(ctx)
			return answer{busyPorts: ports}, err
		})
	}
	if meter, ok := provider.(providers.Meter); ok {
		m.meter = newSource(quickTimeout, func(ctx context.Context) (answer, error) {
			usage, err := meter.Usage(ctx)
			return answer{usage: usage}, err
		})
	}
	return m
}

func (m *member) sources() []*source {
	return slices.DeleteFunc([]*source{m.facts, m.ports, m.meter}, func(s *source) bool { return s == nil })
}

func (m *member) isHeard() bool {
	return !slices.ContainsFunc(m.sources(), func(s *source) bool { return !s.heard })
}

// isStale reports whether the last good answer is too old to stand in for one that has failed.
func (m *member) isStale() bool {
	perishable, isPerishable := m.provider.(providers.Perishable)
	return isPerishable && time.Since(m.facts.lastGood.takenAt) >= perishable.StaleAfter()
}

func (m *member) devices() []providers.Device { return m.facts.lastGood.Devices }

// owner returns the first provider that has devices of a type, or nil.
func (i *Inventory) owner(kind schema.Resource) *member {
	for _, m := range i.members {
		if m.facts.lastGood.types[kind] {
			return m
		}
	}
	return nil
}

// managed returns the devices of a provider that are the node's.
func (i *Inventory) managed(m *member) []providers.Device {
	return slices.DeleteFunc(slices.Clone(m.devices()), func(device providers.Device) bool { return i.owner(device.Type) != m })
}
