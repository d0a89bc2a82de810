// Package host provides what every machine has: CPU, memory, an operating system and ports.
package host

import "github.com/clusterctl/clusterctl/providers"

// New returns the provider of this machine's CPU, memory, basic attributes and busy ports.
// It finds them on Linux only, where it is a providers.Meter too.
func New() providers.Provider { return provider{new(meter)} }

type provider struct{ *meter }

func (provider) Name() string { return "host" }
