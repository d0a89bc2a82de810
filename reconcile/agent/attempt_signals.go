//go:build linux

package agent

import (
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor/role"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// signalling is the agent's side of one attempt's signals. It only passes on the leader's orders: the
// supervisor keeps the time and knows what it has delivered, since it outlives the agent. It is safe for concurrent use.
type signalling struct {
	dir string
	// placedAt is by this machine's clock. It is set before the attempt's start, and is zero for an adopted one.
	placedAt role.Uptime
	mutex    sync.Mutex
	// ordered is nil before the first orders, and isTold says that the supervisor has it.
	ordered *protocol.Signalling
	isTold  bool
}

// follow takes in the newest orders.
func (s *signalling) follow(ordered protocol.Signalling) {
	s.mutex.Lock()
	ordered.Age = 0
	if !reflect.DeepEqual(s.ordered, &ordered) {
		s.ordered, s.isTold = &ordered, false
	}
	s.mutex.Unlock()
	s.catchUp()
}

// catchUp passes on what the supervisor lacks. What cannot be delivered now is left to the next call.
func (s *signalling) catchUp() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ordered != nil && !s.isTold {
		s.isTold = supervisor.TellSignals(s.dir, supervisor.SignalsOf(*s.ordered)) == nil
	}
}

func (s *signalling) isEvicted() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.ordered != nil && s.ordered.IsEvicted
}

// addDeadline tells a task with a time limit when that ends, by this machine's clock.
func (s *signalling) addDeadline(assignment *protocol.Assignment) {
	if limit := assignment.Signalling.TimeLimit; limit != 0 {
		placedAt := time.Now().Add(time.Duration(s.placedAt - role.Now()))
		assignment.Variables[schema.DeadlineVariable] = strconv.FormatInt(limit.After(placedAt).Unix(), 10)
	}
}
