//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/image"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// quietPull is how long a pull may take without being news. An image that is cached so costs no report.
const quietPull = 250 * time.Millisecond

// pulling is an attempt's wait for its image, and for those of its gang. It comes before the attempt
// is claimed, so an agent that is killed meanwhile simply starts it again.
type pulling struct {
	// image and took belong to the attempt's goroutine.
	image image.Image
	took  time.Duration
	// ordered is raised by each follow.
	ordered signal

	mutex sync.Mutex
	// pinned and awaitsGang are from the last orders, and found and progress are for the next report.
	pinned, found schema.Digest
	awaitsGang    bool
	progress      *schema.Pull
}

// follow takes in the newest orders. Those for an attempt that has started or is to stop say nothing about images.
func (p *pulling) follow(assignment protocol.Assignment) {
	if assignment.Started || assignment.Stop {
		return
	}
	p.locked(func() { p.pinned, p.awaitsGang = assignment.Digest, assignment.AwaitsGang })
	p.ordered.raise()
}

func (p *pulling) locked(do func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	do()
}

// describe adds the pull to a report. The progress stays until the start, so that a gang keeps counting the task as ready.
func (p *pulling) describe(report *protocol.AttemptReport) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	report.Digest = p.found
	if report.StartedAt.IsZero() && report.Exit == nil {
		report.Pull = p.progress
	}
}

// await returns once the orders meet a condition, which is tested under the mutex.
func (p *pulling) await(ctx context.Context, holds func() bool) error {
	for {
		var isMet bool
		p.locked(func() { isMet = holds() })
		if isMet {
			return nil
		}
		select {
		case <-p.ordered:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitImages returns nil once an attempt may start, or else its exit. Its time limit begins anew then.
func (a *agent) awaitImages(ctx context.Context, attempt *attempt, assignment protocol.Assignment, user account.Account) *schema.Exit {
	if assignment.Image == "" && !assignment.AwaitsGang {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go attempt.onStop(ctx, cancel)
	p := &attempt.pulling
	var err error
	if assignment.Image != "" {
		err = a.pullFor(ctx, attempt, assignment, user)
	}
	if err == nil && assignment.Gang != nil && len(assignment.Gang.Hosts) > 1 {
		p.locked(func() { p.progress = &schema.Pull{IsDone: true} })
		a.news.raise()
		err = p.await(ctx, func() bool { return !p.awaitsGang })
	}
	now := role.Now()
	p.took, attempt.signals.placedAt = time.Duration(now-attempt.signals.placedAt), now
	switch {
	case err == nil:
		return nil
	case attempt.isStopping():
		return supervisor.StoppedEarly()
	case errors.Is(err, image.ErrNoRoom), errors.Is(err, errNoImages):
		return supervisor.Misplaced(fmt.Errorf("cannot pull its image on %s: %w", a.Name, err))
	default:
		return supervisor.FailedStart(fmt.Errorf("cannot pull its image: %w", err))
	}
}

var errNoImages = errors.New("the node cannot run images")

func (c containers) newPull(ref schema.ImageRef, user account.Account) (*image.Pull, error) {
	if c.cache == nil {
		return nil, fmt.Errorf("%w: %s", errNoImages, c.whyNot)
	}
	return c.cache.NewPull(ref, user.User())
}

func (a *agent) pullFor(ctx context.Context, attempt *attempt, assignment protocol.Assignment, user account.Account) error {
	p := &attempt.pulling
	pull, err := a.containers.newPull(assignment.Image, user)
	if err != nil {
		return err
	}
	defer watchPull(pull, func(progress schema.Pull) {
		p.locked(func() { p.progress = &progress })
		a.news.raise()
	})()
	digest := assignment.Digest
	if digest == "" {
		if digest, err = pull.Resolve(ctx); err != nil {
			return err
		}
		p.locked(func() { p.found = digest })
	}
	if assignment.AwaitsDigest {
		a.news.raise()
		if err := p.await(ctx, func() bool { return p.pinned != "" }); err != nil {
			return err
		}
		p.locked(func() { digest = p.pinned })
	}
	if p.image, err = pull.Fetch(ctx, digest, attempt.id); err != nil {
		return err
	}
	if len(assignment.Command) == 0 && len(p.image.Command) == 0 {
		return errors.New("it has no command of its own, so give the job one")
	}
	// A gang's tasks are placed at one instant, and an array's have no gang.
	sharers := attempt.id.String()
	if assignment.Gang != nil {
		sharers = attempt.id.Job.String()
	}
	return a.containers.cache.ShareMemory(attempt.id, fmt.Sprint(a.directory.Identity.Agent, sharers, assignment.PlacedAt.UnixNano()))
}

// watchPull tells of a pull's progress until stop is called. The leader stores each report, so they
// grow rarer as it goes on.
func watchPull(pull *image.Pull, tell func(schema.Pull)) (stop func()) {
	stopping, began := make(chan struct{}), time.Now()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for pause := quietPull; ; pause = min(max(time.Since(began)/8, time.Second), 30*time.Second) {
			select {
			case <-time.After(pause):
				tell(pull.Progress())
			case <-stopping:
				return
			}
		}
	})
	return func() {
		close(stopping)
		watcher.Wait()
	}
}
