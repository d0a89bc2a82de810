//go:build linux

package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/hooks"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/inventory"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// allocationFile is in an attempt's directory from before its devices are prepared until they are released.
const allocationFile = "allocation.json"

// takeRoom readies a claimed attempt's devices, runs the prolog, and then sees that its ports are still free and
// that it is still the node's to run. A stop cuts it short. After an error too, releaseRoom must follow.
func (a *agent) takeRoom(ctx context.Context, attempt *attempt, assignment protocol.Assignment, user account.Account) (inventory.Equipment, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go attempt.onStop(ctx, cancel)
	if err := attempt.recordRoom(assignment.Allocation); err != nil {
		return inventory.Equipment{}, a.cannotStartTasks(err)
	}
	equipment, err := a.inventory.Prepare(ctx, attempt.id, assignment.Allocation)
	if err != nil {
		return equipment, err
	}
	if err := a.runProlog(ctx, attempt, assignment, user); err != nil {
		return equipment, err
	}
	if err := a.checkPorts(ctx, assignment.Ports); err != nil {
		return equipment, err
	}
	if err := a.standing.await(ctx); err != nil {
		return equipment, err
	}
	return equipment, hooks.MarkStarting(attempt.dir)
}

// recordRoom notes an allocation that has something to release.
func (t *attempt) recordRoom(allocation schema.Allocation) error {
	if len(allocation.GPUs) == 0 && len(allocation.Devices) == 0 {
		return nil
	}
	encoded, err := json.Marshal(allocation)
	if err == nil {
		err = os.WriteFile(filepath.Join(t.dir, allocationFile), encoded, 0o600)
	}
	if err == nil {
		t.room = &allocation
	}
	return err
}

// holdRoom tells the inventory what an adopted attempt has.
func (a *agent) holdRoom(attempt *attempt) {
	var allocation schema.Allocation
	if content, err := os.ReadFile(filepath.Join(attempt.dir, allocationFile)); err == nil && json.Unmarshal(content, &allocation) == nil {
		attempt.room = &allocation
		a.inventory.Hold(attempt.id, allocation)
	}
}

// releaseRoom runs the epilog of an attempt with no process, and gives back what it had. If ctx ends, that is left to the next run.
func (a *agent) releaseRoom(ctx context.Context, attempt *attempt) error {
	attempt.removeHosts()
	attempt.removeBin()
	a.containers.release(attempt.id)
	if a.hooks.End(ctx, attempt.dir, attempt.isAdopted); ctx.Err() != nil {
		return ctx.Err()
	}
	if attempt.room == nil {
		return nil
	}
	if a.inventory.Release(ctx, attempt.id, *attempt.room); ctx.Err() != nil {
		return ctx.Err()
	}
	attempt.room = nil
	// Once the end is reported the devices may be another task's, which a second release could harm.
	_ = os.Remove(filepath.Join(attempt.dir, allocationFile))
	return nil
}

// checkPorts goes by the node's own report, so that a port that it refuses is not handed out again.
// Discovery must have ended, as it has after Prepare.
func (a *agent) checkPorts(ctx context.Context, ports schema.PortSet) error {
	if len(ports) == 0 {
		return nil
	}
	if a.inventory.RefreshPorts(ctx); ctx.Err() != nil {
		return ctx.Err()
	}
	node, _ := a.inventory.Node()
	if free := ports.Without(node.BusyPorts); !slices.Equal(free, ports) {
		return fmt.Errorf("another program on %s has taken its port %d", a.Name, ports.Without(free)[0].First)
	}
	return nil
}
