//go:build !linux

package agent

import (
	"context"
	"errors"
)

func run(context.Context, Options) error { return errors.New("only a Linux machine can be a node") }

func supervise() {}
