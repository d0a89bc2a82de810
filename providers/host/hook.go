package host

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/script"
	"github.com/clusterctl/clusterctl/providers/internal/trust"
	"github.com/clusterctl/clusterctl/schema"
)

// CheckHook says why the file at an absolute path could not be run as a hook, or returns nil.
func CheckHook(path string) error {
	if _, err := exec.LookPath(path); err != nil {
		return fmt.Errorf("%s is not an executable file: %w", path, errors.Unwrap(err))
	}
	return trust.Check(path)
}

// RunHook runs the program at path under the rules for plugins, with some more variables, each NAME=VALUE.
// If that fails or takes too long, the error holds the end of its output.
func RunHook(ctx context.Context, path string, variables []string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it did not end within %s", schema.Duration(timeout)))
	defer cancel()
	return script.Try(ctx, path, variables)
}

// NewHealthCheck returns a provider that has no facts, and fails for as long as the program at path does.
func NewHealthCheck(path string, timeout time.Duration) providers.Provider {
	return healthCheck{path, timeout}
}

type healthCheck struct {
	path    string
	timeout time.Duration
}

func (healthCheck) Name() string { return string(schema.HealthCheck) }

func (h healthCheck) Discover(ctx context.Context) (providers.Facts, error) {
	return providers.Facts{}, RunHook(ctx, h.path, nil, h.timeout)
}
