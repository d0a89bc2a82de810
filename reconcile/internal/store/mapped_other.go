//go:build !linux

package store

// releaseMapped does nothing: only on Linux does etcd load its whole file into memory.
func releaseMapped(string) {}
