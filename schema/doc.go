// Package schema is clusterctl's vocabulary: amounts, port sets, conditions, the
// objects that a configuration declares, and the nodes, jobs and tasks of a cluster.
//
// Maps, slices and pointers inside these values are shared freely between copies.
// Replace them; never change them in place.
package schema
