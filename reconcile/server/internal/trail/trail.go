// Package trail records who did what, and what became of jobs, in the commit that makes it so.
//
// There are two trails. The acts' has what is done to the cluster or to another's job, and expires only with age.
// The jobs' has all that any user can bring about in bulk, and is also bounded in size. So no flood pushes an act out.
package trail

import (
	"math"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/round"
	"github.com/clusterctl/clusterctl/schema"
)

const day = 24 * time.Hour

// bounds says how much of each trail is kept.
var bounds = map[store.TrailName]struct {
	age   time.Duration
	bytes int
}{
	store.ActsTrail: {400 * day, math.MaxInt},
	store.JobsTrail: {90 * day, 256 << 20},
}

// Log is both trails. Only the loop touches it.
type Log struct {
	round  *round.Round
	trails store.Trails
	lastID store.EventID
	// due has the events of the present round, and told those of them that must not be repeated, with no id.
	due  map[store.TrailName][]store.Event
	told map[store.Event]bool
	// entered holds the entries of the present minute.
	entered map[store.Event]bool
	minute  time.Time
	added   round.Signal
}

// NewLog takes in the stored trails.
func NewLog(stored store.Trails, current *round.Round) *Log {
	return &Log{round: current, trails: stored, lastID: stored.LastID()}
}

func (l *Log) add(name store.TrailName, event store.Event) {
	if len(event.Message) > store.MaxEventMessageBytes {
		event.Message = strings.ToValidUTF8(event.Message[:store.MaxEventMessageBytes-3], "") + "..."
	}
	l.lastID++
	event.ID, event.At = l.lastID, store.Milliseconds(l.round.Now.UnixMilli())
	if l.due == nil {
		l.due = map[store.TrailName][]store.Event{}
	}
	l.due[name] = append(l.due[name], event)
}

// Act records something that a caller has done to the cluster.
func (l *Log) Act(caller auth.Caller, kind api.EventKind, message string) {
	l.add(store.ActsTrail, store.Event{Kind: store.EventKind(kind), By: caller.Name, Message: message})
}

// ActOnNodes records an act for each of some nodes.
func (l *Log) ActOnNodes(caller auth.Caller, kind api.EventKind, nodes []schema.NodeName, message string) {
	for _, node := range nodes {
		l.add(store.ActsTrail, store.Event{Kind: store.EventKind(kind), By: caller.Name, Node: node, Message: message})
	}
}

// ActOnUser records an act that concerns a user, or the holder of a token.
func (l *Log) ActOnUser(caller auth.Caller, kind api.EventKind, user schema.UserName, message string) {
	l.add(store.ActsTrail, store.Event{Kind: store.EventKind(kind), By: caller.Name, User: user, Message: message})
}

// ActOnJob records something that a caller has done to a job.
func (l *Log) ActOnJob(caller auth.Caller, kind api.EventKind, job *schema.Job, message string) {
	l.add(actOn(caller, kind, job, message))
}

func actOn(caller auth.Caller, kind api.EventKind, job *schema.Job, message string) (store.TrailName, store.Event) {
	event := about(job, kind, message)
	event.By = caller.Name
	if caller.Owns(job) && (!job.Declared || caller.Role == api.UserRole) {
		return store.JobsTrail, event
	}
	return store.ActsTrail, event
}

func about(job *schema.Job, kind api.EventKind, message string) store.Event {
	return store.Event{Kind: store.EventKind(kind), User: job.Spec.User, Job: job.ID, Name: job.Name, Message: message}
}

// Entered records that a caller has reached into a task. The same counts once in a minute of the
// clock, since a forwarded port is entered anew for each connection.
func (l *Log) Entered(caller auth.Caller, job *schema.Job, node schema.NodeName, message string) {
	name, event := actOn(caller, api.EventEnter, job, message)
	event.Node = node
	if minute := l.round.Now.Truncate(time.Minute); !minute.Equal(l.minute) {
		l.minute, l.entered = minute, map[store.Event]bool{}
	}
	if !l.entered[event] {
		l.entered[event] = true
		l.add(name, event)
	}
}

// Flush puts the round's events in its batch. Old ones expire only then, so that a quiet cluster writes nothing.
func (l *Log) Flush() {
	for name, events := range l.due {
		pages := len(l.trails.Named(name).Pages)
		l.round.Batch.AddEvents(&l.trails, name, events)
		if len(l.trails.Named(name).Pages) > pages {
			oldest := l.round.SurelyNow().Add(-bounds[name].age)
			l.round.Batch.ExpireEvents(&l.trails, name, store.Milliseconds(oldest.UnixMilli()), bounds[name].bytes)
		}
		l.round.RaiseOnCommit(&l.added)
	}
	l.due, l.told = nil, nil
}
