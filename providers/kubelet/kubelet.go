// Package kubelet hosts Kubernetes device plugins (v1beta1), as a kubelet would.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/claim"
	"github.com/clusterctl/clusterctl/schema"
)

// returnWait is how long Discover waits for plugins to register again. Some try only every 5 seconds.
const returnWait = 8 * time.Second

// New returns the provider of the devices whose plugins register in dir. It is a
// providers.Preparer and a providers.Watcher, and hears of plugins only while Watch runs.
func New(dir string) providers.Provider {
	return &provider{
		dir: dir, returnWait: returnWait,
		resources: map[schema.Resource]*resource{}, refusals: map[string]string{},
		news: make(chan struct{}), changed: func() {},
	}
}

type provider struct {
	dir        string
	returnWait time.Duration

	// mutex guards the fields below, and every resource.
	mutex     sync.Mutex
	resources map[schema.Resource]*resource
	// refusals say, by endpoint, why a plugin was turned away.
	refusals map[string]string
	// hosting is set while the directory is this provider's. Otherwise failure may say why not.
	hosting bool
	failure error
	// awaited is the number of plugins that ran when hosting began.
	awaited int
	// settled is set once Discover has waited for them.
	settled bool
	// memoryError says why the devices could not be loaded or saved.
	memoryError error
	// news is closed and replaced at each change.
	news    chan struct{}
	changed func()
}

func (*provider) Name() string { return "kubelet" }

func (p *provider) Discover(ctx context.Context) (providers.Facts, error) {
	if runtime.GOOS != "linux" {
		return providers.Facts{Notes: []string{"device plugins are hosted only on Linux"}}, nil
	}
	p.awaitPlugins(ctx)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.hosting && len(p.resources) == 0 {
		if p.failure != nil {
			return providers.Facts{}, p.failure
		}
		return providers.Facts{}, errors.New("it does not listen for device plugins yet")
	}
	var facts providers.Facts
	for _, name := range slices.Sorted(maps.Keys(p.resources)) {
		p.resources[name].describe(name, &facts)
	}
	if len(p.resources) == 0 {
		facts.Notes = append(facts.Notes, "no device plugin has registered in "+p.dir)
	}
	facts.Notes = append(facts.Notes, slices.Sorted(maps.Values(p.refusals))...)
	if p.memoryError != nil {
		facts.Notes = append(facts.Notes, fmt.Sprintf("device files are not remembered across restarts: %v", p.memoryError))
	}
	for position, note := range facts.Notes {
		facts.Notes[position] = claim.Text(note)
	}
	return facts, nil
}

// awaitPlugins keeps the first answer after a restart from calling devices unhealthy whose plugin
// is about to return. It leaves a part of the caller's time for the answer.
func (p *provider) awaitPlugins(ctx context.Context) {
	wait := p.returnWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)*9/10)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		p.mutex.Lock()
		heard := len(p.refusals)
		for _, resource := range p.resources {
			if resource.plugin != nil && resource.plugin.listed {
				heard++
			}
		}
		p.settled = p.settled || ctx.Err() != nil || p.hosting && heard >= p.awaited
		done, news := p.settled || p.failure != nil, p.news
		p.mutex.Unlock()
		if done {
			return
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

// update makes a change under the mutex, saves it, and tells of it.
func (p *provider) update(change func()) {
	p.mutex.Lock()
	change()
	p.save()
	close(p.news)
	p.news = make(chan struct{})
	changed := p.changed
	p.mutex.Unlock()
	changed()
}
