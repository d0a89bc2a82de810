//go:build linux

package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// callTimeout ends a call whose connection has died in silence.
	callTimeout  = api.LongPoll + 10*time.Second
	leaveTimeout = time.Second
	// triesPerLease bounds the pauses in an outage, in which only a try extends the tasks' leases.
	triesPerLease = 20
)

// errOvertaken ends a sync whose report is no longer the truth.
var errOvertaken = errors.New("there is news")

// syncForever reports and obeys until ctx ends, or the server refuses the agent for good.
func (a *agent) syncForever(ctx context.Context) error {
	var retry client.BackOff
	var lastFailure error
	wasAccepted := false
	for {
		report := a.report()
		sent, sentAt := time.Now(), role.Now()
		orders, err := a.sync(ctx, report)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errOvertaken):
		case hasCode(err, api.Unauthorized) && wasAccepted: // A node that was removed may enrol anew.
			wasAccepted, a.revision = false, ""
			if err := a.join(ctx); err != nil {
				return err
			}
		case isRefusal(err):
			return a.refused(err)
		case err != nil:
			a.outlast(err, lastFailure, sent)
			lastFailure, a.revision = err, ""
			retry.Wait(ctx, min(client.LongestRetryPause, a.granted.Term/triesPerLease), nil)
		default:
			if retry.HasWaited() {
				a.Logger.Info("the server answers again")
				a.isBack.raise()
			}
			retry, lastFailure, wasAccepted = client.BackOff{}, nil, true
			a.followRotation()
			if err := a.obey(ctx, orders, sentAt); err != nil {
				return err
			}
			a.standing.renew(orders.LostAfter.After(sent))
			a.countAbsences()
			if report.Node != nil && !a.isReady {
				a.becomeReady()
			}
		}
	}
}

// outlast deals with a call that has failed for now. It logs the failure unless the last one was
// of the same kind, and extends the tasks' leases if no one can be leading.
func (a *agent) outlast(failure, last error, sent time.Time) {
	switch isUnwelcome := hasCode(failure, api.Invalid); {
	case last != nil && isUnwelcome == hasCode(last, api.Invalid):
	case isUnwelcome:
		a.Logger.Warn("the server does not take this agent, which keeps trying; if it is older than the agent, upgrade it", "error", failure)
	default:
		a.Logger.Warn("cannot reach the cluster for now, and the agent keeps trying", "error", failure)
	}
	leaderlessAt, isLeaderless := a.Client.LeaderlessAt()
	if hasCode(failure, api.NoSpace) { // No one can replace a task in a store that is full.
		leaderlessAt, isLeaderless = sent, true
	}
	if !isLeaderless {
		return
	}
	from := role.Now() - role.Uptime(time.Since(leaderlessAt))
	for _, attempt := range a.attempts {
		attempt.lease.extend(from)
	}
}

func (a *agent) becomeReady() {
	a.isReady = true
	if a.Ready != nil {
		a.Ready()
	}
}

// report returns the present truth, less what is no news.
func (a *agent) report() protocol.Report {
	report := protocol.Report{Identity: a.identity()}
	// The node is read last, so that its ports were listed after every end in the report.
	report.Attempts = a.reviewAttempts()
	report.Node, report.Faults = a.inventory.Node()
	if report.Node != nil {
		report.Node = new(*report.Node)
		report.Node.Unavailable = cmp.Or(a.whyUnavailable(), whyUnhealthy(report.Node))
		a.hooks.Describe(report.Node)
		a.containers.describe(report.Node)
	}
	// The first inventory is to be answered at once.
	if a.isReady || report.Node == nil {
		report.Revision = a.revision
	}
	return report
}

// reviewAttempts settles those that have ended and are no longer assigned, and returns the rest.
func (a *agent) reviewAttempts() []protocol.AttemptReport {
	reports := []protocol.AttemptReport{}
	for id, attempt := range a.attempts {
		if status := *attempt.status.Load(); status.Exit == nil || attempt.isAssigned {
			status.Ready, status.Idle = attempt.ready.result(), attempt.idle.met(time.Now())
			attempt.pulling.describe(&status)
			reports = append(reports, status)
		} else {
			a.settle(id)
		}
	}
	slices.SortFunc(reports, func(a, b protocol.AttemptReport) int {
		return cmp.Or(cmp.Compare(a.ID.Job, b.ID.Job), cmp.Compare(a.ID.Task, b.ID.Task), cmp.Compare(a.ID.Number, b.ID.Number))
	})
	return reports
}

// sync sends a report and waits for the answer, or for news.
func (a *agent) sync(ctx context.Context, report protocol.Report) (protocol.Orders, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var orders protocol.Orders
	outcome := make(chan error, 1)
	go func(numbered protocol.Report) {
		var err error
		orders, err = call[protocol.Orders](ctx, a, protocol.SyncRoute, numbered)
		outcome <- err
	}(a.finish(report))
	for {
		select {
		case err := <-outcome:
			return orders, err
		case <-a.news:
			if !reflect.DeepEqual(a.report(), report) {
				return protocol.Orders{}, errOvertaken
			}
		}
	}
}

// finish adds the sequence number and the measurements to a report that is about to be sent.
func (a *agent) finish(report protocol.Report) protocol.Report {
	a.sequence++
	report.Sequence = a.sequence
	report.Lease = schema.Duration(a.granted.Term)
	// News may cut off one long poll after another, and only an answer renews the leases.
	if time.Duration(role.Now()-a.granted.From) > a.granted.Term/2 && a.granted.Term != 0 {
		report.Revision = ""
	}
	report.Usage, report.Devices = a.inventory.Usage()
	report.Attempts = slices.Clone(report.Attempts)
	for index, status := range report.Attempts {
		if attempt := a.attempts[status.ID]; status.Exit == nil && !status.StartedAt.IsZero() {
			report.Attempts[index].Usage = attempt.usage()
			report.Attempts[index].Frozen = attempt.lease.frozenTime()
		}
	}
	return report
}

// leave makes one try at telling the server to place nothing more here. The answer renews the
// leases, so that the next agent has their whole term to start in.
func (a *agent) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	report := a.finish(a.report())
	report.Leaving, report.Revision = true, ""
	sentAt := role.Now()
	orders, err := call[protocol.Orders](ctx, a, protocol.SyncRoute, report)
	if err != nil {
		a.Logger.Debug("the server was not told that the agent leaves", "error", err)
		return
	}
	granted := role.Lease{From: sentAt, Term: time.Duration(orders.Lease)}
	for _, assignment := range orders.Assignments {
		if attempt := a.attempts[assignment.ID]; attempt != nil && !isOtherPlacement(assignment.PlacedAt, attempt.placedAt) {
			attempt.lease.grant(a.leaseOf(assignment, granted))
		}
	}
}

// obey carries out the answer to a report that was sent at sentAt. It waits for no attempt.
func (a *agent) obey(ctx context.Context, orders protocol.Orders, sentAt role.Uptime) error {
	if a.directory.Identity.Cluster == "" {
		if err := a.directory.Join(orders.Cluster); err != nil {
			return fmt.Errorf("recording the agent's cluster: %w", err)
		}
	}
	if orders.Cluster != a.directory.Identity.Cluster {
		return fmt.Errorf("%s belongs to another cluster than the server's: name the right server, or give the agent another directory", a.directory.Path)
	}
	a.revision = orders.Revision
	a.setPatience(orders.LostAfter)
	a.inventory.Clear(orders.Cleared)
	a.expiry.setKeep(time.Duration(orders.KeepFinished))
	a.granted = role.Lease{From: sentAt, Term: time.Duration(orders.Lease)}
	a.followAssignments(ctx, orders.Assignments, a.granted)
	return nil
}

func (a *agent) settle(id schema.AttemptID) {
	delete(a.attempts, id)
	if err := a.directory.Settle(id); err != nil {
		a.Logger.Warn("cannot close an attempt's record", "attempt", id.String(), "error", err)
	}
	a.expiry.add(id)
}

func call[Answer, Body any](ctx context.Context, a *agent, route api.Route, body Body) (Answer, error) {
	return callWith[Answer](ctx, a.caller.Load(), a.Name, route, body)
}

func callWith[Answer, Body any](ctx context.Context, caller *client.Client, node schema.NodeName, route api.Route, body Body) (Answer, error) {
	timeout := callTimeout
	if route == protocol.LogRequestsRoute {
		timeout += protocol.LogPoll - api.LongPoll
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return client.Call[Answer](ctx, caller, client.Request{Route: route, Name: string(node), Body: body})
}
