// Package inventory keeps a node's description current, whatever its providers do.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

// Options say what to ask, and how often.
type Options struct {
	// Base has the node's name and address, and the attributes that win over providers'.
	Base      schema.Node
	Providers []providers.Provider
	// Interval is the pause between two calls of a provider.
	Interval time.Duration
	// DiscoverTimeout and PortsTimeout say when a call counts as failed.
	DiscoverTimeout, PortsTimeout time.Duration
	// Changed is called when Node may have another answer. It must not block.
	Changed func()
	Logger  *slog.Logger
}

// Inventory is the sum of its providers' last good answers. It is safe for concurrent use.
type Inventory struct {
	options Options
	sources []*source

	mutex sync.Mutex
	node  *schema.Node
}

// answer is what one source adds to the node.
type answer struct {
	providers.Facts
	busyPorts schema.PortSet
}

// New checks the options. It calls no provider's Discover.
func New(options Options) (*Inventory, error) {
	if err := options.Base.Validate(); err != nil {
		return nil, err
	}
	inventory := &Inventory{options: options}
	names := map[string]bool{}
	for _, provider := range options.Providers {
		if names[provider.Name()] {
			return nil, fmt.Errorf("two providers are named %q", provider.Name())
		}
		names[provider.Name()] = true
		inventory.sources = append(inventory.sources, factsSource(provider, options.DiscoverTimeout))
		if lister, ok := provider.(providers.PortLister); ok {
			inventory.sources = append(inventory.sources, portsSource(provider.Name(), lister, options.PortsTimeout))
		}
	}
	inventory.publish()
	return inventory, nil
}

// Run asks each provider again and again until ctx ends. None waits for another.
func (i *Inventory) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, source := range i.sources {
		group.Go(func() {
			source.poll(ctx, i.options.Interval, func(found answer, err error) { i.take(source, found, err) })
		})
	}
	group.Wait()
}

// Node returns nil until every provider has answered or failed once. The result is read only,
// and stays the same pointer for as long as nothing changes.
func (i *Inventory) Node() *schema.Node {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.node
}

// RefreshPorts returns once the busy ports have been listed anew, or that has failed.
func (i *Inventory) RefreshPorts(ctx context.Context) {
	for _, source := range i.sources {
		source.refresh(ctx)
	}
}

func (i *Inventory) take(source *source, found answer, err error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if err == nil {
		lastGood := source.lastGood
		source.lastGood = found
		if err = i.merge().Validate(); err != nil {
			source.lastGood = lastGood
		}
	}
	switch {
	case err != nil && err.Error() != source.failure:
		source.failure = err.Error()
		i.options.Logger.Warn("a provider fails, and its last good answer stands", "provider", source.name, "error", err)
	case err == nil && source.failure != "":
		source.failure = ""
		i.options.Logger.Info("a provider works again", "provider", source.name)
	}
	source.heard = true
	if i.publish() {
		i.options.Changed()
	}
}

// publish reports whether the node has changed.
func (i *Inventory) publish() bool {
	node := i.merge()
	if slices.ContainsFunc(i.sources, func(s *source) bool { return !s.heard }) || reflect.DeepEqual(node, i.node) {
		return false
	}
	i.node = node
	return true
}

func (i *Inventory) merge() *schema.Node {
	node := i.options.Base
	node.Resources, node.Attributes = schema.Amount{}, schema.Attributes{}
	for _, source := range i.sources {
		found := source.lastGood
		maps.Copy(node.Resources, found.Resources)
		maps.Copy(node.Attributes, found.Attributes)
		for _, device := range found.Devices {
			node.Devices = append(node.Devices, device.Device)
		}
		node.GPULinks = append(node.GPULinks, found.GPULinks...)
		node.BusyPorts = schema.NewPortSet(slices.Concat(node.BusyPorts, found.busyPorts)...)
	}
	maps.Copy(node.Attributes, i.options.Base.Attributes)
	// The order within a type is the provider's, which its links refer to.
	slices.SortStableFunc(node.Devices, func(a, b schema.Device) int { return cmp.Compare(a.Type, b.Type) })
	return &node
}
