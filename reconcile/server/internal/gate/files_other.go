//go:build !unix

package gate

// WithinOpenFiles lowers nothing, since this system sets a process no such limit.
func WithinOpenFiles(connections int) int { return connections }
