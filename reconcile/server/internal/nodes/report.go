package nodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/admission"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/orders"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	maxAgentIDBytes = 128
	maxMessageBytes = 4096
)

// CheckReport makes the checks that need no state.
func CheckReport(name schema.NodeName, report protocol.Report) error {
	if err := CheckIdentity(name, report.Identity); err != nil {
		return err
	}
	for _, attempt := range report.Attempts {
		if attempt.Digest != "" && !attempt.Digest.IsValid() {
			return api.Errorf(api.Invalid, "attempt %s has an image with a malformed digest", attempt.ID)
		}
		if !plausible(attempt) {
			return api.Errorf(api.Invalid, "attempt %s has an unknown kind of exit, or a time outside the years 1 to 9999", attempt.ID)
		}
	}
	if err := checkUsage(report); err != nil {
		return err
	}
	node := report.Node
	if node == nil {
		return nil
	}
	if node.Name != name || node.Simulated || node.Lost {
		return api.Errorf(api.Invalid, "an agent reports the node in its path, and as neither simulated nor lost")
	}
	if err := node.Validate(); err != nil {
		return api.Errorf(api.Invalid, "%v", err)
	}
	if len(report.Faults) > len(node.Devices) || slices.ContainsFunc(slices.Collect(maps.Keys(report.Faults)), isTooLong) {
		return api.Errorf(api.Invalid, "the report has faults of devices that the node cannot have")
	}
	_, err := admission.EncodeStorable("node "+string(name), *node)
	return err
}

func isTooLong(id schema.DeviceID) bool { return len(id) > schema.MaxNameBytes }

// plausible keeps out what could not be stored, which would fail the commit for everyone.
func plausible(attempt protocol.AttemptReport) bool {
	storable := func(at time.Time) bool {
		_, err := at.MarshalJSON()
		return err == nil
	}
	exit := attempt.Exit
	return storable(attempt.StartedAt) && (exit == nil ||
		storable(exit.At) && slices.Contains([]schema.ExitKind{schema.ExitOwn, schema.ExitStopped, schema.ExitLost, schema.ExitMisplaced}, exit.Kind))
}

func (r *Registry) checkReporter(name schema.NodeName, identity protocol.Identity) error {
	if err := r.checkPlace(name, identity); err != nil {
		return err
	}
	switch known := r.nodes[name]; {
	case known == nil, known.isHeldBy(identity):
		return nil
	case known.Agent == store.AgentID(identity.Agent):
		return errLiveElsewhere(name)
	default:
		return errNameHeld(name)
	}
}

// TakeReport brings a node and its attempts up to date with a checked report.
func (r *Registry) TakeReport(name schema.NodeName, report protocol.Report, term int64) error {
	if err := r.checkReporter(name, report.Identity); err != nil {
		return err
	}
	known := r.nodes[name]
	next := store.Node{Agent: store.AgentID(report.Agent), Instance: string(report.Instance)}
	isHolder := known != nil
	switch {
	case isHolder && report.Sequence < known.sequence:
		return nil
	case report.Node != nil:
		next.Node, next.Faults = *report.Node, convertMarks[store.FaultMark](report.Faults)
	case isHolder:
		next.Node, next.Faults = known.Node, known.Faults
	default:
		return nil // A node is registered with its first inventory.
	}
	next.Lost, next.Silent = false, false
	next.LostAfter = r.lostAfterToRecord(&next.Node, report.Lease)
	switch {
	case !isHolder:
		r.Logger.Info("node joined", "node", name)
	case known.Lost:
		if err := r.takeBack(next, report.Attempts); err != nil {
			return err
		}
	}
	if isHolder && known.Silent {
		r.watch.noteReturn()
	}
	next.Unavailable = r.takeAttempts(name, report)
	known = r.SetReported(next)
	r.takeIdleness(name, report)
	known.sequence, known.agentStopped, known.Usage = report.Sequence, report.Leaving, UsageOf(report)
	known.silentFor = 0
	r.watch.hear(name)
	known.takeSignOfLife(report, term)
	return nil
}

// takeAttempts passes on what has started and ended, and says why the node takes no new task, if so.
func (r *Registry) takeAttempts(name schema.NodeName, report protocol.Report) (unavailable string) {
	assigned := map[schema.AttemptID]bool{}
	for _, id := range r.Scheduler.AttemptsOn(name) {
		assigned[id] = true
	}
	for _, attempt := range report.Attempts {
		if !assigned[attempt.ID] || r.isNamesake(attempt) {
			if attempt.Exit == nil {
				unavailable = "it is stopping tasks that are no longer assigned to it"
			}
			continue
		}
		if !attempt.StartedAt.IsZero() {
			r.Scheduler.Observed(attempt.ID, attempt.Frozen, attempt.Folder)
			r.Scheduler.Started(attempt.ID, attempt.StartedAt)
		}
		r.takePull(attempt)
		if attempt.Ready.Passed {
			r.Scheduler.Ready(r.Round.Now, attempt.ID)
		}
		if attempt.Exit != nil {
			exit := *attempt.Exit
			exit.Message = bounded(exit.Message)
			exit.PrologFailed = exit.PrologFailed && exit.Kind == schema.ExitMisplaced
			r.Scheduler.Ended(r.Round.Now, attempt.ID, exit)
		}
	}
	switch {
	case report.Leaving:
		return "its agent has stopped"
	case report.Node == nil:
		return "its agent is still discovering its hardware"
	case unavailable == "":
		return report.Node.Unavailable
	}
	return unavailable
}

// takePull wakes the job's nodes once they have its digest, and once all of a gang have its images.
func (r *Registry) takePull(attempt protocol.AttemptReport) {
	if attempt.Pull != nil {
		attempt.Pull.Trouble = bounded(attempt.Pull.Trouble)
	}
	if !r.Scheduler.Pulling(attempt.ID, attempt.Digest, attempt.Pull, attempt.Pulled) {
		return
	}
	for _, task := range r.Scheduler.Job(attempt.ID.Job).Tasks {
		if task.State == schema.TaskStarting {
			r.OrdersChanged(task.Attempt.Node)
		}
	}
}

// takeIdleness follows SetReported, since the scheduler believes no silent node. A stopping agent's word would go stale.
func (r *Registry) takeIdleness(name schema.NodeName, report protocol.Report) {
	idle := map[schema.AttemptID]schema.IdleRule{}
	for _, attempt := range report.Attempts {
		if attempt.Idle == (schema.IdleRule{}) || report.Leaving {
			continue
		}
		if slices.Contains(r.Scheduler.AttemptsOn(name), attempt.ID) && !r.isNamesake(attempt) {
			idle[attempt.ID] = attempt.Idle
		}
	}
	r.Scheduler.SetIdle(r.Round.Now, name, idle)
}

func bounded(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessageBytes)], "")
}

// isNamesake reports whether an attempt only shares its id with the assigned one, as after a restore.
func (r *Registry) isNamesake(attempt protocol.AttemptReport) bool {
	job := r.Scheduler.Job(attempt.ID.Job)
	return job != nil && !attempt.PlacedAt.IsZero() && !attempt.PlacedAt.Equal(job.Tasks[attempt.ID.Task].Attempt.PlacedAt)
}

// Orders returns what an agent is to do, a channel that closes when that changes, and how long to
// wait for it before a heartbeat is due. An agent that does not hold the name gets no assignment.
func (r *Registry) Orders(name schema.NodeName, agent protocol.Identity, term int64, version schema.Version) (protocol.Orders, <-chan struct{}, time.Duration) {
	cluster := &r.Scheduler.Spec().Cluster
	revision := func(node *Node) protocol.Revision {
		return protocol.Revision(fmt.Sprintf("%s%d.%d", node.revisionPrefix(term), version, node.orders.Count))
	}
	answer := protocol.Orders{
		Cluster: r.Origin, Revision: revision(new(Node)), Assignments: []protocol.Assignment{},
		LostAfter: cluster.NodeLostAfter, KeepFinished: cluster.KeepFinished,
	}
	node := r.nodes[name]
	if node == nil || !node.isHeldBy(agent) {
		return answer, nil, heartbeatInterval(r.lostAfter())
	}
	granted := r.grantedLostAfter(node)
	answer.Revision = revision(node)
	answer.Lease = leaseWithin(granted)
	answer.Cleared = convertMarks[protocol.FaultMark](node.Cleared)
	answer.Assignments = orders.Assignments(r.Scheduler, &node.Node, r.addressOf)
	for index := range answer.Assignments {
		if assignment := &answer.Assignments[index]; !assignment.Started && !assignment.Stop {
			assignment.Signalling.Age = schema.Duration(max(r.Round.Now.Sub(assignment.PlacedAt), 0))
			assignment.Token = r.TaskKey.Token(assignment.ID, assignment.PlacedAt)
		}
	}
	return answer, node.orders.Next(), heartbeatInterval(time.Duration(granted))
}

// maxGangWait is the longest that a lost node waits for the other nodes of its gangs. When a link
// is mended, their agents need some seconds to give up their dead connections.
const maxGangWait = 30 * time.Second

// rejoin is what a lost node has reported while it waits for others, and since when it does.
type rejoin struct {
	reported scheduler.Reported
	since    time.Time
}

// takeBack ends a node's loss, and lets it keep the attempts that nothing has replaced.
//
// A gang goes on only whole. So if all of its nodes were lost, as when it was the leader that was cut
// off, each is turned away until all have called. Their agents keep trying, and their tasks stay frozen.
func (r *Registry) takeBack(next store.Node, attempts []protocol.AttemptReport) error {
	reporter := r.nodes[next.Name]
	if reporter.rejoin.reported == nil {
		reporter.rejoin.since = r.Round.Now
	}
	reporter.rejoin.reported = make(scheduler.Reported, len(attempts))
	for _, attempt := range attempts {
		reporter.rejoin.reported[attempt.ID] = attempt.PlacedAt
	}
	returned, isWhole := r.Scheduler.ReturnTogether(next.Name, func(name schema.NodeName) scheduler.Reported { return r.nodes[name].rejoin.reported })
	if !isWhole && r.Round.Now.Sub(reporter.rejoin.since) < min(maxGangWait, r.lostAfter()) {
		return api.Errorf(api.Unavailable, "node %s was lost, and waits a moment for the other nodes of its gangs", next.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(returned)) {
		node := r.nodes[name]
		record := node.record
		record.Lost, record.Silent, record.Unavailable = false, true, notYetReported
		if node == reporter {
			record = next
		}
		r.SetReported(record)
		node.rejoin, node.silentFor = rejoin{}, 0
		r.watch.hear(name)
		r.Logger.Info("node joined", "node", name)
	}
	for _, id := range r.Scheduler.Reinstate(r.Round.Now, returned) {
		r.Logger.Info("task goes on, since nothing has replaced it", "attempt", id.String())
	}
	return nil
}
