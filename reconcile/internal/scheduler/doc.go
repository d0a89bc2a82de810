// Package scheduler decides where and when tasks run, and owns the life of every live job.
//
// It is pure: it has no clock, randomness, goroutine or I/O, and no result depends on the
// order of a map. Its caller tells it of each event, calls Schedule, and carries out what
// TakeChanges returns. Everything beyond the Snapshot is an index or a cache, so a scheduler that
// is built from a snapshot decides as the one that made it.
//
// # Parts
//
// This package is a façade. Each package below it owns its state, and imports only those that
// come after it here:
//
//	report, enforce  the cluster in numbers; running work that a new configuration does not allow
//	explain          puts into words why a job waits
//	preempt          evicts for a job that has a right to the room, and keeps that room as a claim
//	reserve          gives a hold to a job that is being passed, and says who may backfill it
//	lifecycle        what follows the end of a task: restarts, gangs, verdicts
//	makeroom         chooses the running tasks that are in a placement's way
//	place            finds nodes with room now, and owns the caches that make that quick
//	vacancy          counts how many tasks could fit, which rules out most waiting jobs
//	pending          says which waiting job is next
//	policy           each rule once, as a function that returns its cause
//	cluster          nodes, jobs, queues and what they use; trials that roll back
//	calendar, meter  which nodes each maintenance and reservation has; use over time
//
// # One pass
//
// Schedule first fires the timers that are due. Then it makes a pass over each partition (pass.go):
//
//  1. Holds that no longer lead to a start, or have stalled, are moved or given up.
//  2. Jobs whose claim has come free start. Claims that cannot be met are given up.
//  3. Package pending offers the waiting jobs, one at a time: the queue that is furthest below its
//     guarantee, or else has the lowest share, and in it the highest priority, the user who has
//     least, and the oldest job.
//  4. The job starts if its limits allow that and nodes have room. If not, it evicts others and
//     claims their room, if it has the right.
//  5. Before it does either, a job that the pass has passed over and that needs the same room gets
//     a hold. The job whose turn it is must then look again.
//
// A start or a claim changes the shares, so the order is worked out anew after each. Passes repeat
// until one has changed nothing.
package scheduler
