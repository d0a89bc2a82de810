package gate

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"
)

func TestAHandshakeHasItsTurnUntilItWritesOrCloses(t *testing.T) {
	t.Parallel()
	listener := Listen(must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})), nil, Limits{Connections: 9, Handshakes: 1, FirstByte: time.Second})
	defer func() { _ = listener.Close() }()
	arrive := func() *tls.ClientHelloInfo {
		must(dial(t, listener.Addr().String()).Write([]byte("x")))
		return &tls.ClientHelloInfo{Conn: must(listener.Accept())}
	}
	expectTurn := func(hello *tls.ClientHelloInfo, want error) {
		t.Helper()
		if err := AwaitTurn(hello); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	first, second, third := arrive(), arrive(), arrive()
	expectTurn(first, nil)
	expectTurn(second, errNoTurn)
	_, _ = first.Conn.Write([]byte("x"))
	_ = second.Conn.SetDeadline(time.Now()) // As after a long wait.
	expectTurn(second, nil)
	must(second.Conn.Write([]byte("x")))
	expectTurn(third, nil)
	_ = third.Conn.Close()
	expectTurn(arrive(), nil)
}
