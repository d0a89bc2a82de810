//go:build linux && cgo

package nvidia

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/nvidia/internal/reader"
	"github.com/clusterctl/clusterctl/schema"
)

// maxPendingXids bounds the distinct events that wait for a Discover.
const maxPendingXids = 4096

type provider struct {
	// patience is how long NVML may take over a survey. With no persistence daemon, the first
	// one also starts every GPU.
	patience time.Duration
	files    hostFiles

	// Only Discover uses these.
	retry retry
	known []reader.GPU
	// earlier are the GPUs of the agent's last run, until the first survey.
	earlier []reader.GPU
	// absence or failure is the answer until the next try.
	absence string
	failure error

	mutex sync.Mutex
	child *child
	// dying is a reader that was killed and has not ended. No other is started beside it.
	dying *child
	// changed is nil unless Watch runs. Only then does a reader outlast a Discover.
	changed func()
	xids    map[reader.Event]bool
}

func newProvider() providers.Provider {
	return &provider{patience: 45 * time.Second, files: "/", retry: retry{first: time.Second}, xids: make(map[reader.Event]bool)}
}

func (p *provider) Name() string { return "nvidia" }

func (p *provider) Discover(ctx context.Context) (providers.Facts, error) {
	p.mutex.Lock()
	running := p.child != nil
	p.mutex.Unlock()
	if running || p.retry.due(p.files.installation()) {
		survey, err := p.survey(ctx)
		switch {
		case ctx.Err() != nil:
			return providers.Facts{}, fmt.Errorf("waiting for NVML: %w", ctx.Err())
		case err == nil && survey.Absent == "" && survey.Error == "" && len(survey.GPUs)+len(p.known) > 0:
			return p.facts(survey), nil
		}
		p.stopChild()
		p.absence, p.failure = p.judge(survey, err)
		p.retry.postpone(p.failure == nil && survey.NoLibrary)
	}
	if p.failure != nil {
		return providers.Facts{}, p.failure
	}
	return providers.Facts{Notes: []string{p.absence}}, nil
}

// judge says why a try found no GPU.
func (p *provider) judge(survey *reader.Survey, err error) (absence string, failure error) {
	switch {
	case err != nil:
		return "", err
	case survey.Error != "":
		return "", errors.New(survey.Error)
	case len(p.known) > 0:
		return "", fmt.Errorf("the driver has gone away: %s", survey.Absent)
	case survey.Absent != "":
		return survey.Absent, nil
	default:
		return fmt.Sprintf("the NVIDIA driver %s is loaded, and has no GPU", survey.Driver), nil
	}
}

func (p *provider) survey(ctx context.Context) (*reader.Survey, error) {
	current, err := p.ensureChild()
	if err != nil {
		return nil, err
	}
	survey, err := current.survey(ctx)
	p.mutex.Lock()
	watched := p.changed != nil
	p.mutex.Unlock()
	if !watched {
		p.stopChild()
	}
	// One answer does not show that a reader will last.
	if err == nil && len(survey.GPUs) > 0 && (!watched || time.Since(current.startedAt) > longestBackOff) {
		p.retry.reset()
	}
	return survey, err
}

func (p *provider) ensureChild() (current *child, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.dying != nil {
		select {
		case <-p.dying.ended:
			p.dying = nil
		default:
			return nil, fmt.Errorf("process %d, which calls NVML, is stuck in the driver and cannot be killed", p.dying.process.Pid)
		}
	}
	if p.child == nil {
		p.child, err = startChild(p.patience, p.heard, p.died)
	}
	return p.child, err
}

func (p *provider) stopChild() {
	p.mutex.Lock()
	if p.child != nil {
		p.dying, p.child = p.child, nil
	}
	dying := p.dying
	p.mutex.Unlock()
	if dying != nil {
		dying.stop()
	}
}

func (p *provider) heard(event reader.Event) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.xids[event] {
		return
	}
	if event.Xid != 0 && len(p.xids) < maxPendingXids {
		p.xids[event] = true
	}
	if p.changed != nil {
		p.changed()
	}
}

func (p *provider) died(dead *child) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if dead == p.child && p.changed != nil {
		p.changed()
	}
}

func (p *provider) takeXids() []reader.Event {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	defer clear(p.xids)
	return slices.Collect(maps.Keys(p.xids))
}

// Watch keeps the reader alive between calls of Discover, which starts it, so that it hears events.
func (p *provider) Watch(ctx context.Context, changed func()) error {
	p.setChanged(changed)
	changed()
	<-ctx.Done()
	p.setChanged(nil)
	p.stopChild()
	return nil
}

func (p *provider) setChanged(changed func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.changed = changed
}

// Prepare names a task's devices to CDI, and its MIG instances to CUDA. The server names only whole GPUs.
func (p *provider) Prepare(_ context.Context, task providers.Task) (providers.Preparation, error) {
	var preparation providers.Preparation
	var ids []string
	for _, device := range task.Devices {
		ids = append(ids, string(device.ID))
		preparation.CDIDevices = append(preparation.CDIDevices, providers.NVIDIAKind+"="+providers.CDIName(device.ID))
	}
	if slices.ContainsFunc(task.Devices, func(device schema.Device) bool { return device.Type != schema.GPU }) {
		preparation.Env = schema.Environment{"CUDA_VISIBLE_DEVICES": strings.Join(ids, ",")}
	}
	return preparation, nil
}

// Release has nothing to undo.
func (p *provider) Release(context.Context, providers.Task) error { return nil }
