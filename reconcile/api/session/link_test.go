package session

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// connect returns the two ends of a connection with a little buffer, which breaks after some bytes in either direction.
func connect(after int64) (near, far net.Conn) {
	near, nearInner := net.Pipe()
	far, farInner := net.Pipe()
	for from, to := range map[net.Conn]net.Conn{nearInner: farInner, farInner: nearInner} {
		go func() {
			_, _ = io.CopyN(to, from, after)
			_, _ = from.Close(), to.Close()
		}()
	}
	return near, far
}

func ignore(Frame) {}

func sendAll(link *Link, data []byte) {
	for len(data) > 0 {
		length := min(len(data), 1+rand.IntN(ChunkBytes))
		link.Send(Frame{Kind: KindStdout, Payload: data[:length]})
		data = data[length:]
	}
	link.Send(Frame{Kind: KindInputEnd})
}

func receiveAll(link *Link) (data []byte) {
	for frame, ok := link.Receive(); ok && frame.Kind != KindInputEnd; frame, ok = link.Receive() {
		data = append(data, frame.Payload...)
	}
	return data
}

func TestEveryByteArrivesOnceThoughConnectionsBreakAnywhere(t *testing.T) {
	data := make([]byte, 8*Window)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	one, other := NewLink(), NewLink()
	var receivers sync.WaitGroup
	for _, link := range []*Link{one, other} {
		defer link.Close()
		go sendAll(link, data)
		receivers.Go(func() {
			if got := receiveAll(link); !bytes.Equal(got, data) {
				t.Errorf("%d bytes arrived, which are not the %d that were sent", len(got), len(data))
			}
		})
	}
	go func() {
		for t.Context().Err() == nil {
			near, far := connect(int64(headerBytes + len(ack{}.frame().Payload) + rand.IntN(1<<rand.IntN(18))))
			var ends sync.WaitGroup
			ends.Go(func() { _ = one.Run(near, ignore) })
			ends.Go(func() { _ = other.Run(far, ignore) })
			ends.Wait()
		}
	}()
	receivers.Wait()
}

func TestAFullWindowHoldsUpDataButNoSignal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sender, receiver := NewLink(), NewLink()
		defer sender.Close()
		defer receiver.Close()
		near, far := connect(1 << 30)
		signals := make(chan string, 1)
		go func() { _ = sender.Run(near, ignore) }()
		go func() {
			_ = receiver.Run(far, func(frame Frame) {
				if frame.Kind == KindSignal {
					signals <- string(frame.Payload)
				}
			})
		}()
		taken := 0
		go func() {
			for sender.Send(Frame{Kind: KindStdin, Payload: make([]byte, ChunkBytes)}) {
				taken += ChunkBytes
			}
		}()
		synctest.Wait()
		if taken != Window {
			t.Errorf("%d bytes were taken for a receiver that reads none", taken)
		}
		sender.Send(Frame{Kind: KindSignal, Payload: []byte("INT")})
		if got := <-signals; got != "INT" {
			t.Errorf("the signal is %q", got)
		}
	})
}

func TestBadRequests(t *testing.T) {
	const id = "0123456789abcdef"
	for want, request := range map[string]Request{
		"16 to 32":       {ID: "short"},
		"letters":        {ID: "0123456789/../abcdef"},
		"need a command": {ID: id, Workdir: "/"},
		"UTF-8":          {ID: id, Command: []string{"caf\xe9"}},
		"without NUL":    {ID: id, Command: []string{"a\x00"}},
		`variable "A"`:   {ID: id, Command: []string{"true"}, Env: map[string]string{"A=secret": ""}},
		"1 MiB":          {ID: id, Command: []string{strings.Repeat("x", MaxPayloadBytes)}},
	} {
		if err := request.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := ReadFrame(strings.NewReader("0\xff\xff\xff\xff")); !errors.Is(err, ErrProtocol) {
		t.Errorf("a frame of 4 GiB gives %v", err)
	}
}
