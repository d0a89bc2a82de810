package inventory

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

var attempt = schema.AttemptID{Job: 1, Number: 1}

func holding(ids ...schema.DeviceID) (allocation schema.Allocation) {
	for _, id := range ids {
		allocation.GPUs = append(allocation.GPUs, schema.GPUSlot{ID: id})
	}
	return allocation
}

type preparer struct {
	*fake
	prepare  func(context.Context) (providers.Preparation, error)
	released chan providers.Task
}

func newPreparer(discover discovery, prepare func(context.Context) (providers.Preparation, error)) preparer {
	return preparer{newFake("gpus", discover), prepare, make(chan providers.Task, 1)}
}

func (p preparer) Prepare(ctx context.Context, _ providers.Task) (providers.Preparation, error) {
	return p.prepare(ctx)
}

func (p preparer) Release(_ context.Context, task providers.Task) error {
	p.released <- task
	return nil
}

func gives(preparation providers.Preparation) func(context.Context) (providers.Preparation, error) {
	return func(context.Context) (providers.Preparation, error) { return preparation, nil }
}

func slowly(discover discovery) discovery {
	var isWarm bool
	return func() (providers.Facts, error) {
		if !isWarm {
			isWarm = true
			time.Sleep(30 * time.Second)
		}
		return discover()
	}
}

func TestATaskIsDeniedEveryFileButItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := gpu(0, providers.Reading{}), gpu(1, providers.Reading{})
		a.MoreFiles, b.MoreFiles = []string{"/dev/shared"}, []string{"/dev/shared", "/dev/b2"}
		fpga := providers.Device{Device: schema.Device{Type: "x.com/fpga", ID: "a", Path: "/dev/fpga"}}
		inventory, _ := start(t, newFake("late", slowly(finds(fpga))), newPreparer(finds(a, b), gives(providers.Preparation{
			Env: schema.Environment{"VISIBLE": "a", "CLUSTERCTL_JOB": "x", "LD_PRELOAD": "x"}, Files: []string{"/dev/control"}, Notes: []string{"no mounts"},
		})))
		for _, test := range []struct {
			allocation schema.Allocation
			want       Equipment
		}{
			{holding(), Equipment{Denied: []string{"/dev/a", "/dev/b", "/dev/b2", "/dev/fpga", "/dev/shared"}}},
			{holding("a"), Equipment{Env: schema.Environment{"VISIBLE": "a"}, Own: []string{"/dev/a", "/dev/control", "/dev/shared"}, Denied: []string{"/dev/b", "/dev/b2", "/dev/fpga"}}},
		} {
			if got, err := inventory.Prepare(t.Context(), attempt, test.allocation); err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v, want %+v", got, err, test.want)
			}
		}
		if got := strings.Join(nodeOf(inventory).Providers[0].Notes, "; "); got != "no mounts; a provider may not set CLUSTERCTL_JOB, LD_PRELOAD, which tasks do not get" {
			t.Errorf("the notes are %q", got)
		}
	})
}

func TestWhyDevicesCannotBePrepared(t *testing.T) {
	sick := gpu(1, providers.Reading{})
	sick.Healthy, sick.Reason = false, "too hot"
	for message, test := range map[string]struct {
		id      schema.DeviceID
		prepare func(context.Context) (providers.Preparation, error)
	}{
		"no longer has the gpu device z": {"z", nil},
		"not healthy: too hot":           {"b", nil},
		"it crashed":                     {"a", nil},
		"no environment can hold":        {"a", gives(providers.Preparation{Env: schema.Environment{"LD_PRELOAD=x:": ""}})},
		"absolute path":                  {"a", gives(providers.Preparation{Files: []string{"x"}})},
		"gpus cannot prepare its devices: busy": {"a", func(context.Context) (providers.Preparation, error) {
			return providers.Preparation{}, errors.New("busy")
		}},
		"no answer within 30s": {"a", func(ctx context.Context) (providers.Preparation, error) {
			<-ctx.Done()
			return providers.Preparation{}, ctx.Err()
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			inventory, _ := start(t, newPreparer(finds(gpu(0, providers.Reading{}), sick), test.prepare))
			if _, err := inventory.Prepare(t.Context(), attempt, holding(test.id)); err == nil || !strings.Contains(err.Error(), message) {
				t.Errorf("got %v, want %q", err, message)
			}
		})
	}
}

func TestAnAdoptedAttemptIsReleasedOnceItsProviderHasAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gpus := newPreparer(slowly(finds(gpu(0, providers.Reading{}))), nil)
		inventory, _ := start(t, gpus)
		inventory.Hold(attempt, holding("a", "gone"))
		inventory.Release(t.Context(), attempt, holding("a", "gone"))
		if task := <-gpus.released; task.ID != attempt || task.Devices[0].Path != "/dev/a" || task.Devices[1].ID != "gone" {
			t.Errorf("%+v was released", task)
		}
	})
}

// reluctant fails to release so many times.
type reluctant struct {
	providers.Provider
	providers.Preparer
	failures, calls int
}

func (r *reluctant) Release(context.Context, providers.Task) error {
	if r.calls++; r.calls <= r.failures {
		return errors.New("busy")
	}
	return nil
}

func TestAFailedReleaseIsTriedAgainAFewTimes(t *testing.T) {
	for failures, want := range map[int]int{0: 1, 1: 2, 100: 3} {
		synctest.Test(t, func(t *testing.T) {
			gpus := &reluctant{Provider: newFake("gpus", using(0)), failures: failures}
			inventory, _ := start(t, gpus)
			if inventory.Release(t.Context(), attempt, holding("a")); gpus.calls != want {
				t.Errorf("after %d failures it was called %d times, not %d", failures, gpus.calls, want)
			}
		})
	}
}

func using(mebibytes schema.Quantity) discovery {
	return finds(gpu(0, providers.Reading{MemoryUsed: new(mebibytes << 20)}))
}

func ownerlessMiB(inventory *Inventory) schema.Quantity {
	return nodeOf(inventory).OwnerlessMemory["a"] >> 20
}

func TestMemoryIsOwnerlessOnlyByAReadingAfterItsLastHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gpus, sharer := newFake("gpus", using(0)), schema.AttemptID{Job: 2}
		inventory, _ := start(t, gpus)
		inventory.Hold(attempt, holding("a"))
		inventory.Hold(sharer, holding("a"))
		gpus.answer(using(5120))
		if inventory.Release(t.Context(), sharer, holding("a")); ownerlessMiB(inventory) != 0 {
			t.Error("the memory of a GPU that a task still shares is ownerless")
		}
		underWay := make(chan struct{})
		gpus.answer(func() (providers.Facts, error) {
			<-underWay
			return using(5120)()
		})
		inventory.Release(t.Context(), attempt, holding("a"))
		gpus.discover.Store(using(2048))
		if close(underWay); ownerlessMiB(inventory) != 0 {
			t.Error("a reading that began before the task's end counts")
		}
		if time.Sleep(interval); ownerlessMiB(inventory) != 2048 {
			t.Errorf("%d MiB are ownerless", ownerlessMiB(inventory))
		}
		inventory.Hold(attempt, holding("a"))
		gpus.discover.Store(using(4096))
		if inventory.Release(t.Context(), attempt, holding("a")); ownerlessMiB(inventory) != 4096 {
			t.Errorf("at a task's end, %d MiB are ownerless", ownerlessMiB(inventory))
		}
	})
}

func TestOwnerlessMemoryKeepsThresholdsAndIgnoresJitter(t *testing.T) {
	for _, threshold := range []schema.Quantity{20, 1024} {
		synctest.Test(t, func(t *testing.T) {
			gpus := newFake("gpus", using(threshold))
			inventory, changes := start(t, gpus)
			expect := func(when string, isOver bool) {
				if got := ownerlessMiB(inventory); got > threshold != isOver {
					t.Errorf("%s, %d MiB are reported, and the threshold is %d", when, got, threshold)
				}
			}
			expect("at the threshold", false)
			for round := range schema.Quantity(100) {
				gpus.answer(using(threshold + 1 - round%4))
				expect("during jitter around it", true)
			}
			if changes.Load() != 2 {
				t.Errorf("the node has changed %d times", changes.Load())
			}
			time.Sleep(fallDelay)
			expect("a minute below it", false)
			gpus.answer(using(threshold + 1))
			expect("just over it", true)
			gpus.answer(using(0))
			expect("once it is freed", false)
		})
	}
}
