//go:build !linux || !cgo

package nvidia

import (
	"context"

	"github.com/clusterctl/clusterctl/providers"
)

type unsupported struct{}

func newProvider() providers.Provider { return unsupported{} }

func (unsupported) Name() string { return "nvidia" }

func (unsupported) Discover(context.Context) (providers.Facts, error) {
	return providers.Facts{Notes: []string{"this build cannot see NVIDIA GPUs: that takes a build for Linux with cgo"}}, nil
}
