//go:build linux

package e2e

import (
	"bytes"
	"net"
	"sync"
	"testing"
)

// cable leads to one address on loopback. While it is cut, neither end is told, and what they
// send arrives only once it is mended, as on a real network.
type cable struct {
	address string

	mutex   sync.Mutex
	holding bool
	trigger []byte
	held    []packet
}

// packet is some bytes, or the end of a connection.
type packet struct {
	to     net.Conn
	data   []byte
	isLast bool
}

func (p packet) deliver() {
	_, _ = p.to.Write(p.data) // The other direction notices an end that has gone.
	if p.isLast {
		_ = p.to.Close()
	}
}

func newCable(t *testing.T, target string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c := &cable{address: listener.Addr().String()}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go c.carry(near, far)
			go c.carry(far, near)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		c.mend()
	})
	return c
}

func (c *cable) carry(from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for isLast := false; !isLast; {
		size, err := from.Read(buffer)
		isLast = err != nil
		c.send(packet{to, bytes.Clone(buffer[:size]), isLast})
	}
}

func (c *cable) send(next packet) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.trigger != nil && bytes.Contains(next.data, c.trigger) {
		c.holding, c.trigger = true, nil
	}
	if c.holding {
		c.held = append(c.held, next)
	} else {
		next.deliver()
	}
}

func (c *cable) cut() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.holding = true
}

func (c *cable) mend() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, next := range c.held {
		next.deliver()
	}
	c.holding, c.held = false, nil
}

// cutAt cuts the cable as soon as a text is sent, and before that arrives.
func (c *cable) cutAt(text string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.trigger = []byte(text)
}

func (c *cable) isCut() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.holding
}
