// Package chaos holds the fault test: etcd members, servers and agents as real processes on a
// private network, whose processes, links, disks and power fail while jobs and applies flow.
package chaos
