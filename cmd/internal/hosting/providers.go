package hosting

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/host"
	"github.com/clusterctl/clusterctl/providers/kubelet"
	"github.com/clusterctl/clusterctl/providers/necve"
	"github.com/clusterctl/clusterctl/providers/nvidia"
	"github.com/clusterctl/clusterctl/providers/plugin"
	"github.com/clusterctl/clusterctl/reconcile/agent"
	"github.com/clusterctl/clusterctl/schema"
)

// providerFlags are the flags that say what a node has. Their paths are absolute, or empty.
type providerFlags struct{ attributeScript, healthCheck, pluginDir, devicePluginDir string }

// healthCheckTimeout is how long a check may hang before the node takes no new task.
const healthCheckTimeout = 30 * time.Second

// register also adds the flags that set the node's name, address and attributes.
func (p *providerFlags) register(flags *pflag.FlagSet, options *agent.Options) {
	options.Attributes = schema.Attributes{}
	flags.Func("name", "the node's `NAME` [the host name]", cli.SetName(&options.Name))
	flags.StringVar(&options.Advertise, "advertise", "", "the `ADDRESS` at which others reach this node's tasks [the host name]")
	flags.Func("attribute", "an attribute of the node, as `NAME=VALUE` (repeatable)", func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return errors.New("write NAME=VALUE")
		}
		options.Attributes[schema.AttributeName(name)] = value
		return nil
	})
	flags.Func("attribute-script", "a `PROGRAM` that prints attributes as lines of NAME=VALUE, run every few seconds", setPathOnce(&p.attributeScript))
	flags.Func("health-check", "a `PROGRAM` that is run every few seconds: while it fails, the node takes no new task", setHook(&p.healthCheck))
	flags.Func("plugin-dir", "a `DIRECTORY` of programs that find devices", setPathOnce(&p.pluginDir))
	flags.Func("device-plugin-dir", "the `DIRECTORY` in which Kubernetes device plugins register", setPathOnce(&p.devicePluginDir))
}

func setPathOnce(path *string) func(string) error {
	return func(text string) (err error) {
		switch {
		case text == "":
			return errors.New("it is empty")
		case *path != "":
			return errors.New("it may be given only once")
		}
		*path, err = filepath.Abs(text)
		return err
	}
}

// setHook refuses at once a program that would fail each time.
func setHook(path *string) func(string) error {
	return func(text string) error {
		if err := setPathOnce(path)(text); err != nil {
			return err
		}
		return host.CheckHook(*path)
	}
}

// providers returns them in the order of their right to a device type.
func (p *providerFlags) providers() ([]providers.Provider, error) {
	all := []providers.Provider{host.New(), nvidia.New(), necve.New()}
	if p.pluginDir != "" {
		plugins, err := plugin.New(p.pluginDir)
		if err != nil {
			return nil, fmt.Errorf("--plugin-dir: %w", err)
		}
		if len(plugins) == 0 {
			plugins = append(plugins, noPlugins{p.pluginDir})
		}
		all = append(all, plugins...)
	}
	if p.devicePluginDir != "" {
		all = append(all, kubelet.New(p.devicePluginDir))
	}
	if p.attributeScript != "" {
		if _, err := exec.LookPath(p.attributeScript); err != nil {
			return nil, fmt.Errorf("--attribute-script: %s is not an executable file: %w", p.attributeScript, errors.Unwrap(err))
		}
		all = append(all, host.NewScript(p.attributeScript))
	}
	if p.healthCheck != "" {
		all = append(all, host.NewHealthCheck(p.healthCheck, healthCheckTimeout))
	}
	return all, nil
}

// noPlugins stands for a plugin directory that has none, so that the node says so.
type noPlugins struct{ dir string }

func (noPlugins) Name() string { return "plugin" }

func (p noPlugins) Discover(context.Context) (providers.Facts, error) {
	return providers.Facts{Notes: []string{p.dir + " holds no executable file"}}, nil
}
