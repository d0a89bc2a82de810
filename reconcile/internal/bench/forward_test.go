//go:build linux

package bench

import (
	"bufio"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
)

const (
	forwardedBytes     = 512 << 20
	forwardConnections = 41
)

// zeroServer sends zeros without end to a peer that says "d". It reads any other to its end, and then hangs up.
const zeroServer = `
import os, socket
server, buffer = socket.create_server(("127.0.0.1", int(os.environ["CLUSTERCTL_PORT_DATA"]))), bytearray(1 << 20)
while True:
    with server.accept()[0] as peer:
        try:
            if peer.recv(1) == b"d":
                while True:
                    peer.sendall(bytes(1 << 20))
            while peer.recv_into(buffer):
                pass
        except OSError:
            pass
`

// BenchmarkForward measures `clusterctl forward` over TLS, with the leader or a standby in the
// client's way. Every process is on this machine, and the agent calls the leader.
func BenchmarkForward(b *testing.B) {
	for _, through := range []string{"leader", "standby"} {
		b.Run(through, func(b *testing.B) {
			address := startForward(b, through)
			var setUp []float64
			for range forwardConnections {
				setUp = append(setUp, secondsOfConnection(b, address, func(*net.TCPConn) {})*1000)
			}
			slices.Sort(setUp)
			up := secondsOfConnection(b, address, func(socket *net.TCPConn) {
				block := make([]byte, 1<<20)
				for range forwardedBytes / len(block) {
					must(socket.Write(block))(b)
				}
			})
			report(b, map[string]float64{
				"connect-ms": setUp[forwardConnections/2], "up-MB/s": forwardedBytes / 1e6 / up, "down-MB/s": forwardedBytes / 1e6 / secondsOfDownload(b, address),
			})
		})
	}
}

// startForward returns the local address of a zeroServer.
func startForward(b *testing.B, through string) string {
	s, program, etcd := newSite(b), clusterctl(b), "http://"+storetest.Start(b, "http").Address
	server := []string{"server", "--listen", "127.0.0.1:0", "--tls", "--etcd-endpoints", etcd, "--data-dir"}
	s.serve(program, append(server, "leader", "--with-agent")...)
	s.await("https://", "cat", "leader/endpoint")
	if through == "standby" {
		s.serve(program, append(server, "standby")...)
		s.await("https://", "cat", "standby/endpoint")
	}
	s.env = append(s.env, "CLUSTERCTL_DATA_DIR="+through)
	s.do(program, "submit", "--name", "zeros", "--port", "data", "--", "python3", "-c", zeroServer)
	b.Cleanup(func() {
		s.do(program, "cancel", "zeros")
		_, _ = s.try(program, "wait", "zeros")
	})
	forward := s.command(program, "forward", "zeros", "data")
	forward.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	printed := must(forward.StdoutPipe())(b)
	check(b, forward.Start())
	b.Cleanup(func() { _, _ = forward.Process.Signal(syscall.SIGTERM), forward.Wait() })
	return strings.TrimSpace(must(bufio.NewReader(printed).ReadString('\n'))(b))
}

// secondsOfConnection lasts until the server has read all that send has written.
func secondsOfConnection(b *testing.B, address string, send func(*net.TCPConn)) float64 {
	start := time.Now()
	socket := must(net.Dial("tcp", address))(b).(*net.TCPConn)
	defer func() { _ = socket.Close() }()
	send(socket)
	check(b, socket.CloseWrite())
	must(io.ReadAll(socket))(b)
	return time.Since(start).Seconds()
}

func secondsOfDownload(b *testing.B, address string) float64 {
	start := time.Now()
	socket := must(net.Dial("tcp", address))(b)
	defer func() { _ = socket.Close() }()
	must(io.WriteString(socket, "d"))(b)
	block := make([]byte, 1<<20)
	for range forwardedBytes / len(block) {
		must(io.ReadFull(socket, block))(b)
	}
	return time.Since(start).Seconds()
}
