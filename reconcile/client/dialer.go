package client

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// turnGrace is how long a turn outlasts a handshake, so that the calls that wait can take its
// connection. It is also how long it waits for an address that does not answer at all.
const turnGrace = time.Second

// sharingDialer makes one TLS handshake at a time with each address, since all calls can share the
// HTTP/2 connection that results. Left to itself, net/http dials for every call that finds no
// connection ready, so the slower a server shakes hands, the more handshakes it is asked for.
type sharingDialer struct {
	// turns holds a channel for each address, which is full during a turn.
	turns sync.Map
	// isUnshared is set once a server or a proxy has chosen HTTP/1.
	isUnshared atomic.Bool
}

// dialingCall is what a sharingDialer knows of the call that it dials for.
type dialingCall struct {
	mutex sync.Mutex
	// waiting ends when the call has a connection, or has given up.
	waiting     context.Context
	stopWaiting context.CancelFunc
	// onHandshake is nil until the call has had a turn.
	onHandshake func(isShared bool)
}

type dialingCallKey struct{}

// forSharingDialer returns the context for one call.
func forSharingDialer(ctx context.Context) context.Context {
	call := new(dialingCall)
	call.waiting, call.stopWaiting = context.WithCancel(ctx)
	return httptrace.WithClientTrace(context.WithValue(ctx, dialingCallKey{}, call), &httptrace.ClientTrace{
		GetConn: func(string) { // It comes again if a connection turns out to be dead.
			call.mutex.Lock()
			defer call.mutex.Unlock()
			if call.waiting.Err() != nil {
				call.waiting, call.stopWaiting = context.WithCancel(ctx)
			}
		},
		GotConn: func(httptrace.GotConnInfo) {
			call.mutex.Lock()
			defer call.mutex.Unlock()
			call.stopWaiting()
		},
		TLSHandshakeDone: func(state tls.ConnectionState, err error) {
			call.mutex.Lock()
			defer call.mutex.Unlock()
			if err == nil && call.onHandshake != nil {
				call.onHandshake(state.NegotiatedProtocol == "h2")
			}
		},
	})
}

func (d *sharingDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: connectTimeout}
	call, isKnown := ctx.Value(dialingCallKey{}).(*dialingCall)
	if !isKnown || d.isUnshared.Load() {
		return dialer.DialContext(ctx, network, address)
	}
	endTurn, err := d.awaitTurn(call, address)
	if err != nil {
		return nil, err
	}
	unanswered := time.AfterFunc(turnGrace, endTurn)
	defer unanswered.Stop()
	socket, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		endTurn()
		return nil, err
	}
	return turnHolder{socket, endTurn}, nil
}

func (d *sharingDialer) awaitTurn(call *dialingCall, address string) (endTurn func(), _ error) {
	stored, _ := d.turns.LoadOrStore(address, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	call.mutex.Lock()
	waiting := call.waiting
	call.mutex.Unlock()
	select {
	case turn <- struct{}{}:
	case <-waiting.Done():
		return nil, waiting.Err()
	}
	endTurn = sync.OnceFunc(func() { <-turn })
	time.AfterFunc(connectTimeout, endTurn) // Whatever becomes of the handshake.
	call.mutex.Lock()
	defer call.mutex.Unlock()
	call.onHandshake = func(isShared bool) {
		if isShared {
			time.AfterFunc(turnGrace, endTurn)
			return
		}
		d.isUnshared.Store(true)
		endTurn()
	}
	return endTurn, nil
}

// turnHolder ends its turn when it is closed, as after a handshake that has failed.
type turnHolder struct {
	net.Conn
	endTurn func()
}

func (h turnHolder) Close() error {
	h.endTurn()
	return h.Conn.Close()
}
