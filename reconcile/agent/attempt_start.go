//go:build linux

package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/inventory"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// runClaimed sees an attempt through from the preparation of its devices to its end.
func (a *agent) runClaimed(ctx context.Context, attempt *attempt, assignment protocol.Assignment, user account.Account) {
	equipment, err := a.takeRoom(ctx, attempt, assignment, user)
	switch {
	case attempt.isStopping():
		a.endUnstarted(ctx, attempt, supervisor.StoppedEarly())
	case err != nil && ctx.Err() != nil:
		// The next run finds its start cut short, and releases its devices.
	case err != nil:
		a.endUnstarted(ctx, attempt, notStarted(err))
	default:
		a.startAndFollow(ctx, attempt, assignment, user, equipment)
	}
}

// startAndFollow adds to an assignment what only the node knows, and runs it.
func (a *agent) startAndFollow(ctx context.Context, attempt *attempt, assignment protocol.Assignment, user account.Account, equipment inventory.Equipment) {
	assignment.Variables, assignment.Defaults = copyOf(assignment.Variables), copyOf(assignment.Defaults)
	a.addAccess(&assignment)
	attempt.signals.addDeadline(&assignment)
	var peers []schema.DeviceID
	if gang := assignment.Gang; gang != nil {
		peers = gang.GPUs
		if err := a.addHosts(attempt, &assignment); err != nil {
			a.endUnstarted(ctx, attempt, supervisor.Misplaced(a.cannotStartTasks(err)))
			return
		}
		if len(gang.Hosts) == 1 {
			releasePort := addMasterPort(&assignment)
			defer releasePort()
		}
	}
	cuda := a.inventory.ViewCUDA(assignment.Allocation.GPUs, peers)
	// NCCL goes from GPU to GPU between the tasks on a node, and fails if it cannot open the other's.
	equipment.Own = append(equipment.Own, cuda.PeerFiles...)
	if cuda.HasNoGPU {
		delete(assignment.Variables, "CUDA_VISIBLE_DEVICES") // ROCm reads it too, and an empty one hides AMD's GPUs.
	}
	if err := cmp.Or(a.addBin(attempt, &assignment, user), a.fittingsOf(equipment).save(attempt.dir)); err != nil {
		a.endUnstarted(ctx, attempt, supervisor.Misplaced(a.cannotStartTasks(err)))
		return
	}
	spec, err := a.containerFor(ctx, attempt, &assignment)
	if err != nil {
		a.endUnstarted(ctx, attempt, supervisor.Misplaced(fmt.Errorf("node %s cannot give a container its devices: %w", a.Name, err)))
		return
	}
	handle, err := supervisor.Start(attempt.dir, supervisor.Plan{
		Assignment: assignment, Account: user, WorkDir: a.WorkDir, StartTimeout: startTimeout,
		DeviceEnv: equipment.Env, GPUNumbers: cuda.Numbers, Host: a.cgroups, Group: a.cgroups.Group(attempt.id),
		Limits: limitsOf(assignment, equipment), Lease: attempt.lease.current(), PlacedAt: attempt.signals.placedAt,
		Container: spec, Pulled: attempt.pulling.took,
	})
	if err != nil {
		a.endUnstarted(ctx, attempt, supervisor.Misplaced(a.cannotStartTasks(err)))
		return
	}
	a.follow(ctx, attempt, handle)
}

// copyOf never returns nil.
func copyOf(variables schema.Environment) schema.Environment {
	copied := schema.Environment{}
	maps.Copy(copied, variables)
	return copied
}

func (a *agent) cannotStartTasks(cause error) error {
	return fmt.Errorf("the agent of %s cannot start tasks, so tell its operator: %w", a.Name, cause)
}
