package inventory

import (
	"context"

	"github.com/clusterctl/clusterctl/schema"
)

// Equipment is what a task gets from the providers of its devices.
type Equipment struct {
	Env schema.Environment `json:"env,omitempty"`
	// Own are the device files that the task may open, and Denied those of every other managed device.
	Own    []string `json:"own,omitempty"`
	Denied []string `json:"denied,omitempty"`
}

// Prepare readies an attempt's devices, and holds them until Release.
func (i *Inventory) Prepare(context.Context, schema.AttemptID, schema.Allocation) (Equipment, error) {
	return Equipment{}, nil
}

// Release gives an attempt's devices back, once its processes are gone.
func (i *Inventory) Release(context.Context, schema.AttemptID, schema.Allocation) {}

// Hold notes that an adopted attempt has its devices.
func (i *Inventory) Hold(schema.AttemptID, schema.Allocation) {}
