package scheduler_test

import (
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// reportHealth has a random task's prolog or epilog fail.
func (w *world) reportHealth(d dice.Dice) {
	running := w.holding(func(*schema.Job, *schema.Task) bool { return true })
	if len(running) == 0 {
		return
	}
	id := dice.Pick(d, running...)
	if d.Chance(70) {
		w.Ended(w.now, id, schema.Exit{Kind: schema.ExitMisplaced, PrologFailed: true, At: w.now})
	} else {
		w.Ended(w.now, id, schema.Exit{Kind: schema.ExitOwn, Code: d.IntN(2), EpilogFailed: true, At: w.now})
	}
}
