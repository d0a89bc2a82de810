// Package inventory keeps a node's description current, and readies its devices for tasks,
// whatever its providers do.
package inventory

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/faults"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// interval is the pause between two questions to a provider.
	interval = 5 * time.Second
	// discoverTimeout allows for a GPU driver that is loaded by the first call.
	discoverTimeout = time.Minute
	// quickTimeout is for ports and for measured use.
	quickTimeout = 2 * time.Second
)

// Options say what to ask.
type Options struct {
	// Base has the node's name, address and confinement, and the attributes that win over providers'.
	Base schema.Node
	// Providers are in the order of their right to a device type. A later one's attributes win.
	Providers []providers.Provider
	// Faults are those of earlier runs, and SaveFaults stores them for later ones.
	Faults     faults.Ledger
	SaveFaults func(faults.Ledger) error
	// Answers are what SaveAnswers was last given in an earlier run, if anything.
	Answers     []byte
	SaveAnswers func([]byte) error
	// Changed is called when Node may have another answer. It must not block.
	Changed func()
	Logger  *slog.Logger
}

// Inventory is the sum of its providers' last good answers. It is safe for concurrent use.
type Inventory struct {
	options Options
	members []*member

	mutex sync.Mutex
	node  *schema.Node
	marks protocol.FaultMarks
	// taken is closed and replaced after each answer or failure.
	taken     chan struct{}
	faults    faults.Ledger
	isUnsaved bool
	saveFails bool
	tenancy   tenancy
}

// New checks the options. It calls no provider's Discover.
func New(options Options) (*Inventory, error) {
	i := &Inventory{options: options, taken: make(chan struct{}), faults: options.Faults, tenancy: newTenancy()}
	for _, provider := range options.Providers {
		if slices.ContainsFunc(i.members, func(m *member) bool { return m.name == provider.Name() }) {
			return nil, fmt.Errorf("two providers are named %q", provider.Name())
		}
		m := newMember(provider)
		i.members = append(i.members, m)
		if recaller, ok := provider.(providers.Recaller); ok {
			recaller.Recall(i.kept(m).Devices)
		}
	}
	if node, _ := i.merge(); node.Validate() != nil {
		return nil, node.Validate()
	}
	i.publish()
	return i, nil
}

// Run asks each provider again and again until ctx ends. None waits for another.
func (i *Inventory) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, m := range i.members {
		if watcher, ok := m.provider.(providers.Watcher); ok {
			group.Go(func() { i.watch(ctx, m, watcher) })
		}
		for _, source := range m.sources() {
			group.Go(func() { source.poll(ctx, func() { i.consult(ctx, m, source) }) })
		}
	}
	group.Wait()
}

// Node returns nil until every provider has answered or failed once, and the marks of its
// faults. The results are read only.
func (i *Inventory) Node() (*schema.Node, protocol.FaultMarks) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	return i.node, i.marks
}

// AwaitNode returns once Node is not nil, which takes at most discoverTimeout from Run, or ctx has ended.
func (i *Inventory) AwaitNode(ctx context.Context) error {
	return i.await(ctx, func() bool { return i.node != nil })
}

// await tests a condition under the mutex.
func (i *Inventory) await(ctx context.Context, holds func() bool) error {
	for {
		i.mutex.Lock()
		done, taken := holds(), i.taken
		i.mutex.Unlock()
		if done {
			return nil
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// RefreshPorts returns once the busy ports have been listed anew, or that has failed.
func (i *Inventory) RefreshPorts(ctx context.Context) {
	for _, m := range i.members {
		if m.ports != nil {
			m.ports.refresh(ctx)
		}
	}
}

// Clear forgets the faults that an operator has cleared.
func (i *Inventory) Clear(marks protocol.FaultMarks) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.faults.Clear(marks) {
		i.isUnsaved = true
		i.publish()
	}
}

// consult puts one question to a provider, and takes in the outcome.
func (i *Inventory) consult(ctx context.Context, m *member, source *source) {
	askedAt := i.releases()
	found, err := guard(ctx, source.running, source.timeout, source.ask)
	if ctx.Err() != nil {
		return
	}
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if err == nil {
		found.askedAt = askedAt
		err = i.accept(source, found)
	}
	if err != nil && source == m.facts && !source.heard {
		i.recall(m)
	}
	if err != nil && source == m.facts && m.isStale() {
		source.lastGood = answer{}
		err = fmt.Errorf("its last good answer is stale, and was dropped: %w", err)
	}
	source.heard = true
	i.noteFailure(m, &source.failure, err)
	if i.publish(); i.node != nil {
		i.keepAnswers()
	}
	close(i.taken)
	i.taken = make(chan struct{})
}

// accept makes an answer the source's last good one, unless it is invalid alone or beside the others.
func (i *Inventory) accept(source *source, found answer) error {
	found.types, found.takenAt = map[schema.Resource]bool{}, time.Now()
	for _, device := range found.Devices {
		found.types[device.Type] = true
	}
	lastGood := source.lastGood
	source.lastGood = found
	err := found.check(i.options.Base.Name)
	if err == nil {
		node, _ := i.merge()
		err = checkWhole(node)
	}
	if err != nil {
		source.lastGood = lastGood
		return fmt.Errorf("its answer is invalid: %w", err)
	}
	for _, device := range found.Devices {
		if i.owner(device.Type).facts == source && i.faults.Note(device) {
			i.isUnsaved = true
		}
	}
	return nil
}

// noteFailure sets one of a member's failures, and logs a change.
func (i *Inventory) noteFailure(m *member, failure *string, err error) {
	switch {
	case err != nil && shorten(err.Error()) != *failure:
		*failure = shorten(err.Error())
		i.options.Logger.Warn("a provider fails", "provider", m.name, "error", *failure)
	case err == nil && *failure != "":
		*failure = ""
		i.options.Logger.Info("a provider works again", "provider", m.name)
	}
}

// publish makes the present state visible.
func (i *Inventory) publish() {
	i.saveFaults()
	if slices.ContainsFunc(i.members, func(m *member) bool { return !m.isHeard() }) {
		return
	}
	node, marks := i.merge()
	node.OwnerlessMemory = i.tenancy.ownerless(i.owner(schema.GPU))
	if !reflect.DeepEqual(node, i.node) || !reflect.DeepEqual(marks, i.marks) {
		i.node, i.marks = node, marks
		i.options.Changed()
	}
}

// saveFaults leaves what it cannot store to the next call.
func (i *Inventory) saveFaults() {
	if !i.isUnsaved {
		return
	}
	err := i.options.SaveFaults(i.faults)
	if err != nil && !i.saveFails {
		i.options.Logger.Warn("cannot store the faults of GPUs, and keeps trying", "error", err)
	}
	i.isUnsaved, i.saveFails = err != nil, err != nil
}
