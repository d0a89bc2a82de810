//go:build !linux

package host

import (
	"context"
	"errors"

	"github.com/clusterctl/clusterctl/providers"
)

func (provider) Discover(context.Context) (providers.Facts, error) {
	return providers.Facts{}, errors.New("only a Linux machine can be a node")
}

type meter struct{}
