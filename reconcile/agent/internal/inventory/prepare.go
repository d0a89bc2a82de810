package inventory

import "github.com/clusterctl/clusterctl/schema"

// Equipment is what a task gets from the providers of its devices.
type Equipment struct {
	Env schema.Environment `json:"env,omitempty"`
	// Own are the device files that the task may open, and Denied those of every other managed device.
	Own    []string `json:"own,omitempty"`
	Denied []string `json:"denied,omitempty"`
}
