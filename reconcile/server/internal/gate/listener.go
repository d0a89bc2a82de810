// Package gate bounds what clients can hold of a server: its connections, its memory and its time.
package gate

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// handshakeRecord is the first byte of every TLS connection, and of no HTTP request.
const handshakeRecord = 0x16

// Limits bound a Listener.
type Limits struct {
	// Connections is how many may be open. One more takes the place of the oldest that has not
	// yet been served with a valid token, or is closed if there is none.
	Connections int
	// PerToken is how many of them one token can keep from being closed so.
	PerToken int
	// Handshakes is how many may have their turn at once.
	Handshakes int
	// FirstByte is how long a connection may stay silent at first, wait for its turn, and take for the rest of its handshake.
	FirstByte time.Duration
}

// Listener takes TLS and plain connections on one port, so that a client of the wrong kind can be told so.
type Listener struct {
	net.Listener
	config  *tls.Config
	limits  Limits
	arrived chan arrival
	closed  context.Context
	close   context.CancelFunc
	// handshakes holds a value for each that has its turn.
	handshakes chan struct{}

	mutex sync.Mutex
	open  int
	// strangers holds a *connection for each that no one has vouched for, oldest first.
	strangers list.List
	// vouched counts the others, by the token that they first showed.
	vouched map[string]int
}

type arrival struct {
	connection net.Conn
	err        error
}

// Listen starts to accept inner's connections.
func Listen(inner *net.TCPListener, config *tls.Config, limits Limits) *Listener {
	l := &Listener{Listener: inner, config: config, limits: limits, arrived: make(chan arrival), vouched: map[string]int{}}
	l.handshakes = make(chan struct{}, limits.Handshakes)
	l.closed, l.close = context.WithCancel(context.Background())
	go func() {
		for l.closed.Err() == nil {
			if socket, err := inner.AcceptTCP(); err != nil {
				l.deliver(arrival{err: err})
			} else if admitted := l.admit(socket); admitted != nil {
				go l.greet(admitted)
			}
		}
	}()
	return l
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case next := <-l.arrived:
		return next.connection, next.err
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (l *Listener) Close() error {
	l.close()
	return l.Listener.Close()
}

func (l *Listener) deliver(next arrival) bool {
	select {
	case l.arrived <- next:
		return true
	case <-l.closed.Done():
		return false
	}
}

func (l *Listener) admit(socket *net.TCPConn) *connection {
	admitted := &connection{Conn: socket, socket: socket, listener: l}
	l.mutex.Lock()
	l.open++
	admitted.place = l.strangers.PushBack(admitted)
	oldest, _ := l.strangers.Front().Value.(*connection)
	full := l.open > l.limits.Connections
	l.mutex.Unlock()
	if !full {
		return admitted
	}
	if _ = oldest.Close(); oldest == admitted {
		return nil
	}
	return admitted
}

func (l *Listener) greet(c *connection) {
	stop := context.AfterFunc(l.closed, func() { _ = c.Close() })
	defer stop()
	c.unread = make([]byte, 1)
	_ = c.SetReadDeadline(time.Now().Add(l.limits.FirstByte))
	_, err := c.socket.Read(c.unread)
	_ = c.SetReadDeadline(time.Time{})
	next := arrival{connection: c}
	if c.unread[0] == handshakeRecord {
		next.connection = tls.Server(c, l.config)
	}
	if err != nil || !l.deliver(next) {
		_ = c.Close()
	}
}

type connection struct {
	net.Conn
	socket   *net.TCPConn
	listener *Listener
	unread   []byte
	hasTurn  atomic.Bool
	// The rest is under the listener's mutex. place is nil once token has vouched for it.
	place    *list.Element
	token    string
	isClosed bool
}

func (c *connection) Read(buffer []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.socket.Read(buffer)
	}
	count := copy(buffer, c.unread)
	c.unread = c.unread[count:]
	return count, nil
}

// CloseWrite lets net/http get a refusal through to a client that is still sending.
func (c *connection) CloseWrite() error { return c.socket.CloseWrite() }

func (c *connection) Close() error {
	c.endTurn()
	c.listener.forget(c)
	return c.socket.Close()
}

func (l *Listener) forget(c *connection) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if c.isClosed {
		return
	}
	c.isClosed = true
	l.open--
	if c.place != nil {
		l.strangers.Remove(c.place)
	} else if l.vouched[c.token]--; l.vouched[c.token] == 0 {
		delete(l.vouched, c.token)
	}
}

type connectionKey struct{}

// ConnContext is for the http.Server of a Listener. It lets a Guard vouch for connections.
func ConnContext(ctx context.Context, accepted net.Conn) context.Context {
	if secured, ok := accepted.(*tls.Conn); ok {
		accepted = secured.NetConn()
	}
	return context.WithValue(ctx, connectionKey{}, accepted)
}

// Vouch keeps a request's connection from being closed to make room, unless the token has had its
// share. Servers, which show a certificate, share the token "".
func Vouch(ctx context.Context, token string) {
	c, ok := ctx.Value(connectionKey{}).(*connection)
	if !ok {
		return
	}
	l := c.listener
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if c.place != nil && !c.isClosed && l.vouched[token] < l.limits.PerToken {
		l.strangers.Remove(c.place)
		c.place, c.token = nil, token
		l.vouched[token]++
	}
}
