package stream

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// spliced returns the two ends of a stream that goes through a server, and what makes that drop it.
func spliced(t *testing.T) (near, far *Conn, drop func()) {
	nearEnd, nearSide := net.Pipe()
	farEnd, farSide := net.Pipe()
	ctx, drop := context.WithCancel(t.Context())
	go Splice(ctx, nearSide, farSide)
	return New(nearEnd), New(farEnd), drop
}

func wantRest(t *testing.T, from io.Reader, want []byte, wantErr error) {
	t.Helper()
	if got, err := io.ReadAll(from); !bytes.Equal(got, want) || !errors.Is(err, wantErr) {
		t.Errorf("read %d bytes and %v, want %d and %v", len(got), err, len(want), wantErr)
	}
}

func noise(count int) []byte {
	data := make([]byte, count)
	_, _ = rand.Read(data)
	return data
}

func TestEachWayEndsByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, _ := spliced(t)
		question, answer := noise(3*window+1), noise(window/2)
		go func() {
			_, _ = near.Write(question)
			_ = near.CloseWrite()
		}()
		wantRest(t, far, question, nil)
		_, _ = far.Write(answer)
		_ = far.Close()
		<-near.Done()
		wantRest(t, near, answer, nil)
		if _, err := far.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("a read after Close: %v", err)
		}
	})
}

func TestABreakIsNoEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, drop := spliced(t)
		_, _ = far.Write([]byte("half"))
		synctest.Wait()
		drop()
		wantRest(t, near, []byte("half"), ErrBroken)
		<-far.Done()
		if _, err := far.Write([]byte("more")); !errors.Is(err, ErrBroken) || errors.Is(err, io.EOF) {
			t.Errorf("a write after the break: %v", err)
		}
	})
}

func TestAReaderThatPausesForHoursHoldsUpOnlyItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, _ := spliced(t)
		data := noise(4 * window)
		var sent atomic.Int64
		go func() {
			for offset := 0; offset < len(data); offset += 1024 {
				count, _ := far.Write(data[offset : offset+1024])
				sent.Add(int64(count))
			}
			_ = far.CloseWrite()
		}()
		time.Sleep(2 * time.Hour)
		if sent.Load() != window {
			t.Errorf("%d bytes were sent to a reader that has read none", sent.Load())
		}
		_, _ = near.Write([]byte("the other way"))
		_ = near.CloseWrite()
		wantRest(t, far, []byte("the other way"), nil)
		wantRest(t, near, data, nil)
	})
}

func TestADeadPeerIsNoticed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end, _ := net.Pipe()
		began := time.Now()
		if _, err := New(end).Write([]byte("anyone?")); !errors.Is(err, ErrBroken) || time.Since(began) > 20*time.Second {
			t.Errorf("an end noticed after %s: %v", time.Since(began), err)
		}

		aliveEnd, aliveSide := net.Pipe()
		_, deadSide := net.Pipe()
		defer New(aliveEnd).Abort()
		began = time.Now()
		Splice(t.Context(), aliveSide, deadSide)
		if time.Since(began) > maxSilence {
			t.Errorf("a server noticed after %s", time.Since(began))
		}
	})
}

func TestAPeerThatBreaksTheRulesIsDropped(t *testing.T) {
	full := append([]byte{byte(dataFrame), 0, 0x80, 0}, make([]byte, 0x8000)...)
	for name, sent := range map[string][]byte{
		"an unknown kind":    {99, 0, 0, 0},
		"a frame too large":  {byte(dataFrame), 0xff, 0xff, 0xff},
		"more than its room": bytes.Repeat(full, window/0x8000+1),
	} {
		synctest.Test(t, func(t *testing.T) {
			end, peer := net.Pipe()
			conn := New(end)
			_, _ = peer.Write(sent)
			synctest.Wait()
			if err := context.Cause(conn.life); !errors.Is(err, ErrBroken) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
