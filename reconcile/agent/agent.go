// Package agent makes one node match its assignments: it reports what the machine has, and
// starts and stops tasks as the server orders. It runs on Linux only.
package agent

import (
	"context"
	"log/slog"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// DefaultHookTimeout is how long a prolog or an epilog may take.
const DefaultHookTimeout = time.Minute

// Options say which node an agent is, and how it runs tasks. Client and Dir are required.
type Options struct {
	// Client's token enrols the node: a join token, an admin's, or a credential made for this node.
	// Once Dir holds a credential, it needs none.
	Client *client.Client
	// Dir holds the agent's identity, and its tasks' records and output. It is private to
	// the agent's account, and serves one agent at a time.
	Dir string
	// WorkDir is where a task with no workdir gets a folder of its own. The default is
	// /var/lib/clusterctl-work for root, and else clusterctl/work in the user's state directory.
	WorkDir string
	// KeepFolders is how long after its task's end such a folder is deleted with all its files.
	// The default is never.
	KeepFolders time.Duration
	// Name is the node's, and Advertise the address at which others reach its tasks. The
	// default of each is the host name.
	Name      schema.NodeName
	Advertise string
	// Attributes win over those that providers find.
	Attributes schema.Attributes
	// DefaultUser is whom a root agent runs a job as that names no user. The default is nobody.
	DefaultUser schema.UserName
	// AllowRoot lets a root agent run tasks as root and as other system accounts.
	AllowRoot bool
	// BesideServer says that the agent's account is a server's too, and can read the
	// cluster's secrets. An admin's jobs may then run as it, and no others.
	BesideServer bool
	// HoldsStore says that the cluster's store is embedded in this very process. No one can lead
	// while it is down, so tasks need no lease.
	HoldsStore bool
	// Providers are in the order of their right to a device type. A later one's attributes win.
	// While one with the name schema.HealthCheck fails, the node takes no new task.
	Providers []providers.Provider
	// Prolog and Epilog are the absolute paths of programs that run before and after each attempt, or empty.
	// HookTimeout bounds one run of either. The default is DefaultHookTimeout.
	Prolog, Epilog string
	HookTimeout    time.Duration
	Images         ImageOptions
	// Aliases are the calling program's other names, under which tasks that may submit find it too.
	Aliases []string
	// Logger, if nil, discards.
	Logger *slog.Logger
	// Ready, if set, is called once, when the server has first taken the node's inventory.
	Ready func()
}

// ImageOptions say how a root agent pulls and keeps container images.
type ImageOptions struct {
	// Dir gets a folder for the node's images, and for what its containers write. The default is the agent's Dir.
	Dir string
	// CacheSize is in bytes. The default is a quarter of that disk.
	CacheSize schema.Quantity
	// PullTimeout is how long a pull may make no progress. The default is two minutes.
	PullTimeout time.Duration
	// AuthFile, in the form of Docker's config.json, has credentials for users who have none of their own.
	AuthFile string
	// PlainHTTP lists the registries, as HOST or HOST:PORT, that are reached without TLS.
	PlainHTTP []string
	// CDIDirs hold the specs of devices. The default is /etc/cdi and /var/run/cdi.
	CDIDirs []string
}

// Run is the agent. It waits out any absence of the server. It returns nil once ctx has ended,
// or else an error that no retry mends. Tasks run on either way, and the next Run in the
// same directory adopts them.
//
// Run executes the calling program again for each task. This package takes over such a process
// while it is initialised, so main never runs there. The program's other packages may be initialised
// before that, as the agent's user, so that must do nothing outside the process and print nothing.
func Run(ctx context.Context, options Options) error { return run(ctx, options) }

// Discover asks the providers once, and returns the node that an agent would offer under no
// configuration. It reads only Name, Advertise, Attributes, Providers and Logger.
func Discover(ctx context.Context, options Options) (api.Node, error) { return discover(ctx, options) }
