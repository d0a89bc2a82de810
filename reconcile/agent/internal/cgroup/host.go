//go:build linux

// Package cgroup confines tasks with the kernel's control groups.
package cgroup

import "github.com/clusterctl/clusterctl/schema"

// Host is what a machine lets one agent do with cgroups.
type Host struct{ confinement schema.Confinement }

// Probe finds out what is in force for the tasks of the agent whose id is owner.
func Probe(string) *Host {
	return &Host{schema.Confinement{Mechanism: schema.ProcessGroups, Reason: "this agent makes no cgroups"}}
}

// Confinement returns what tasks are held to.
func (h *Host) Confinement() schema.Confinement { return h.confinement }
