package relay

import (
	"context"
	"crypto/rand"
	"io"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// The most streams that may be open or opening. One user's share leaves room for others.
const (
	maxStreams               = 8192
	maxStreamsPerUser        = 2048
	maxStreamsPerNode        = 1024
	maxStreamsPerUserAndNode = 256
)

// streamTimeout is how long an agent has to take or refuse a stream.
const streamTimeout = 10 * time.Second

// Destination is a node, and what its agent is asked for.
type Destination struct {
	Node    schema.NodeName
	Request protocol.StreamRequest
}

// Streams brings together the client and the agent of each stream. It is safe for concurrent use.
// The zero value is ready.
type Streams struct {
	mutex   sync.Mutex
	open    map[share]int
	waiting map[ticket]chan<- Arrival
}

// share is a set of streams that has a limit. An empty member stands for all.
type share struct {
	user schema.UserName
	node schema.NodeName
}

// ticket is what an agent must show for a stream.
type ticket struct {
	node schema.NodeName
	id   protocol.StreamID
}

// Arrival is an agent's connection, or nil if that has failed.
type Arrival io.ReadWriteCloser

// Reserve counts a stream against the limits, until release is called.
func (s *Streams) Reserve(user schema.UserName, node schema.NodeName) (release func(), err error) {
	limits := []struct {
		share
		most  int
		whose string
	}{
		{share{user, node}, maxStreamsPerUserAndNode, "one user on one node"},
		{share{user: user}, maxStreamsPerUser, "one user"},
		{share{node: node}, maxStreamsPerNode, "one node"},
		{share{}, maxStreams, "the cluster"},
	}
	if user == "" { // An admin with no name has only the limits of all.
		limits = limits[2:]
	}
	count := func(change int) {
		for _, limit := range limits {
			s.open[limit.share] += change
			if s.open[limit.share] == 0 {
				delete(s.open, limit.share)
			}
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, limit := range limits {
		if s.open[limit.share] >= limit.most {
			return nil, api.Errorf(api.Unavailable, "%d streams are open, which is the limit for %s: close some", limit.most, limit.whose)
		}
	}
	if s.open == nil {
		s.open = map[share]int{}
	}
	count(1)
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		count(-1)
	}, nil
}

// Connect asks an agent for its end of a stream, through the poll that it keeps open anyway.
func (s *Streams) Connect(ctx context.Context, through *Relay, to Destination) (io.ReadWriteCloser, error) {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout)
	defer cancel()
	to.Request.ID = protocol.StreamID(rand.Text())
	arrived := s.expect(ticket{to.Node, to.Request.ID})
	refused := make(chan *api.Error, 1)
	go func() {
		answer, _ := through.Ask(ctx, to.Node, protocol.LogRequest{Attempt: to.Request.Attempt, Stream: &to.Request})
		refused <- answer.StreamRefusal
	}()
	var connection Arrival
	var refusal *api.Error
	select {
	case connection = <-arrived:
	case refusal = <-refused:
		if s.Claim(to.Node, to.Request.ID) == nil { // The agent has just come.
			connection = <-arrived
		}
	}
	switch {
	case connection != nil:
		return connection, nil
	case refusal == nil:
		return nil, api.Errorf(api.Unavailable, "the task is on node %s, whose agent does not answer", to.Node)
	case refusal.Code == api.NotReady, refusal.Code == api.Ended, refusal.Code == api.Forbidden, refusal.Code == api.Unavailable:
		return nil, api.Errorf(refusal.Code, "%.1000s", refusal.Message)
	default:
		return nil, api.Errorf(api.Conflict, "node %s: %.1000s", to.Node, refusal.Message)
	}
}

func (s *Streams) expect(expected ticket) <-chan Arrival {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.waiting == nil {
		s.waiting = map[ticket]chan<- Arrival{}
	}
	arrived := make(chan Arrival, 1)
	s.waiting[expected] = arrived
	return arrived
}

// Claim returns where an agent must send its Arrival, or nil if no client waits for that stream from that node.
func (s *Streams) Claim(node schema.NodeName, id protocol.StreamID) chan<- Arrival {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer delete(s.waiting, ticket{node, id})
	return s.waiting[ticket{node, id}]
}
