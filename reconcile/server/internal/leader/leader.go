package leader

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/jobs"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/nodes"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/receipts"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/simulated"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/view"
	"github.com/clusterctl/clusterctl/schema"
)

// maxRequestsPerRound keeps a flood of requests from putting off their answers for ever.
const maxRequestsPerRound = 4096

// Options say how a Leader behaves.
type Options struct {
	// Scheduling is false for a command that has opened the store with no server. Nothing is
	// then placed, lost or expired.
	Scheduling bool
	Fleet      simulated.Fleet
	Logger     *slog.Logger
	// Alone says that the store can have no other server.
	Alone bool
	// AdoptAuthority, if not nil, is called with the cluster's CA at first, and whenever a change of it is durable.
	AdoptAuthority func(store.Authority)
}

// Leader answers requests for as long as its term lasts. It is safe for concurrent use.
// Its methods' errors are *api.Error.
type Leader struct {
	view.Model
	term     *store.Term
	state    *state
	requests chan *request
	// These bound the work that requests do at once outside the loop.
	plans, sandboxes, copies, usageReaders, historyReaders *semaphore.Weighted
	// archivingDue wakes the goroutine that archives finished jobs.
	archivingDue chan struct{}
	// stopped is closed when Run has returned.
	stopped chan struct{}
	// full, if not nil, is the answer to every write: the leader only shows a store that is full.
	full error
	// trimmed is the version that was live when old ones last expired.
	trimmed schema.Version
	scrapes singleflight.Group
	// showsCluster is false if another server may have the cluster in its metrics.
	showsCluster bool
}

// request is one visit to the loop.
type request struct {
	// write, if not nil, changes the state. If it fails, it has changed nothing.
	write func(*state) error
	// read runs once the state is durable. What it hands out must not change with the state.
	read func(*state) error
	// recall has the archived jobs that write and read have asked for.
	recall jobs.Recall
	err    error
	done   chan struct{}
}

// runWrite forgets a write that has succeeded, so that a request which comes back for its read does not repeat it.
func (r *request) runWrite(s *state) {
	if r.write == nil {
		return
	}
	s.jobs.Serve(&r.recall)
	r.err = r.write(s)
	if r.err == nil {
		r.write = nil
	}
}

func (r *request) runRead(s *state) {
	s.jobs.Serve(&r.recall)
	r.err = guard(s.Logger, func() error { return r.read(s) })
}

// New loads the store, and makes the first round of decisions.
func New(term *store.Term, options Options) (*Leader, error) {
	stored, err := term.Load()
	if err != nil {
		return nil, err
	}
	leader := newIdle(term)
	err = guard(options.Logger, func() error {
		if options.Scheduling {
			nodes.AwaitReports(stored.Nodes, options.Fleet)
		}
		leader.state = newState(stored, term.Number(), term.Clock(), options)
		return leader.state.nodes.JoinFleet()
	})
	if err == nil {
		err = leader.round(nil)
	}
	return leader, err
}

func newIdle(term *store.Term) *Leader {
	l := &Leader{
		term: term, requests: make(chan *request), stopped: make(chan struct{}), showsCluster: true,
		plans: semaphore.NewWeighted(maxPlans), sandboxes: semaphore.NewWeighted(maxSandboxes),
		copies: semaphore.NewWeighted(maxCopiedRecords), usageReaders: semaphore.NewWeighted(maxUsageReaders),
		historyReaders: semaphore.NewWeighted(maxHistoryReaders), archivingDue: make(chan struct{}, 1),
	}
	l.Archived = l.searchArchive
	l.Visit = func(ctx context.Context, read func(*view.Reader) error) error {
		_, err := visit(ctx, l, nil, func(s *state) (struct{}, error) { return struct{}{}, read(s.reader) })
		return err
	}
	return l
}

// Run is the loop. It returns why the state can no longer be trusted, or nil once ctx ends.
func (l *Leader) Run(ctx context.Context) error {
	defer close(l.stopped)
	if l.full != nil {
		l.serveReads(ctx)
		return nil
	}
	defer l.startCompacting(ctx)()
	defer l.startArchiving(ctx)()
	if err := l.lead(ctx); err != nil {
		return endOfTerm{err}
	}
	return nil
}

// endOfTerm is an error that a server has met as the leader.
type endOfTerm struct{ error }

func (e endOfTerm) Unwrap() error { return e.error }

func (l *Leader) lead(ctx context.Context) error {
	for {
		if err := l.expireVersions(); err != nil {
			return err
		}
		var alarm <-chan time.Time
		if delay, due := l.state.nextAlarm(); due {
			alarm = time.After(delay)
		}
		var requests []*request
		select {
		case <-ctx.Done():
			return nil
		case <-l.term.Done():
			return l.term.Err()
		case <-alarm:
		case first := <-l.requests:
			requests = append(requests, first)
		}
		if err := l.round(l.takeWaiting(requests)); err != nil {
			return err
		}
	}
}

func (l *Leader) takeWaiting(requests []*request) []*request {
	for len(requests) < maxRequestsPerRound {
		select {
		case next := <-l.requests:
			requests = append(requests, next)
		default:
			return requests
		}
	}
	return requests
}

// round answers every one of the requests.
func (l *Leader) round(requests []*request) error {
	err := guard(l.state.Logger, func() error {
		l.state.begin()
		for _, request := range requests {
			request.runWrite(l.state)
		}
		return cmp.Or(l.commit(), l.term.Err())
	})
	if err == nil {
		l.state.publish()
		l.wakeArchiver()
	}
	for _, request := range requests {
		if err != nil {
			request.err = interrupted(err)
		} else if request.err == nil {
			request.runRead(l.state)
		}
		close(request.done)
	}
	return cmp.Or(err, l.term.Tidy())
}

// commit makes the round's decisions durable.
func (l *Leader) commit() error {
	batch := l.state.settle()
	if !batch.Empty() {
		defer func(began time.Time) { l.state.meter.Committed(time.Since(began)) }(time.Now())
	}
	return l.term.Secure(batch)
}

func interrupted(cause error) error {
	if bug, isBug := errors.AsType[*api.Error](cause); isBug {
		return bug
	}
	if errors.Is(cause, store.ErrNoSpace) {
		return api.Errorf(api.NoSpace, "%.1000v. Tasks run on. This request may or may not have taken effect", cause)
	}
	return api.Errorf(api.Unavailable, "the request may or may not have taken effect: %.1000v", cause)
}

// guard turns a panic into an error.
func guard(logger *slog.Logger, run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			logger.Error("panic in the leader's loop", "value", value, "stack", string(debug.Stack()))
			err = api.Errorf(api.Internal, "a bug in the server: %v", value)
		}
	}()
	return run()
}

// visit runs write and read in the loop, as the fields of request describe. If one of them needs an
// archived job, it reads that and visits again.
func visit[Answer any](ctx context.Context, l *Leader, write func(*state) error, read func(*state) (Answer, error)) (Answer, error) {
	var answer Answer
	visitor := &request{write: write, read: func(s *state) (err error) {
		answer, err = read(s)
		return err
	}}
	for {
		if err := l.send(ctx, visitor); !errors.Is(err, jobs.ErrInArchive) {
			return answer, err
		}
		if err := l.readHistory(ctx, func() error { return visitor.recall.Fetch(ctx, l.term) }); err != nil {
			return answer, err
		}
	}
}

// send hands a request to the loop, and returns its error.
func (l *Leader) send(ctx context.Context, visitor *request) error {
	visitor.err, visitor.done = nil, make(chan struct{})
	select {
	case l.requests <- visitor:
		<-visitor.done
		return visitor.err
	case <-l.stopped:
		return api.Errorf(api.Unavailable, "this server is stopping, or is no longer the leader")
	case <-ctx.Done():
		return api.Errorf(api.Unavailable, "the server is stopping, or is too busy to take the request")
	}
}

// await waits for news, for at most limit. It is false only if the time ran out.
func (l *Leader) await(ctx context.Context, news <-chan struct{}, limit time.Duration) bool {
	select {
	case <-time.After(limit):
		return false
	case <-news:
	case <-l.stopped:
	case <-ctx.Done():
	}
	return true
}

// act is visit for a write, which takes place only if the caller's token is still valid in its turn.
func act[Answer any](ctx context.Context, l *Leader, caller auth.Caller, write func(*state) error, read func(*state) (Answer, error)) (Answer, error) {
	return visit(ctx, l, ifValid(caller, write), read)
}

// actOnce is act for a request with an idempotency key. A repeated request only reads.
func actOnce[Request receipts.Request, Answer any](ctx context.Context, l *Leader, caller auth.Caller, key api.IdempotencyKey, request Request, write func(*state) error, read func(*state) (Answer, error)) (answer Answer, err error) {
	receipt, err := receipts.Blank(caller, key, request)
	if err != nil {
		return answer, err
	}
	return act(ctx, l, caller, func(s *state) error { return s.receipts.Once(receipt, func() error { return write(s) }) }, read)
}

func ifValid(caller auth.Caller, step func(*state) error) func(*state) error {
	return func(s *state) error {
		if err := caller.CheckInLoop(); err != nil {
			return err
		}
		return step(s)
	}
}

// noAnswer is the read of a request that only writes.
func noAnswer(*state) (struct{}, error) { return struct{}{}, nil }
