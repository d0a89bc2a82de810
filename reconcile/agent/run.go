//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/hooks"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/inventory"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/state"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// agent is one run of Run.
type agent struct {
	Options
	policy     account.Policy
	directory  *state.Directory
	cgroups    *cgroup.Host
	inventory  *inventory.Inventory
	hooks      *hooks.Runner
	containers containers
	expiry     *expiry
	readiness  *readiness
	readers    logReaders
	// streams has the protocol.StreamID of each stream that is being served.
	streams sync.Map
	// hasDefaultWorkDir says that the operator has named none.
	hasDefaultWorkDir bool
	// caller has the node's credential. It is nil until the agent has joined.
	caller   atomic.Pointer[client.Client]
	standing standing
	// news says that the report may have changed.
	news signal
	// isBack says that a sync has been answered after one that failed.
	isBack signal
	// workers are waited for before the directory is unlocked.
	workers sync.WaitGroup

	// The rest belongs to the goroutine that syncs.
	attempts map[schema.AttemptID]*attempt
	sequence uint64
	revision protocol.Revision
	isReady  bool
	// isCrowded says that the cluster was large when the agent joined.
	isCrowded bool
	// granted is the lease of the last orders.
	granted role.Lease
	// absencesCountedAt is when the supervisors were last told that a minute has passed.
	absencesCountedAt time.Time
}

// signal wakes one goroutine. Raising it never blocks, and twice is as good as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func run(ctx context.Context, options Options) (err error) {
	a, err := newAgent(options)
	if err != nil {
		return err
	}
	if a.directory, err = state.Open(a.Dir, a.Name); err != nil {
		return fmt.Errorf("opening the agent's directory: %w", err)
	}
	defer func() { err = errors.Join(err, a.directory.Close()) }()
	open, err := a.directory.OpenAttempts()
	if err != nil {
		return err
	}
	// The instance differs after a reboot, and in a copy of a directory. The tasks in a copy are another agent's, and must not be touched.
	isNewInstance := a.directory.Instance != a.directory.Identity.Instance
	if len(open) > 0 && isNewInstance {
		if err := a.join(ctx); err != nil || ctx.Err() != nil {
			return err
		}
	}
	a.sequence, a.expiry = a.directory.Identity.FirstSequence, newExpiry(a.directory, a.KeepFolders, a.Logger)
	a.prepareHost(ctx)
	defer a.cgroups.Close()
	if a.inventory, err = a.newInventory(); err != nil {
		return err
	}
	a.hooks, err = hooks.New(hooks.Options{
		Prolog: a.Prolog, Epilog: a.Epilog, Timeout: cmp.Or(a.HookTimeout, DefaultHookTimeout),
		Dir: a.directory.Path, Changed: a.news.raise, Logger: a.Logger,
	})
	if err != nil {
		return err
	}

	if a.containers, err = a.openContainers(open); err != nil {
		return err
	}
	defer a.containers.close()

	ctx, cancel := context.WithCancel(ctx)
	defer a.workers.Wait()
	defer cancel()
	checked := newSignal()
	a.workers.Go(func() { a.watchReadiness(ctx, checked.raise) })
	for _, id := range open {
		a.adopt(ctx, id, isNewInstance)
	}
	a.workers.Go(func() { a.inventory.Run(ctx) })
	a.workers.Go(func() { a.hooks.Run(ctx) })
	// Removing many files must not hold up a shutdown, and may be cut short at any point.
	go a.expiry.run(ctx)
	go a.containers.run(ctx)
	// The first report must not offer a node that cannot start tasks. A disk that hangs must not hold it up.
	select {
	case <-checked:
	case <-time.After(time.Second):
	}
	return a.serve(ctx)
}

// serve joins the cluster, and does as it says.
func (a *agent) serve(ctx context.Context) error {
	if err := a.join(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	a.workers.Go(func() { a.serveLogs(ctx) })
	if err := a.syncForever(ctx); err != nil {
		return err
	}
	a.leave(ctx)
	return nil
}

func newAgent(options Options) (*agent, error) {
	hasDefaultWorkDir := options.WorkDir == ""
	if err := options.complete(); err != nil {
		return nil, err
	}
	a := &agent{Options: options, news: newSignal(), isBack: newSignal(), attempts: map[schema.AttemptID]*attempt{}}
	a.hasDefaultWorkDir, a.readiness = hasDefaultWorkDir, newReadiness()
	a.policy = account.Policy{AgentUID: os.Geteuid(), DefaultUser: a.DefaultUser, AllowRoot: a.AllowRoot, BesideServer: a.BesideServer}
	switch {
	case a.policy.AgentUID != 0 && (a.DefaultUser != "" || a.AllowRoot):
		a.Logger.Warn("--default-user and --allow-root have no effect: an agent that is not root runs every task as itself")
	case a.DefaultUser != "":
		if _, err := a.policy.Resolve("", true); err != nil {
			return nil, fmt.Errorf("the default user: %w", err)
		}
	}
	return a, nil
}

func (a *agent) newInventory() (*inventory.Inventory, error) {
	ledger, err := a.directory.ReadFaults()
	if err != nil {
		return nil, err
	}
	return inventory.New(inventory.Options{
		Base: a.base(a.cgroups.Confinement()), Providers: a.Providers,
		Faults: ledger, SaveFaults: a.directory.SaveFaults, Answers: a.directory.ReadAnswers(), SaveAnswers: a.directory.SaveAnswers,
		Changed: a.news.raise, Logger: a.Logger,
	})
}

// base returns what is known of the node without its providers.
func (o *Options) base(confinement schema.Confinement) schema.Node {
	return schema.Node{Name: o.Name, Address: o.Advertise, Attributes: o.Attributes, Confinement: confinement, Features: schema.Features()}
}

// complete checks the options, and fills in their defaults.
func (o *Options) complete() (err error) {
	if o.Client == nil || o.Dir == "" {
		return errors.New("an agent needs a client and a directory")
	}
	if err := o.completeNode(); err != nil {
		return err
	}
	if o.KeepFolders < 0 {
		return errors.New("--keep-folders cannot be negative")
	}
	if o.WorkDir != "" {
		if err := makeWorkDir(o.WorkDir); err != nil {
			return fmt.Errorf("making the directory for tasks' folders: %w", err)
		}
	}
	o.WorkDir, err = filepath.Abs(cmp.Or(o.WorkDir, defaultWorkDir(os.Geteuid(), o.Dir)))
	return err
}

// completeNode does so for those that discovery needs.
func (o *Options) completeNode() error {
	host, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("reading the host name: %w", err)
	}
	o.Name, o.Advertise = cmp.Or(o.Name, schema.NodeName(host)), cmp.Or(o.Advertise, host)
	if err := schema.CheckName(o.Name); err != nil {
		return fmt.Errorf("give the node another name with --name: %w", err)
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return new(o.base(schema.Confinement{})).Validate()
}
