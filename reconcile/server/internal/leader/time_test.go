package leader

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/accounting"
	"github.com/clusterctl/clusterctl/schema"
)

const year = 365 * 24 * time.Hour

// timedCluster has one of each thing that time ends or deletes, on a machine whose clocks the test moves.
type timedCluster struct {
	t       *testing.T
	dir     string
	records *store.Store
	leader  *Leader
	// uptime is the true time since noon, and offset is by how much the wall clock is wrong.
	uptime, offset time.Duration
}

const (
	limited schema.JobID = iota + 1
	impatient
	cancelled
)

var annsToken = api.NewToken()

func newTimedCluster(t *testing.T) *timedCluster {
	c := &timedCluster{t: t, dir: t.TempDir()}
	c.start()
	t.Cleanup(func() { _ = c.records.Close() })
	c.round(func(s *state) error {
		reportNode(s)
		spec := schema.NewJobSpec()
		spec.Command, spec.Queue, spec.Resources = []string{"work"}, schema.ImplicitQueue, schema.Amount{schema.CPU: schema.Whole}
		spec.TimeLimit, spec.MaxWait = schema.Duration(48*time.Hour), new(schema.Duration(24*time.Hour))
		for range 3 {
			s.jobs.Create(schema.Job{Spec: new(spec)})
		}
		s.scheduler.Cancel(s.round.Now, cancelled, "cancelled")
		s.accounts.due = slices.Repeat([]store.Charge{{End: accounting.MillisecondsOf(s.round.Now)}}, 2000) // They fill a page.
		return s.receipts.Once(&store.Receipt{Key: "first"}, func() error {
			return s.tokens.Create(s.live.Spec, ada, api.CreateTokenRequest{Hash: annsToken.Hash(), Lifetime: schema.Duration(24 * time.Hour), TokenGrant: api.TokenGrant{Name: "ann", Role: api.UserRole}})
		})
	})
	return c
}

func reportNode(s *state) {
	s.nodes.SetReported(store.Node{Node: schema.Node{Name: "n1", Simulated: true, Resources: schema.Amount{schema.CPU: schema.Whole, schema.Memory: 1 << 30}}})
}

// start starts a server process on the cluster's directory.
func (c *timedCluster) start() {
	if c.records != nil {
		_ = c.records.Close()
	}
	var err error
	c.records, err = store.Open(c.t.Context(), store.Options{Dir: c.dir, Clock: func() (time.Time, time.Duration) { return noon.Add(c.uptime + c.offset), c.uptime }})
	if err != nil {
		c.t.Fatal(err)
	}
	term, err := c.records.Campaign(c.t.Context(), func() {})
	if err == nil {
		c.leader, err = New(term, Options{Scheduling: true, Logger: slog.New(slog.DiscardHandler)})
	}
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *timedCluster) round(write func(*state) error) {
	visitor := &request{write: write, read: func(*state) error { return nil }, done: make(chan struct{})}
	if err := errors.Join(c.leader.round([]*request{visitor}), visitor.err); err != nil {
		c.t.Fatal(err)
	}
}

// expectGone lets time pass, has the leader do all its expiring, and checks what has ended or is deleted.
func (c *timedCluster) expectGone(passed, offset time.Duration, want string) {
	c.t.Helper()
	c.uptime, c.offset = c.uptime+passed, offset
	c.round(func(s *state) error {
		reportNode(s)
		s.tokens.DropExpired()
		s.live.Spec.Cluster.KeepUsage = schema.Duration(7 * 24 * time.Hour)
		s.accounts.due = make([]store.Charge, 1)
		return s.receipts.Once(&store.Receipt{Key: store.ReceiptKey(c.uptime.String())}, func() error { return nil })
	})
	s := c.leader.state
	var gone []string
	note := func(name string, isGone bool) {
		if isGone {
			gone = append(gone, name)
		}
	}
	note("time_limit", s.jobs.Get(limited) == nil || !s.jobs.Get(limited).Tasks[0].State.HoldsRoom() || s.jobs.Get(limited).Tasks[0].Attempt.Stop != nil)
	note("max_wait", s.jobs.Get(impatient) == nil || s.jobs.Get(impatient).Finished())
	note("finished", s.jobs.Get(cancelled) == nil)
	note("charges", s.accounts.ledger.Since != 0)
	errUnseen := errors.New("the request would be carried out again")
	note("receipt", errors.Is(s.receipts.Once(&store.Receipt{Key: "first"}, func() error { return errUnseen }), errUnseen))
	note("token", len(s.tokens.List(s.live.Spec)) == 0)
	if got := strings.Join(gone, " "); got != want {
		c.t.Errorf("at %v, gone are %q, want %q", c.uptime, got, want)
	}
}

func TestAJumpOfTheClockEndsAndDeletesNothing(t *testing.T) {
	t.Parallel()
	c := newTimedCluster(t)
	ann, err := c.leader.Identify(t.Context(), annsToken)
	if err != nil {
		t.Fatal(err)
	}
	for _, offset := range []time.Duration{year, 0, -year, 0, year} {
		c.expectGone(10*time.Minute, offset, "")
		if ann.Check() != nil {
			t.Errorf("the token has expired at an offset of %v", offset)
		}
	}
	c.expectGone(24*time.Hour, year, "max_wait receipt")
	if ann.Check() == nil {
		t.Error("the token has not expired in its time")
	}
	c.expectGone(24*time.Hour, -year, "time_limit max_wait receipt")
}

func TestAServerThatStartsWithAWrongClockWaitsForItsCorrection(t *testing.T) {
	t.Parallel()
	c := newTimedCluster(t)
	for _, offset := range []time.Duration{year, -year} {
		c.offset = offset
		c.start()
		c.expectGone(time.Minute, offset, "")
		if delay, _ := c.leader.state.nextAlarm(); !c.leader.state.time.awaitsClock || delay != clockPoll {
			t.Errorf("at an offset of %v, it looks again after %v", offset, delay)
		}
		c.start() // Its own writes do not vouch for its clock.
		c.expectGone(time.Minute, offset, "")
		c.expectGone(time.Minute, 0, "")
		if c.leader.state.time.awaitsClock {
			t.Error("it still waits")
		}
	}
}

func TestAClusterThatWasOffForAMonthCatchesUp(t *testing.T) {
	t.Parallel()
	c := newTimedCluster(t)
	c.uptime = 30 * 24 * time.Hour
	c.start()
	c.expectGone(clockWait, 0, "time_limit max_wait")
	c.expectGone(time.Hour, 0, "time_limit max_wait finished charges receipt token")
}

func TestSchedulingDoesNotWaitForATaskThatEndedWhileTheClusterWasOff(t *testing.T) {
	t.Parallel()
	c := newTimedCluster(t)
	c.round(func(s *state) error {
		s.scheduler.Cancel(s.round.Now, impatient, "cancelled")
		return nil
	})
	c.uptime = 3 * 24 * time.Hour
	c.start()
	c.round(func(s *state) error {
		reportNode(s)
		s.scheduler.Ended(s.round.Now, schema.AttemptID{Job: limited, Number: 1}, schema.Exit{Kind: schema.ExitLost, At: s.round.Now})
		return nil
	})
	c.round(nil)
	if task := c.leader.state.jobs.Get(limited).Tasks[0]; task.Attempt.Number != 2 {
		t.Errorf("the task has not been placed again: %+v", task)
	}
}

func TestAJobSaysThatItWaitsForTheClock(t *testing.T) {
	t.Parallel()
	c := newTimedCluster(t)
	c.uptime = 3 * 24 * time.Hour
	c.start()
	c.round(func(s *state) error {
		reportNode(s)
		s.scheduler.Ended(s.round.Now, schema.AttemptID{Job: limited, Number: 1}, schema.Exit{Kind: schema.ExitLost, At: s.round.Now})
		return nil
	})
	if job := c.leader.state.reader.Job(ada, c.leader.state.jobs.Get(limited)); !strings.Contains(job.Message, "scheduling waits for at most 3m") {
		t.Errorf("the job waits with %q", job.Message)
	}
}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
