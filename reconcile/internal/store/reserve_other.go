//go:build !linux

package store

// reserve does nothing: only Linux can set room aside without changing a file's size.
func reserve(string, int64) {}
