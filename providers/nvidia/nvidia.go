// Package nvidia finds NVIDIA GPUs and their MIG instances through the driver's library, NVML.
package nvidia

import "github.com/clusterctl/clusterctl/providers"

// New returns the provider of NVIDIA GPUs. It only reads, and never changes a GPU's settings.
func New() providers.Provider { return newProvider() }
