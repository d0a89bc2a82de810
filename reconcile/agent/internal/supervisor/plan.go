//go:build linux

// Package supervisor runs one attempt, in a way that outlives the agent.
//
// The agent executes its own program again as the supervisor, which stays until every process
// of the attempt is gone. The supervisor executes it once more as the launcher, which takes on
// the task's cgroup, user, folder and environment and then becomes the command.
// Package role is those two, and this one is the agent's side.
//
// Agent and supervisor share only the attempt's directory: the record, the output, named pipes,
// and a socket for clients' sessions. The supervisor holds the pipes open from its first instant to
// its last, so any later agent can reach it, and sees its end as the end of a pipe.
package supervisor

import (
	"cmp"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/cgroup"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// Plan is all that it takes to run an attempt. It holds secrets, so it travels by pipe and is never stored.
type Plan struct {
	Assignment protocol.Assignment
	Account    account.Account
	// WorkDir is where the task gets a folder of its own, if it names no workdir.
	WorkDir string
	// DeviceEnv is what the task's devices need. It wins over every other variable.
	DeviceEnv schema.Environment
	// GPUNumbers is the task's CUDA_VISIBLE_DEVICES as integers, or empty where those are not sure.
	GPUNumbers string
	// Host, if set, takes the supervisor in.
	Host *cgroup.Host
	// Group is made with Limits before the start, and removed before the end is recorded.
	Group  cgroup.Group
	Limits cgroup.Limits
	// StartTimeout bounds the way from the launcher's start to the command's.
	StartTimeout time.Duration
	Lease        role.Lease
	// PlacedAt is when its time limit began.
	PlacedAt role.Uptime
	// Container is nil for a task with no image. Pulled is how long it has waited for images.
	Container *container.Spec
	Pulled    time.Duration
}

func (p Plan) order() role.Order {
	inherited := cmp.Or(p.Assignment.Inherited, &schema.Inheritance{})
	return role.Order{
		Attempt: p.Assignment.ID.String(), Command: p.Assignment.Command,
		Program: schema.ProgramName(p.Assignment.Command), Script: p.script(), Umask: (*uint16)(inherited.Umask),
		User:    p.Account.User(),
		Workdir: p.Assignment.Workdir, Folders: p.WorkDir, Input: role.Input(p.Assignment.Input), Output: p.Assignment.Output, Error: p.Assignment.Error,
		Env: role.Layers{
			Inherited: inherited.Env, Defaults: p.Assignment.Defaults, File: p.Assignment.EnvFile, Job: p.Assignment.Env,
			Cluster: p.Assignment.Variables, Devices: p.DeviceEnv, GPUNumbers: p.GPUNumbers,
		},
		Group: p.Group, MemoryLimit: schema.Memory.Format(p.Limits.Memory), MemoryBound: string(p.Assignment.MemoryBound),
		MemoryBytes: int64(p.Assignment.MemoryLimit),
		Grace:       time.Duration(p.Assignment.Grace), StartTimeout: p.StartTimeout, Lease: p.Lease,
		Signals: SignalsOf(p.Assignment.Signalling), PlacedAt: p.PlacedAt, Container: p.Container, Pulled: p.Pulled,
	}
}

func (p Plan) script() *role.Script {
	call, ok := p.Assignment.Script.Call(p.Assignment.Command)
	if !ok {
		return nil
	}
	return &role.Script{Shell: call.Shell, Options: call.Options, Word: call.Word, Text: p.Assignment.Script}
}
