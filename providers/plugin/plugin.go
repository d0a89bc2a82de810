// Package plugin finds devices through executables that speak the JSON protocol of docs/plugins.md.
package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/providers"
	"github.com/clusterctl/clusterctl/providers/internal/script"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxPlugins = 32
	// describeTimeout is for Watch, whose context has no deadline.
	describeTimeout = 10 * time.Second
	watchPause      = 200 * time.Millisecond
)

// New returns a provider named "plugin/NAME" for each file in dir, except hidden files, backups
// and files that are not executable. Each is a providers.Watcher and a providers.Preparer. New runs
// none of them, so a broken plugin fails only its own provider.
func New(dir string) ([]providers.Provider, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the plugin directory: %w", err)
	}
	var found []providers.Provider
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") {
			continue
		}
		path := filepath.Join(dir, name)
		// A broken link is kept, so that its provider says what is wrong.
		if info, err := os.Stat(path); err == nil && !isExecutable(info) {
			continue
		}
		if err := schema.CheckName(name); err != nil {
			return nil, fmt.Errorf("a plugin in %s: %w", dir, err)
		}
		found = append(found, plugin{path})
	}
	if len(found) > maxPlugins {
		return nil, fmt.Errorf("%s holds %d executables, and the limit is %d", dir, len(found), maxPlugins)
	}
	return found, nil
}

func isExecutable(info fs.FileInfo) bool { return info.Mode().IsRegular() && info.Mode()&0o111 != 0 }

// plugin remembers nothing, so that its file can be replaced while the agent runs.
type plugin struct{ path string }

func (p plugin) Name() string { return "plugin/" + filepath.Base(p.path) }

func (p plugin) Discover(ctx context.Context) (providers.Facts, error) {
	self, err := p.describe(ctx)
	if err != nil {
		return providers.Facts{}, err
	}
	output, err := p.run(ctx, listStep, nil)
	if err != nil {
		return providers.Facts{}, err
	}
	facts, err := readList(output, self.Type)
	return facts, p.blame(listStep, err)
}

func (p plugin) Watch(ctx context.Context, changed func()) error {
	err := p.watch(ctx, changed)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (p plugin) watch(ctx context.Context, changed func()) error {
	describing, cancel := context.WithTimeoutCause(ctx, describeTimeout, fmt.Errorf("no answer within %s", describeTimeout))
	defer cancel()
	self, err := p.describe(describing)
	if err != nil {
		return err
	}
	if !slices.Contains(self.Steps, watchStep) {
		<-ctx.Done()
		return nil
	}
	if err := script.Stream(ctx, p.path, []string{string(watchStep)}, encodeRequest(nil), lineSignal{ctx, changed}); err != nil {
		return err
	}
	return p.blame(watchStep, errors.New("it ended, and must run until it is killed"))
}

// lineSignal calls changed for the lines written to it. It then pauses, so that a plugin that
// prints without end waits on its pipe and keeps no processor busy.
type lineSignal struct {
	ctx     context.Context
	changed func()
}

func (l lineSignal) Write(data []byte) (int, error) {
	if bytes.ContainsRune(data, '\n') {
		l.changed()
	}
	select {
	case <-l.ctx.Done():
	case <-time.After(watchPause):
	}
	return len(data), nil
}

func (p plugin) Prepare(ctx context.Context, task providers.Task) (providers.Preparation, error) {
	self, err := p.describe(ctx)
	if err != nil || !slices.Contains(self.Steps, prepareStep) {
		return providers.Preparation{}, err
	}
	output, err := p.run(ctx, prepareStep, &task)
	if err != nil {
		return providers.Preparation{}, err
	}
	preparation, err := readPreparation(output)
	return preparation, p.blame(prepareStep, err)
}

func (p plugin) Release(ctx context.Context, task providers.Task) error {
	self, err := p.describe(ctx)
	if err == nil && slices.Contains(self.Steps, releaseStep) {
		_, err = p.run(ctx, releaseStep, &task)
	}
	return err
}

func (p plugin) describe(ctx context.Context) (description, error) {
	output, err := p.run(ctx, describeStep, nil)
	if err != nil {
		return description{}, err
	}
	self, err := readDescription(output)
	return self, p.blame(describeStep, err)
}

func (p plugin) run(ctx context.Context, step step, task *providers.Task) ([]byte, error) {
	return script.Run(ctx, p.path, []string{string(step)}, encodeRequest(task))
}

// blame says whose answer an error, if there is one, is about.
func (p plugin) blame(step step, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", p.path, step, err)
}
