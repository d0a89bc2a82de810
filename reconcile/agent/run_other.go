//go:build !linux

package agent

import (
	"context"
	"errors"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

var errNotLinux = errors.New("only a Linux machine can be a node")

func run(context.Context, Options) error { return errNotLinux }

func discover(context.Context, Options) (api.Node, error) { return api.Node{}, errNotLinux }
