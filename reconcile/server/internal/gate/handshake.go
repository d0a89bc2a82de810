package gate

import (
	"crypto/tls"
	"errors"
	"time"
)

var errNoTurn = errors.New("too many handshakes are waiting")

// AwaitTurn is for a Listener's tls.Config.GetConfigForClient. It limits how many TLS handshakes
// are computed at once. Thousands would take all the CPU, so that connected clients would time out and reconnect too.
// A handshake gives up its turn when the server writes its reply, so a slow client holds up no one.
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
