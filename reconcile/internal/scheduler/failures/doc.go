// Package failures remembers on which nodes each user's tasks fail at once.
//
// A task that fails at once frees its room at once, so a broken node would otherwise be given
// most of the waiting work. But the fault may as well be the job's, and the scheduler cannot tell
// from one failure. So a Log keeps a streak for each user and node, and draws two conclusions:
//
//   - After two failures in a row, the node is paused for that user. When the pause is over, it is
//     on probation: it takes one of their tasks at a time. A task that works there ends the
//     streak, and one that fails starts a longer pause.
//   - A node on which the tasks of three users fail, though they work elsewhere, is suspect for all.
//
// Neither holds for a user whose tasks fail on many nodes. Package policy says whom they keep off a node.
//
// Only the streaks are stored, in the nodes' records. All else follows from them and the time.
package failures
