//go:build linux

package image

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const (
	// maxBrokenTransfers is how often a download may break off after some bytes. Each try starts from the first.
	maxBrokenTransfers = 5
	longestRetryPause  = 10 * time.Second
)

// counter counts the bytes of one try.
type counter = atomic.Int64

// temporary is a failure that may pass.
type temporary struct{ error }

func (t temporary) Unwrap() error { return t.error }

var errStalled = errors.New("no data arrives")

// persist repeats a try after a temporary failure, until the pull has made no progress for its timeout.
func (p *Pull) persist(ctx context.Context, read *counter, try func(context.Context) error) error {
	timeout := p.cache.options.Timeout
	progressAt, broken := time.Now(), 0
	for pause := time.Second / 4; ; pause = min(2*pause, longestRetryPause) {
		read.Store(0)
		// Half of the timeout leaves time for a second connection.
		err := untilStalled(ctx, timeout/2, read, &progressAt, func() { p.setTrouble("") }, try)
		if read.Load() > 0 {
			broken++
		}
		switch _, isTemporary := errors.AsType[temporary](err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case !isTemporary:
			p.setTrouble("")
			return err
		case broken == maxBrokenTransfers:
			return fmt.Errorf("a download broke off %d times: %w", broken, err)
		case time.Since(progressAt) >= timeout:
			return fmt.Errorf("no progress for %s: %w", schema.Duration(timeout), err)
		}
		p.setTrouble(err.Error())
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// persistFor is persist for a small answer. A try that was left behind cannot change it.
func persistFor[Answer any](ctx context.Context, p *Pull, try func(context.Context) (Answer, error)) (none Answer, _ error) {
	var answer atomic.Pointer[Answer]
	err := p.persist(ctx, new(counter), func(ctx context.Context) error {
		got, err := try(ctx)
		if err == nil {
			answer.Store(&got)
		}
		return err
	})
	if err != nil {
		return none, err
	}
	return *answer.Load(), nil
}

func (p *Pull) setTrouble(trouble string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.trouble = trouble
}

// untilStalled runs a try, and cuts it off once read has stood still for the patience. It notes each progress.
// A try that hangs on a file server is left behind.
func untilStalled(ctx context.Context, patience time.Duration, read *counter, progressAt *time.Time, onProgress func(), try func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcome := make(chan error, 1)
	go func() { outcome <- try(ctx) }()
	looks := time.NewTicker(min(patience/4, time.Second))
	defer looks.Stop()
	var seen int64
	for stillSince := time.Now(); time.Since(stillSince) < patience; {
		select {
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-looks.C:
		}
		if now := read.Load(); now != seen {
			seen, stillSince, *progressAt = now, time.Now(), time.Now()
			onProgress()
		}
	}
	return temporary{errStalled}
}
