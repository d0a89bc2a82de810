// Package providers defines how an agent learns what its machine has. Each package below it
// is one source of such facts.
package providers

import (
	"context"

	"github.com/clusterctl/clusterctl/schema"
)

// Provider is one source of facts about a machine. What only some providers can do is in
// further interfaces, such as PortLister, whose methods may be called while Discover runs.
type Provider interface {
	// Name tells the provider from the agent's others in messages.
	Name() string
	// Discover returns all that the provider knows now, which is then the caller's to keep.
	// It is called every few seconds, one call at a time. After an error, or once ctx has
	// ended, the last good answer stands.
	Discover(ctx context.Context) (Facts, error)
}

// Facts are one provider's part of a schema.Node, whose fields they mirror.
type Facts struct {
	Resources  schema.Amount
	Attributes schema.Attributes
	// Devices are ordered by type, then by index.
	Devices  []schema.Device
	GPULinks [][]schema.Link
}

// PortLister is a Provider that knows which ports are in use.
type PortLister interface {
	// BusyPorts returns the ports that programs on the machine hold now. It must be quick,
	// since the report of each task's end waits for it.
	BusyPorts(ctx context.Context) (schema.PortSet, error)
}
