package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/certs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/simulated"
)

// campaignPause separates a term that has failed from the next campaign.
const campaignPause = 500 * time.Millisecond

// join opens the store, and returns once the server leads or has found that another does.
func (s *Server) join(ctx context.Context, fleet simulated.Fleet) (err error) {
	s.store, err = store.Open(ctx, s.options.Etcd.storeOptions(s.options.EtcdDir))
	if err != nil {
		return err
	}
	authority, err := s.store.Authority(ctx, certs.NewAuthority)
	if err != nil {
		return fmt.Errorf("cannot get the cluster's CA from etcd: %w", err)
	}
	if err := s.adoptAuthority(authority); err != nil {
		return err
	}
	if len(s.options.Etcd.Endpoints) > 0 {
		s.workers.Go(s.followAuthority)
	}
	s.workers.Go(func() {
		select {
		case <-s.store.Stopped():
			s.fail(s.store.WhyStopped())
		case <-s.ctx.Done():
		}
	})
	ready := make(chan struct{})
	s.workers.Go(func() { s.fail(s.lead(fleet, ready)) })
	select {
	case <-ready:
		return nil
	case err := <-s.failed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// lead serves one term after another, until the server closes or no new term could help.
// Before it closes ready, it bears only with an external etcd that is away for now.
func (s *Server) lead(fleet simulated.Fleet, ready chan<- struct{}) error {
	started := false
	announce := sync.OnceFunc(func() {
		started = true
		close(ready)
	})
	for {
		err := s.outlastFullStore(announce, func() error { return s.serveTerm(fleet, announce) })
		isPassing := len(s.options.Etcd.Endpoints) > 0 && store.IsPassing(err)
		if !started && !isPassing || s.ctx.Err() != nil ||
			errors.Is(err, store.ErrNewerFormat) || errors.Is(err, store.ErrDamaged) || errors.Is(err, nodes.ErrNameTaken) {
			return err
		}
		if last := s.setback.Swap(&err); last == nil || (*last).Error() != err.Error() {
			s.options.Logger.Warn("not leading; tasks run on, and the server keeps trying", "error", err)
		}
		// A standby that is too busy to hear from etcd must not send all its callers to the next one.
		if !isPassing || s.reign.Load().other == nil {
			s.beginReign(nil)
		}
		select {
		case <-time.After(campaignPause):
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
}

func (s *Server) serveTerm(fleet simulated.Fleet, announce func()) error {
	waited := false
	term, err := s.store.CampaignAs(s.ctx, store.Candidate{URL: s.AdvertisedURL(), Follow: s.follow, Waiting: func() {
		if !waited {
			s.options.Logger.Info("another server leads; forwarding to it, and waiting to take over")
		}
		waited = true
		s.setback.Store(nil)
		announce()
	}})
	if err != nil {
		return err
	}
	defer term.Resign()
	s.isElected.Store(true)
	defer s.isElected.Store(false)
	current, err := leader.New(term, leader.Options{Scheduling: s.options.Listen != "", Fleet: fleet, Logger: s.options.Logger, AdoptAuthority: s.adoptAuthorityOrFail})
	if err != nil {
		return err
	}
	if s.setback.Swap(nil) != nil || waited {
		s.options.Logger.Info("took over as the leader")
	}
	s.leader.Store(current)
	defer s.leader.Store(nil)
	s.beginReign(nil)
	announce()
	return current.Run(s.ctx)
}

func (s *Server) follow(other *store.Leader) {
	if other != nil {
		s.setback.Store(nil)
	}
	if other != nil && other.URL == "" {
		other = nil
	}
	if last := s.reign.Load().other; last == nil || other == nil || *last != *other {
		s.beginReign(other)
	}
}

// whyNotLeading gives no details of etcd, since the health check shows it to anyone.
func (s *Server) whyNotLeading() error {
	switch setback := s.setback.Load(); {
	case setback == nil:
		return api.Errorf(api.Unavailable, "no server leads for now, and one is about to take over; tasks run on")
	case errors.Is(*setback, store.ErrReplaced):
		return api.Errorf(api.Unavailable, "%v", store.ErrReplaced)
	default:
		return api.Errorf(api.Unavailable, "this server cannot use etcd for now, and its log says why; tasks run on")
	}
}
