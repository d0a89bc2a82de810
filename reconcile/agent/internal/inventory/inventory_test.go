package inventory

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/faults"
	"github.com/clusterctl/clusterctl/schema"
)

type discovery func() (providers.Facts, error)

// fake answers as it was last told to.
type fake struct {
	name     string
	discover atomic.Value
}

func (f *fake) Name() string { return f.name }

func (f *fake) Discover(context.Context) (providers.Facts, error) {
	return f.discover.Load().(discovery)()
}

func newFake(name string, discover discovery) *fake {
	f := &fake{name: name}
	f.discover.Store(discover)
	return f
}

func has(resource schema.Resource, quantity schema.Quantity) discovery {
	return func() (providers.Facts, error) {
		return providers.Facts{Resources: schema.Amount{resource: quantity}, Attributes: schema.Attributes{"rack": "found"}}, nil
	}
}

func start(t *testing.T, all ...providers.Provider) (*Inventory, *atomic.Int32) {
	t.Helper()
	return resume(t, new([]byte), all...)
}

// resume starts an inventory that keeps its answers in stored.
func resume(t *testing.T, stored *[]byte, all ...providers.Provider) (*Inventory, *atomic.Int32) {
	t.Helper()
	changes := new(atomic.Int32)
	inventory, err := New(Options{
		Base: schema.Node{Name: "n", Attributes: schema.Attributes{"rack": "given"}}, Providers: all,
		Answers: *stored, SaveAnswers: func(answers []byte) error {
			*stored = answers
			return nil
		},
		SaveFaults: func(faults.Ledger) error { return nil },
		Changed:    func() { changes.Add(1) }, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		inventory.Run(t.Context())
	}()
	t.Cleanup(func() { <-stopped })
	synctest.Wait()
	return inventory, changes
}

func nodeOf(inventory *Inventory) *schema.Node {
	synctest.Wait()
	node, _ := inventory.Node()
	return node
}

// answer returns once the provider has been asked.
func (f *fake) answer(discover discovery) {
	f.discover.Store(discover)
	time.Sleep(interval)
	synctest.Wait()
}

func finds(devices ...providers.Device) discovery {
	return func() (providers.Facts, error) { return providers.Facts{Devices: devices}, nil }
}

func gpu(index int, reading providers.Reading) providers.Device {
	name := string(rune('a' + index))
	return providers.Device{Device: schema.Device{Type: schema.GPU, ID: schema.DeviceID(name), Index: index, Healthy: true, Path: "/dev/" + name}, Reading: reading}
}

func TestTheNodeWaitsForItsSlowestProviderAndThenKeepsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := newFake("slow", func() (providers.Facts, error) {
			time.Sleep(30 * time.Second)
			return has(schema.Memory, 7)()
		})
		inventory, changes := start(t, newFake("quick", has(schema.CPU, 1000)), slow)
		if node := nodeOf(inventory); node != nil {
			t.Fatalf("before discovery has ended, the node is %+v", node)
		}
		slow.discover.Store(has(schema.Memory, 7))
		time.Sleep(time.Hour)
		if node := nodeOf(inventory); node.Resources.String() != "1 cpu, 7B memory" || node.Attributes["rack"] != "given" || changes.Load() != 1 || node.Providers[1].Error != "" {
			t.Errorf("after %d changes the node is %+v", changes.Load(), node)
		}
	})
}

func TestTheLastGoodAnswerStands(t *testing.T) {
	for name, fail := range map[string]func(released <-chan struct{}) (providers.Facts, error){
		"broken":                func(<-chan struct{}) (providers.Facts, error) { return providers.Facts{}, errors.New("broken") },
		"it crashed: broken":    func(<-chan struct{}) (providers.Facts, error) { panic("broken") },
		"its answer is invalid": func(<-chan struct{}) (providers.Facts, error) { return has(schema.Memory, -1)() },
		"no answer within 1m": func(released <-chan struct{}) (providers.Facts, error) {
			<-released
			return providers.Facts{}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				released := make(chan struct{})
				faulty, sound := newFake("faulty", has(schema.Memory, 7)), newFake("sound", has(schema.CPU, 1000))
				inventory, _ := start(t, faulty, sound)
				faulty.discover.Store(discovery(func() (providers.Facts, error) { return fail(released) }))
				sound.discover.Store(has(schema.CPU, 2000))
				time.Sleep(3 * discoverTimeout)
				if got := nodeOf(inventory).Resources.String(); got != "2 cpu, 7B memory" {
					t.Errorf("while one fails, the node has %s", got)
				}
				if got := nodeOf(inventory).Providers; !strings.HasPrefix(got[0].Error, name) || got[1].Error != "" {
					t.Errorf("while one fails, the providers are %+v", got)
				}
				faulty.discover.Store(has(schema.Memory, 9))
				close(released)
				time.Sleep(2 * interval)
				if got := nodeOf(inventory).Resources.String(); got != "2 cpu, 9B memory" || nodeOf(inventory).Providers[0].Error != "" {
					t.Errorf("once it works again, the node has %s", got)
				}
			})
		})
	}
}

func TestTwoProvidersOfOneNameAreRefused(t *testing.T) {
	_, err := New(Options{Base: schema.Node{Name: "n"}, Providers: []providers.Provider{&fake{name: "a"}, &fake{name: "a"}}})
	if err == nil || err.Error() != `two providers are named "a"` {
		t.Errorf("got %v", err)
	}
}

func TestNonsenseIsRefusedWhole(t *testing.T) {
	spoil := func(change func(*providers.Device)) providers.Facts {
		device := gpu(1, providers.Reading{NewXids: []int{79}})
		change(&device)
		return providers.Facts{Devices: []providers.Device{gpu(0, providers.Reading{NewXids: []int{79}}), device}}
	}
	huge := schema.Attributes{}
	for index := range 100 {
		huge[schema.AttributeName(strings.Repeat("a", index+1))] = strings.Repeat("x", 16<<10)
	}
	for message, facts := range map[string]providers.Facts{
		"have the id":       spoil(func(d *providers.Device) { d.ID = "a" }),
		"utilization":       spoil(func(d *providers.Device) { d.Reading.Utilization = new(math.NaN()) }),
		"memory in use":     spoil(func(d *providers.Device) { d.Reading.MemoryUsed = new(schema.Quantity(-1)) }),
		"an Xid":            spoil(func(d *providers.Device) { d.Reading.NewXids = []int{-1} }),
		"absolute path":     spoil(func(d *providers.Device) { d.MoreFiles = []string{"dev/x"} }),
		"lost and healthy":  spoil(func(d *providers.Device) { d.Lost = true }),
		"major and minor":   spoil(func(d *providers.Device) { d.Minor = new(-1) }),
		"bus id":            spoil(func(d *providers.Device) { d.BusID = "\x1b[2J" }),
		"GPU links":         {GPULinks: [][]schema.Link{{0}}},
		"set by clusterctl": {Attributes: schema.Attributes{"pool": "mine"}},
		"bytes as JSON":     {Attributes: huge},
	} {
		synctest.Test(t, func(t *testing.T) {
			liar := newFake("liar", finds(gpu(0, providers.Reading{})))
			inventory, _ := start(t, liar)
			liar.answer(func() (providers.Facts, error) { return facts, nil })
			if node := nodeOf(inventory); len(node.Devices) != 1 || node.Devices[0].Xids != nil || !strings.Contains(node.Providers[0].Error, message) {
				t.Errorf("want %q, and the node has %+v and %+v", message, node.Devices, node.Providers)
			}
		})
	}
}

func TestAProvidersWordsAreCutToFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		words := strings.Repeat("\x00\xffé", 1<<20)
		wordy := newFake("wordy", func() (providers.Facts, error) {
			return providers.Facts{Notes: slices.Repeat([]string{words}, 100)}, nil
		})
		inventory, _ := start(t, wordy)
		wordy.answer(func() (providers.Facts, error) { return providers.Facts{}, errors.New(words) })
		node := nodeOf(inventory)
		if status := node.Providers[0]; node.Validate() != nil || !strings.HasPrefix(status.Error, "?é") || status.Notes[maxNotes-1] != "and 69 more notes" {
			t.Errorf("%v: %.200q", node.Validate(), status)
		}
	})
}

func TestTheSecondProviderOfATypeIsRefusedWhicheverAnswersFirst(t *testing.T) {
	for late := range 2 {
		synctest.Test(t, func(t *testing.T) {
			var both []providers.Provider
			for index, name := range []string{"first", "another"} {
				both = append(both, newFake(name, func() (providers.Facts, error) {
					if index == late {
						time.Sleep(time.Millisecond)
					}
					return providers.Facts{Devices: []providers.Device{gpu(index, providers.Reading{})}, GPULinks: [][]schema.Link{{0}}}, nil
				}))
			}
			inventory, _ := start(t, both...)
			time.Sleep(time.Second)
			node := nodeOf(inventory)
			want := []schema.ProviderStatus{{Name: "another", Error: "first and another both have devices of the type gpu, so those of another are refused"}, {Name: "first"}}
			if len(node.Devices) != 1 || node.Devices[0].ID != "a" || !reflect.DeepEqual(node.Providers, want) {
				t.Errorf("the node is %+v", node)
			}
		})
	}
}

type watcher struct {
	*fake
	// events are changes to tell of, or else the causes of panics.
	events chan error
}

func (w watcher) Watch(ctx context.Context, changed func()) error {
	for {
		select {
		case err := <-w.events:
			if err != nil {
				panic(err)
			}
			changed()
		case <-ctx.Done():
			return nil
		}
	}
}

func TestAWatcherHurriesDiscoveryAndIsRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watcher{newFake("w", has(schema.CPU, 1000)), make(chan error)}
		inventory, _ := start(t, w)
		w.events <- errors.New("oops")
		if got := nodeOf(inventory).Providers[0].Error; got != "it crashed: oops" {
			t.Errorf("the error is %q", got)
		}
		time.Sleep(2*interval + time.Second)
		w.discover.Store(has(schema.CPU, 2000))
		w.events <- nil
		time.Sleep(hintPause)
		if node := nodeOf(inventory); node.Resources[schema.CPU] != 2000 || node.Providers[0].Error != "" {
			t.Errorf("the node is %+v", node)
		}
	})
}

func TestAProviderThatFailsFromTheStartKeepsItsAttributesAndItsDevicesDenied(t *testing.T) {
	var stored []byte
	synctest.Test(t, func(t *testing.T) {
		resume(t, &stored, newFake("p", func() (providers.Facts, error) {
			return providers.Facts{Attributes: schema.Attributes{"row": "3"}, Devices: []providers.Device{gpu(0, providers.Reading{})}}, nil
		}))
	})
	for range 2 {
		synctest.Test(t, func(t *testing.T) {
			inventory, _ := resume(t, &stored, newFake("p", func() (providers.Facts, error) { return providers.Facts{}, errors.New("broken") }))
			equipment, err := inventory.Prepare(t.Context(), attempt, holding())
			if node := nodeOf(inventory); node.Attributes["row"] != "3" || node.Devices[0].Healthy || err != nil || !slices.Equal(equipment.Denied, []string{"/dev/a"}) {
				t.Errorf("the node is %+v, and a task gets %+v, %v", node, equipment, err)
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		if inventory, _ := resume(t, &stored, newFake("p", finds())); nodeOf(inventory).Devices != nil {
			t.Error("a device that is gone is recalled")
		}
	})
}

type recaller struct {
	*fake
	recalled []providers.Device
}

func (r *recaller) Recall(devices []providers.Device) { r.recalled = devices }

func TestAProviderIsToldOfItsDevicesOfTheLastRun(t *testing.T) {
	var stored []byte
	for _, want := range []int{0, 1} {
		synctest.Test(t, func(t *testing.T) {
			r := &recaller{fake: newFake("r", finds(gpu(1, providers.Reading{})))}
			resume(t, &stored, r)
			if len(r.recalled) != want || want > 0 && (r.recalled[0].ID != "b" || r.recalled[0].Index != 1 || r.recalled[0].MoreFiles[0] != "/dev/b") {
				t.Errorf("it was told of %+v", r.recalled)
			}
		})
	}
}

type perishable struct{ *fake }

func (perishable) StaleAfter() time.Duration { return time.Minute }

func TestAPerishableAnswerGoesStaleWhileItsProviderFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mounted := func() (providers.Facts, error) {
			return providers.Facts{Attributes: schema.Attributes{"scratch": "ok"}}, nil
		}
		broken := func() (providers.Facts, error) { return providers.Facts{}, errors.New("broken") }
		script, lasting := newFake("script", mounted), newFake("lasting", has(schema.CPU, 1000))
		inventory, _ := start(t, lasting, perishable{script})
		lasting.discover.Store(discovery(broken))
		script.answer(broken)
		if node := nodeOf(inventory); node.Attributes["scratch"] != "ok" {
			t.Errorf("after one failure, the attributes are %v", node.Attributes)
		}
		time.Sleep(time.Minute)
		node := nodeOf(inventory)
		if node.Attributes["scratch"] != "" || node.Resources[schema.CPU] != 1000 || !strings.Contains(node.Providers[1].Error, "stale") {
			t.Errorf("after a minute, the node is %+v", node)
		}
		script.answer(mounted)
		if node := nodeOf(inventory); node.Attributes["scratch"] != "ok" {
			t.Errorf("once it works again, the attributes are %v", node.Attributes)
		}
	})
}
