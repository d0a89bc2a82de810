package gate

import (
	"crypto/tls"
	"errors"
	"time"
)

var errNoTurn = errors.New("too many handshakes are waiting")

// AwaitTurn is for a Listener's tls.Config.GetConfigForClient. It makes handshakes take turns, since
// thousands at once would starve the leader and the connections that it has, whose clients would then
// come back for more. A turn covers only the server's computing: it ends with the next write.
func AwaitTurn(hello *tls.ClientHelloInfo) error {
	c, ok := hello.Conn.(*connection)
	if !ok {
		return nil
	}
	l := c.listener
	select {
	case l.handshakes <- struct{}{}:
	case <-time.After(l.limits.FirstByte):
		return errNoTurn
	case <-l.closed.Done():
		return errNoTurn
	}
	c.hasTurn.Store(true)
	// The wait must not count against the client, or a long queue would let no handshake finish.
	if err := c.SetDeadline(time.Now().Add(l.limits.FirstByte)); err != nil {
		c.endTurn()
		return err
	}
	return nil
}

func (c *connection) endTurn() {
	if c.hasTurn.CompareAndSwap(true, false) {
		<-c.listener.handshakes
	}
}

func (c *connection) Write(data []byte) (int, error) {
	c.endTurn()
	return c.socket.Write(data)
}
