//go:build linux && cgo

package reader

import (
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	eventWait = time.Second
	// unknownXid is NVML's own number for an Xid that it cannot name.
	unknownXid = 999
)

// listener waits for the events of one GPU. Each GPU has its own event set, since a wait on a
// shared one may fail for as long as any of them is lost.
type listener struct {
	// failure is the nvml.Return of the last wait, if that failed.
	failure atomic.Int32
}

// listen makes sure that a GPU's events are sent on, or notes why they are not.
func (r *reader) listen(p *probe) {
	var code nvml.Return
	if known := r.listeners[p.UUID]; known != nil {
		code = nvml.Return(known.failure.Load())
	} else {
		var set nvml.EventSet
		if set, code = subscribe(p.handle); code == nvml.SUCCESS {
			r.listeners[p.UUID] = &listener{}
			go r.relay(p.UUID, set, r.listeners[p.UUID])
		}
	}
	if code != nvml.SUCCESS {
		p.note("its Xid events are not seen: %v", code)
	}
}

func subscribe(device nvml.Device) (nvml.EventSet, nvml.Return) {
	if !has("nvmlDeviceGetSupportedEventTypes", "nvmlEventSetCreate", "nvmlDeviceRegisterEvents", "nvmlEventSetFree") {
		return nil, nvml.ERROR_FUNCTION_NOT_FOUND
	}
	supported, code := device.GetSupportedEventTypes()
	if code != nvml.SUCCESS {
		return nil, code
	}
	if supported&nvml.EventTypeXidCriticalError == 0 {
		return nil, nvml.ERROR_NOT_SUPPORTED
	}
	set, code := nvml.EventSetCreate()
	if code != nvml.SUCCESS {
		return nil, code
	}
	// To ask for one type that the GPU lacks would register none.
	code = device.RegisterEvents(supported&(nvml.EventTypeXidCriticalError|nvml.EventTypeDoubleBitEccError), set)
	if code != nvml.SUCCESS {
		_ = set.Free()
		return nil, code
	}
	return set, nvml.SUCCESS
}

func (r *reader) relay(gpu schema.DeviceID, set nvml.EventSet, state *listener) {
	knowsInstances := has("nvmlEventSetWait_v2")
	for {
		data, code := r.wait(set)
		event := &Event{GPU: gpu, GPUInstance: WholeGPU}
		if code != nvml.SUCCESS && code != nvml.ERROR_TIMEOUT {
			if state.failure.Swap(int32(code)) != int32(code) {
				r.send(Message{Event: event})
			}
			time.Sleep(eventWait)
			continue
		}
		state.failure.Store(int32(nvml.SUCCESS))
		if code == nvml.ERROR_TIMEOUT {
			continue
		}
		if data.EventType&nvml.EventTypeXidCriticalError != 0 {
			event.Xid = int(min(data.EventData, unknownXid))
			if knowsInstances && data.GpuInstanceId != math.MaxUint32 {
				event.GPUInstance = int(data.GpuInstanceId)
			}
		}
		r.send(Message{Event: event})
	}
}

// wait ends the process if the call hangs, which no survey would show.
func (r *reader) wait(set nvml.EventSet) (nvml.EventData, nvml.Return) {
	watchdog := time.AfterFunc(eventWait+r.patience, func() {
		fmt.Fprintln(os.Stderr, "the wait for events hangs")
		os.Exit(1)
	})
	defer watchdog.Stop()
	return set.Wait(uint32(eventWait.Milliseconds()))
}
