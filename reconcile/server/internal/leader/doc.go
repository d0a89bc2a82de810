// Package leader is one term of a leading server: its state, and the one goroutine that owns it.
//
// A request is a method of [Leader], on its caller's goroutine. It checks what it can without the state,
// and then visits the loop with two functions: a write, which may be nil, and a read.
//
// # One round
//
// The loop sleeps until a request comes or an alarm is due. It takes all waiting requests, and then:
//
//  1. Begins (state.begin): it reads the clock once, and expires old jobs.
//  2. Runs each request's write. A submit, say, gives a job its id and hands it to the scheduler.
//     A write that fails has changed nothing. What must be stored goes in the round's batch.
//  3. Settles (state.settle): it loses the silent nodes, runs the scheduler, and passes the
//     decisions on to the job index, the charges, the metrics and the nodes' orders.
//  4. Commits the batch. If that fails, or a write has panicked, the term ends, and the next
//     leader loads what is durable. So nothing is ever undone.
//  5. Publishes (state.publish): new tokens become valid, and waiting agents and clients wake.
//  6. Runs each request's read, which makes its answer. So no one sees what is not durable.
//
// Whatever is slow stays outside the loop: long polls wait for a round.Signal, plans and dry runs
// work on a copy of the state, and long reads take many short visits. A request that needs an
// archived job leaves the loop, reads it from etcd, and comes back.
//
// Packages jobs, nodes, auth and receipts each own a part of the state, and view reads them all.
package leader
