package inventory

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/schema"
)

const interval, timeout = 5 * time.Second, time.Minute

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
	changes := new(atomic.Int32)
	inventory, err := New(Options{
		Base: schema.Node{Name: "n", Attributes: schema.Attributes{"rack": "given"}}, Providers: all,
		Interval: interval, DiscoverTimeout: timeout, PortsTimeout: time.Second,
		Changed: func() { changes.Add(1) }, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	go inventory.Run(t.Context())
	synctest.Wait()
	return inventory, changes
}

func TestTheNodeWaitsForItsSlowestProviderAndThenKeepsQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := newFake("slow", func() (providers.Facts, error) {
			time.Sleep(30 * time.Second)
			return has(schema.Memory, 7)()
		})
		inventory, changes := start(t, newFake("quick", has(schema.CPU, 1000)), slow)
		if node := inventory.Node(); node != nil {
			t.Fatalf("before discovery has ended, the node is %+v", node)
		}
		slow.discover.Store(has(schema.Memory, 7))
		time.Sleep(time.Hour)
		if node := inventory.Node(); node.Resources.String() != "1 cpu, 7B memory" || node.Attributes["rack"] != "given" || changes.Load() != 1 {
			t.Errorf("after %d changes the node is %+v", changes.Load(), node)
		}
	})
}

func TestTheLastGoodAnswerStands(t *testing.T) {
	for name, fail := range map[string]func(released <-chan struct{}) (providers.Facts, error){
		"error": func(<-chan struct{}) (providers.Facts, error) { return providers.Facts{}, errors.New("broken") },
		"panic": func(<-chan struct{}) (providers.Facts, error) { panic("broken") },
		"lie":   func(<-chan struct{}) (providers.Facts, error) { return has(schema.Memory, -1)() },
		"hang": func(released <-chan struct{}) (providers.Facts, error) {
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
				time.Sleep(3 * timeout)
				if got := inventory.Node().Resources.String(); got != "2 cpu, 7B memory" {
					t.Errorf("while one fails, the node has %s", got)
				}
				faulty.discover.Store(has(schema.Memory, 9))
				close(released)
				time.Sleep(2 * interval)
				if got := inventory.Node().Resources.String(); got != "2 cpu, 9B memory" {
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
