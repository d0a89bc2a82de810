package scheduler_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
)

// TestADraftCatchesUp goes on with each draft, so world.schedule also compares it with a rebuilt scheduler.
func TestADraftCatchesUp(t *testing.T) {
	for seed := range max(*seeds/2, 1) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w, d := newWorld(t), dice.New(seed)
			w.Reconfigure(w.now, d.Spec(), nil)
			for range 6 {
				w.SetNode(w.now, d.Node())
			}
			for range 10 {
				w.applyByDraft(d)
				w.schedule()
				w.expectReasons()
			}
			w.expectCleanEnd()
		})
	}
}

func (w *world) applyByDraft(d dice.Dice) {
	previous, spec := w.Spec(), d.Spec()
	draft := scheduler.NewDraft(w.Snapshot(), w.Mark(), spec)
	for range 1 + d.IntN(12) {
		for range 3 {
			w.step(d)
		}
		w.upset(d)
		w.schedule()
	}
	if w.Spec() != previous {
		return
	}
	changed, before := updates(d, w.Jobs()), w.Snapshot()
	want := scheduler.New(before)
	var cancel []scheduler.Cancellation
	for _, job := range w.Jobs() {
		if _, isUpdated := changed[job.ID]; !isUpdated && d.Chance(10) {
			cancel = append(cancel, scheduler.Cancellation{ID: job.ID, Message: "removed"})
			want.Cancel(w.now, job.ID, "removed")
		}
	}
	want.Reconfigure(w.now, spec, changed)
	got := draft.CatchUp(w.Scheduler, w.now, changed, cancel...)
	w.expectSame("catching up has changed the live scheduler", before.Jobs, w.Snapshot().Jobs)
	if !reflect.DeepEqual(want.Snapshot(), got.Snapshot()) {
		w.t.Fatalf("the draft differs from Reconfigure:\n%s", cmp.Diff(want.Snapshot(), got.Snapshot()))
	}
	if !reflect.DeepEqual(want.Queues(), got.Queues()) {
		w.t.Fatalf("the draft counts otherwise than Reconfigure:\n%s", cmp.Diff(want.Queues(), got.Queues()))
	}
	w.Become(got)
}
