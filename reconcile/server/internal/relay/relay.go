// Package relay carries requests for tasks' output to agents, which only dial out, and
// their answers back. It keeps no output.
package relay

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	// MaxWait is the longest Wait of a request. It is short because a request that was handed
	// to a dead connection shows only by its silence.
	MaxWait = 4 * time.Second
	// patience is how long after its Wait a request is handed out again.
	patience = time.Second
	// maxPickup is how long a request may wait for a poll. An agent that runs polls again within half a second.
	maxPickup = 2 * time.Second

	maxOpenPerNode = 1024
	maxOpen        = 16384
)

// Relay is safe for concurrent use. The zero value is ready.
type Relay struct {
	mutex     sync.Mutex
	mailboxes map[schema.NodeName]*mailbox
	open      int
}

// mailbox exists while a request or a poll of its node is open.
type mailbox struct {
	requests []*request
	// poll wakes the node's newest poll. An older one is most likely on a dead connection.
	poll chan struct{}
}

type request struct {
	protocol.LogRequest
	handedOut bool
	// offeredAt is when it last began to wait for a poll.
	offeredAt time.Time
	answer    chan protocol.LogAnswer
}

// Ask gives a request to a node's agent, again if need be, and waits at most api.LongPoll for the answer.
// It gives up early on an agent that does not poll.
func (r *Relay) Ask(ctx context.Context, node schema.NodeName, query protocol.LogRequest) (protocol.LogAnswer, error) {
	query.ID = protocol.LogRequestID(rand.Text())
	asked := &request{LogRequest: query, answer: make(chan protocol.LogAnswer, 1)}
	if !r.add(node, asked) {
		return protocol.LogAnswer{}, api.Errorf(api.Unavailable, "too many requests for output are open: try again")
	}
	defer r.remove(node, asked)
	ctx, cancel := context.WithTimeout(ctx, api.LongPoll)
	defer cancel()
	looks := time.NewTicker(patience / 4)
	defer looks.Stop()
	for {
		select {
		case answer := <-asked.answer:
			return answer, nil
		case <-looks.C:
			isAway := false
			r.with(node, func(box *mailbox) { isAway = box.review(asked) })
			if isAway {
				return protocol.LogAnswer{}, NodeAway(node, "does not answer")
			}
		case <-ctx.Done():
			return protocol.LogAnswer{}, api.Errorf(api.Unavailable, "the output is on node %s, whose agent does not answer", node)
		}
	}
}

// NodeAway is the refusal of a request for the output on a node whose agent is in that state.
func NodeAway(node schema.NodeName, state string) error {
	return &api.Error{Code: api.Unavailable, AwayNode: node, Message: fmt.Sprintf("the output is on node %s, whose agent %s", node, state)}
}

// Poll returns the requests that wait for a node, once there is one. It returns none after
// protocol.LogPoll, and when ctx ends.
func (r *Relay) Poll(ctx context.Context, node schema.NodeName) []protocol.LogRequest {
	ctx, cancel := context.WithTimeout(ctx, protocol.LogPoll)
	defer cancel()
	wake := make(chan struct{}, 1)
	wake <- struct{}{}
	r.with(node, func(box *mailbox) { box.poll = wake })
	defer r.with(node, func(box *mailbox) {
		if box.poll == wake {
			box.poll = nil
		}
	})
	taken := []protocol.LogRequest{}
	for len(taken) == 0 {
		select {
		case <-wake:
			r.with(node, func(box *mailbox) { taken = box.take() })
		case <-ctx.Done():
			return taken
		}
	}
	return taken
}

// Answer passes an answer on. One that comes late, twice or from another node is dropped.
func (r *Relay) Answer(node schema.NodeName, answer protocol.LogAnswer) {
	r.with(node, func(box *mailbox) {
		for _, asked := range box.requests {
			if asked.ID == answer.ID && len(asked.answer) == 0 {
				asked.answer <- answer
			}
		}
	})
}

func (r *Relay) add(node schema.NodeName, asked *request) (added bool) {
	r.with(node, func(box *mailbox) {
		if added = r.open < maxOpen && len(box.requests) < maxOpenPerNode; added {
			r.open++
			box.requests = append(box.requests, asked)
			box.offer(asked)
		}
	})
	return added
}

func (r *Relay) remove(node schema.NodeName, asked *request) {
	r.with(node, func(box *mailbox) {
		r.open--
		box.requests = slices.DeleteFunc(box.requests, func(other *request) bool { return other == asked })
	})
}

func (r *Relay) with(node schema.NodeName, use func(*mailbox)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.mailboxes == nil {
		r.mailboxes = map[schema.NodeName]*mailbox{}
	}
	if r.mailboxes[node] == nil {
		r.mailboxes[node] = new(mailbox)
	}
	box := r.mailboxes[node]
	use(box)
	if len(box.requests) == 0 && box.poll == nil {
		delete(r.mailboxes, node)
	}
}

// review offers a request again whose answer is overdue, and reports whether no poll has come for it in time.
func (m *mailbox) review(asked *request) (isAway bool) {
	waited := time.Since(asked.offeredAt)
	if asked.handedOut && waited >= time.Duration(asked.Wait)+patience {
		m.offer(asked)
		return false
	}
	return !asked.handedOut && m.poll == nil && waited >= maxPickup
}

func (m *mailbox) offer(asked *request) {
	asked.handedOut = false
	asked.offeredAt = time.Now()
	select {
	case m.poll <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() []protocol.LogRequest {
	taken := []protocol.LogRequest{}
	for _, asked := range m.requests {
		if !asked.handedOut {
			asked.handedOut = true
			taken = append(taken, asked.LogRequest)
		}
	}
	return taken
}
