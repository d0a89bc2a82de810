package scheduler_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

// TestRandomSharing is TestRandomClusters with GPU types, fair share, allowances and windows, each alone and mixed.
func TestRandomSharing(t *testing.T) {
	chosen := []int{80} // It has a job with a hold, two of whose variants have one shape.
	for seed := range *seeds * 3 / 4 {
		chosen = append(chosen, seed)
	}
	slices.Sort(chosen)
	for _, seed := range slices.Compact(chosen) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := dice.NewSharing(seed, &w.now)
			w.Reconfigure(w.now, d.Spec(), nil)
			for range 6 {
				w.SetNode(w.now, d.Node())
			}
			for range stepsPerSeed * 2 / 3 {
				w.stepWithSharing(d)
				w.schedule()
				w.expectReasons()
				w.expectReading()
			}
			w.applyByDraft(d)
			w.schedule()
			w.expectEvictionsToStop()
			w.expectCleanEnd()
		})
	}
}

func (w *world) stepWithSharing(d dice.Dice) {
	for range 1 + d.IntN(4) {
		w.step(d)
	}
	switch roll := d.IntN(100); {
	case roll < 20:
		w.upset(d)
	case roll < 40:
		w.changeAJob(d)
	case roll < 50 && len(w.Jobs()) < 40:
		w.submit("", d.RoleJob(w.Spec()), false)
	case roll > 97:
		w.now = w.now.Add(dice.Pick(d, time.Hour, 23*time.Hour))
	}
}

// expectSameMeters holds that the meters are those of a rebuilt scheduler, and those that TakeMeters has told.
func (w *world) expectSameMeters(own, rebuilt []schema.Meter) {
	w.t.Helper()
	for _, meter := range w.TakeMeters() {
		w.meters[meter.MeterKey] = meter
		if meter.Since.IsZero() {
			delete(w.meters, meter.MeterKey)
		}
	}
	told := slices.SortedFunc(maps.Values(w.meters), func(a, b schema.Meter) int { return a.Compare(b.MeterKey) })
	if !reflect.DeepEqual(own, rebuilt) || !reflect.DeepEqual(own, told) {
		w.t.Fatalf("the meters differ from a rebuilt scheduler's:\n%s\nor from those reported:\n%s", cmp.Diff(own, rebuilt), cmp.Diff(own, told))
	}
}
