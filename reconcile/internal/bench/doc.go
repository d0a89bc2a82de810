// Package bench holds the benchmarks that `make bench` runs, each with its peer or baseline.
// docs/performance.md has their figures.
package bench
