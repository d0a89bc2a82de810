// Package chaos holds the fault test: etcd members, servers and agents as real processes on a
// private network, which are killed, paused and cut off while jobs and applies flow.
package chaos
