package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
)

const (
	// roomPause separates two looks for room in a full store.
	roomPause = 500 * time.Millisecond
	// looksPerReclaim makes the costlier tries at making room rarer.
	looksPerReclaim = 20
)

// outlastFullStore calls serve again whenever a full store has ended it, once there is room.
func (s *Server) outlastFullStore(announce func(), serve func() error) error {
	err := serve()
	if errors.Is(err, store.ErrNoSpace) && s.options.Listen == "" && s.store.Reclaim(s.ctx) == nil {
		err = serve() // A command does not stay until room has been made.
	}
	for ; errors.Is(err, store.ErrNoSpace); err = serve() {
		s.options.Logger.Warn("refusing changes until there is room; tasks run on", "error", err)
		if err := s.serveReads(err, announce); err != nil {
			return err
		}
		s.options.Logger.Info("the store has room again")
	}
	return err
}

// serveReads answers from a full store until it has room. No one can write to it, or be elected,
// so every server does so by itself.
func (s *Server) serveReads(cause error, announce func()) error {
	term, stored, err := s.store.Observe(s.ctx)
	if err != nil {
		return err
	}
	defer term.Resign()
	readOnly, err := leader.NewReadOnly(term, stored, cause, leader.Options{
		Scheduling: s.options.Listen != "", Logger: s.options.Logger, Alone: len(s.options.Etcd.Endpoints) == 0, AdoptAuthority: s.adoptAuthorityOrFail,
	})
	if err != nil {
		return err
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.leader.Store(readOnly)
	defer s.leader.Store(nil)
	workers.Go(func() { _ = readOnly.Run(ctx) }) // It ends only with ctx.
	s.beginReign(nil)
	announce()
	return s.awaitRoom(term)
}

// awaitRoom also returns if there was room between two looks, and another server has used it.
func (s *Server) awaitRoom(shown *store.Term) error {
	expireAt := time.Now()
	for look := 0; ; look++ {
		if look%looksPerReclaim == 0 {
			if s.options.Listen != "" && !expireAt.IsZero() && !time.Now().Before(expireAt) {
				expireAt = s.expireWhileFull()
			}
			if err := s.store.Reclaim(s.ctx); err != nil && look == 0 && s.ctx.Err() == nil {
				s.options.Logger.Warn("cannot make room in etcd", "error", err)
			}
		}
		select {
		case <-time.After(roomPause):
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		if err := s.store.CheckRoom(s.ctx); !errors.Is(err, store.ErrNoSpace) {
			return err
		}
		if outdated, err := shown.IsOutdated(s.ctx); outdated || err != nil {
			return err
		}
	}
}

// expireWhileFull returns when to do so again, or zero for never.
func (s *Server) expireWhileFull() time.Time {
	next, err := s.store.ExpireWhileFull(s.ctx)
	if err != nil {
		s.options.Logger.Debug("cannot expire finished jobs", "error", err) // As on a disk with no room at all.
		return time.Now()
	}
	return next
}
