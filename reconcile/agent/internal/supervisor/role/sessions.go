//go:build linux

package role

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/container"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
)

const (
	// maxSessions bounds the commands of one task that have a client, and with the window their buffers.
	maxSessions = 512
	// KindMinute is a frame from the agent: a minute has passed in which a client could have come back.
	// Time in which the cluster is out of reach is not counted, so that an outage ends no command.
	KindMinute session.Kind = 'm'
	// KindContainer is a supervisor's first answer to a new session that asks for a container. The agent
	// replies with a frame of the same kind that holds a container.Spec, and only then lets the client speak.
	KindContainer session.Kind = 'c'
	// MaxAbsence is how many such minutes a session waits for its client.
	MaxAbsence = 10
	// idleShellTime is how long a stop leaves a shell at its prompt, where it ignores SIGTERM.
	idleShellTime = 500 * time.Millisecond
)

// RestPath returns the file in which a supervisor that has ended left a session's session.Rest.
func RestPath(dir string, request session.Request) string {
	if request.IsForTask() {
		return path.Join(dir, "session-task")
	}
	return path.Join(dir, "session-"+string(request.ID))
}

// openSession is an attached command that has a client, or waits for one.
type openSession struct {
	*attached
	// id is empty until a client has asked for the task's own command.
	id          session.ID
	restPath    string
	connections int
	// scratch is that of the command's own container, if it has one.
	scratch string
	// absence counts the minutes since the last connection.
	absence int
	// idleSince is when a stop first found a terminal's shell with nothing to run.
	idleSince time.Time
}

// sessions serves the clients of a task.
type sessions struct {
	dir      string
	task     launchOrder
	listener *os.File
	// own is nil unless the task's command takes a client's input. ownClient is closed when that first comes.
	own       *openSession
	ownClient chan struct{}
	// taskLaunched is closed once hasTaskStarted is known.
	taskLaunched   chan struct{}
	hasTaskStarted bool

	mutex sync.Mutex
	open  map[*openSession]bool
	// byID has nil for a session that is over, so that a late request does not start its command again.
	byID  map[session.ID]*openSession
	byPID map[int]*openSession
	// No command starts while the task isFrozen, or once it isEnding.
	isFrozen, isEnding bool
	// wasOwnHungUp says that the task's own command was ended for want of its client.
	wasOwnHungUp bool
}

// serveSessions starts to accept clients. own is the task's command, or nil if that takes no input.
func serveSessions(dir string, task launchOrder, listener *os.File, own *attached) *sessions {
	s := &sessions{
		dir: dir, task: task, listener: listener, ownClient: make(chan struct{}), taskLaunched: make(chan struct{}),
		open: map[*openSession]bool{}, byID: map[session.ID]*openSession{}, byPID: map[int]*openSession{},
	}
	if own != nil {
		s.own = s.add(own, session.Request{})
	}
	go acceptAll(listener, s.serve)
	return s
}

func (s *sessions) add(command *attached, request session.Request) *openSession {
	open := &openSession{attached: command, id: request.ID, restPath: RestPath(s.dir, request)}
	s.open[open], s.byPID[command.pid] = true, open
	return open
}

func (s *sessions) locked(do func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	do()
}

func (s *sessions) serve(connection *os.File) {
	defer closeAll(connection)
	frame, err := session.ReadFrame(connection)
	if err == nil && frame.Kind == KindMinute {
		s.locked(s.countMinute)
		return
	}
	request, err := session.Decode[session.Request](frame) // The agent has checked it.
	if err != nil {
		return
	}
	var own *container.Spec
	if request.Container != nil && !s.knows(request.ID) {
		if own, err = askForContainer(connection); err != nil {
			return
		}
	}
	open, refusal := s.join(request, own)
	if open == nil {
		refusal.Send(connection)
		return
	}
	defer s.locked(func() { open.connections-- })
	<-open.launched // A signal must not meet the launcher.
	_ = open.link.Run(connection, func(frame session.Frame) {
		open.obey(frame)
		if frame.Kind == session.KindLeave {
			s.locked(func() { s.drop(open) })
		}
	})
}

func (s *sessions) knows(id session.ID) (isKnown bool) {
	s.locked(func() { _, isKnown = s.byID[id] })
	return isKnown
}

// join counts a connection to the request's session, which it opens if the id is new.
func (s *sessions) join(request session.Request, own *container.Spec) (open *openSession, refusal session.Refusal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	open, isKnown := s.byID[request.ID]
	switch {
	case isKnown:
		refusal.Message = fmt.Sprintf("the command was hung up, since its client had left or was away for %d minutes", MaxAbsence)
	case request.IsForTask():
		open, refusal = s.claimOwn(request)
	default:
		open, refusal = s.start(request, own)
	}
	if open != nil {
		s.byID[request.ID] = open
		open.connections++
		open.absence = 0
	}
	return open, refusal
}

func (s *sessions) claimOwn(request session.Request) (*openSession, session.Refusal) {
	switch {
	case s.own == nil:
		return nil, session.Refusal{Message: "the task's command takes no input"}
	case s.own.id != "" || !s.open[s.own]:
		return nil, session.Refusal{Message: "the task's command has had its one client"}
	case s.own.ends.isTerminal && request.Terminal != nil:
		resize(s.own.ends.output, *request.Terminal)
	}
	s.own.id = request.ID
	close(s.ownClient)
	return s.own, session.Refusal{}
}

func (s *sessions) start(request session.Request, own *container.Spec) (*openSession, session.Refusal) {
	switch {
	case s.isEnding:
		return nil, session.Refusal{Message: "the task is ending, so no command can start in it", HasEnded: true}
	case s.isFrozen:
		return nil, session.Refusal{Message: "the task is frozen, since its node has lost contact with the cluster", IsTemporary: true}
	case len(s.open) >= maxSessions:
		return nil, session.Refusal{Message: fmt.Sprintf("the task already has %d commands with a client, which is the limit", maxSessions)}
	}
	command, err := s.startExec(request, own)
	if err != nil {
		return nil, session.Refusal{Message: "cannot start a process on the node: " + err.Error()}
	}
	open := s.add(command, request)
	if own != nil {
		open.scratch = own.Scratch
	}
	return open, session.Refusal{}
}

func (s *sessions) countMinute() {
	for open := range s.open {
		if open.connections == 0 {
			open.absence++
		}
		if open.absence > MaxAbsence { // The first may have been a part of a minute.
			s.drop(open)
		}
	}
}

// isSelfSufficient reports whether a session is that of a task that has all of its input, and writes to its log.
func (s *sessions) isSelfSufficient(open *openSession) bool {
	return open == s.own && !open.ends.isTerminal && open.hasWholeInput.Load()
}

// drop ends a session whose client is gone for good. It leaves a command alone that is using the
// grace of its task's stop.
func (s *sessions) drop(open *openSession) {
	delete(s.open, open)
	s.byID[open.id] = nil
	open.link.Close()
	if !s.isEnding && !s.isSelfSufficient(open) {
		s.wasOwnHungUp = s.wasOwnHungUp || open == s.own
		open.hangUp(s.task.Grace)
	}
}

func (s *sessions) setFrozen(isFrozen bool) { s.locked(func() { s.isFrozen = isFrozen }) }

// isGuest reports whether a process is a command that exec has started.
func (s *sessions) isGuest(pid int) (isGuest bool) {
	s.locked(func() { isGuest = s.byPID[pid] != nil && s.byPID[pid] != s.own })
	return isGuest
}

// noteDeath is told of each child that is reaped.
func (s *sessions) noteDeath(pid int, status syscall.WaitStatus) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var why string
	if s.isEnding {
		why = "the command was ended with its task"
	}
	if open := s.byPID[pid]; open != nil {
		delete(s.byPID, pid)
		if open != s.own { // The task's own output goes on while a program outlives its shell to save its work.
			open.endOutput()
		}
		open.noteEnd(status, why)
		if open.scratch != "" {
			go func() { _ = os.RemoveAll(open.scratch) }() // What is left goes with the task.
		}
	}
	s.isEnding = s.isEnding || pid == s.task.Process.PID
}

// followStop is called at each step of the task's stop. It hangs up a terminal's shell once that has
// nothing left to run. Any sooner, the shell would pass SIGHUP on to a program that is saving its work.
func (s *sessions) followStop() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.isEnding = true
	processes := sync.OnceValue(descendants)
	for pid, open := range s.byPID {
		isChild := func(process Status) bool { return process.parent == pid }
		switch {
		case !open.ends.isTerminal || !isShell(pid) || slices.ContainsFunc(processes(), isChild):
			open.idleSince = time.Time{}
		case open.idleSince.IsZero():
			open.idleSince = time.Now()
		case time.Since(open.idleSince) >= idleShellTime:
			open.signal(syscall.SIGHUP)
		}
	}
}

// finish is called once every process is gone. It waits for no client: what one still lacks is left in a file.
func (s *sessions) finish(exit *Exit) {
	defer closeAll(s.listener)
	var all []*openSession
	s.locked(func() {
		all = slices.Collect(maps.Keys(s.open))
		if s.wasOwnHungUp && exit.Kind == exitOwn && exit.Code != 0 {
			exit.Message = "hung up, since the client that gave it its input had gone"
		}
	})
	if s.own != nil {
		s.own.endOutput()
	}
	for _, open := range all {
		open.link.IgnoreWindow()
		<-open.drained
		if content, err := json.Marshal(open.link.Close()); err == nil {
			_ = os.WriteFile(open.restPath, content, 0o600) // Without it, the client is told that the task has ended.
		}
	}
	if s.own != nil {
		<-s.own.drained // Its output is on the way to the log, with or without a client.
	}
}
