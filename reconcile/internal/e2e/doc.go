// Package e2e tests the whole system: the built binary, as real processes, checked from its store.
package e2e
