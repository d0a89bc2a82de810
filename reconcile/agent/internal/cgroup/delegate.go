//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/cgroups"
)

// agentLeaf is where the agent and its supervisors live under v2, beside the tasks' groups,
// since a group with controllers for its children can hold no process.
const agentLeaf = "clusterctl-agent"

// aboveAgentLeaf returns the group that was given to an agent that now is in own.
func aboveAgentLeaf(own string) string {
	if filepath.Base(own) == agentLeaf {
		return filepath.Dir(own)
	}
	return own
}

// enable gives a v2 controller to the children of dir.
func enable(dir, controller string) error {
	switch {
	case lists(dir, "cgroup.subtree_control", controller):
		return nil
	case !lists(dir, "cgroup.controllers", controller):
		return errors.New("the agent's cgroup lacks this controller (under systemd, set Delegate=yes)")
	}
	if err := vacate(dir); err != nil {
		return err
	}
	return cgroups.WriteFile(dir, "cgroup.subtree_control", "+"+controller)
}

func lists(dir, file, word string) bool {
	content, _ := cgroups.ReadFile(dir, file)
	return slices.Contains(strings.Fields(content), word)
}

// vacate empties a v2 group by moving this process to the agent's leaf. If another process is there, it moves none.
func vacate(dir string) error {
	if !cgroups.PathExists(filepath.Join(dir, "cgroup.type")) {
		return nil // The machine's root group may hold processes.
	}
	pids, err := cgroups.GetPids(dir)
	if err != nil || len(pids) == 0 {
		return err
	}
	if slices.ContainsFunc(pids, func(pid int) bool { return pid != os.Getpid() }) {
		return fmt.Errorf("other processes share the agent's cgroup %s (start the agent in one of its own)", dir)
	}
	leaf := filepath.Join(dir, agentLeaf)
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return cgroups.WriteCgroupProc(leaf, os.Getpid())
}
