package gate

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

// serve takes a request's query for its token, and /download for one.
func serve(t *testing.T, limits Limits, guard Guard, handler http.HandlerFunc) (address string) {
	t.Parallel()
	guard.Busy = func(writer http.ResponseWriter, _ error) { writer.WriteHeader(http.StatusServiceUnavailable) }
	listener := Listen(must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})), nil, limits)
	server := &http.Server{ConnContext: ConnContext, Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		guard.Serve(w, r, Terms{Token: r.URL.RawQuery, Download: r.URL.Path == "/download"}, handler)
	})}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

var roomy = Limits{Connections: 100, FirstByte: time.Minute}

func patient(total, perToken int) Guard {
	return Guard{Budget: &Budget{Total: total, PerToken: perToken}, Stall: time.Minute, Whole: time.Minute}
}

func dial(t *testing.T, address string) net.Conn {
	connection := must(net.Dial("tcp", address))
	_ = connection.SetDeadline(time.Now().Add(30 * time.Second))
	t.Cleanup(func() { _ = connection.Close() })
	return connection
}

func post(t *testing.T, connection net.Conn, target string, announced, sent int) int {
	t.Helper()
	go fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s", target, announced, strings.Repeat("x", sent))
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func expectClosed(t *testing.T, connection net.Conn) {
	t.Helper()
	if _, err := connection.Read(make([]byte, 1)); err != io.EOF { //nolint:errorlint // Read returns it bare.
		t.Errorf("the connection gave %v, want its end", err)
	}
}

func TestSilentConnectionIsClosed(t *testing.T) {
	expectClosed(t, dial(t, serve(t, Limits{Connections: 1, FirstByte: 10 * time.Millisecond}, patient(1, 1), http.NotFound)))
}

func TestStrangersMakeRoomForEachOtherOnly(t *testing.T) {
	address := serve(t, Limits{Connections: 2, PerToken: 2, FirstByte: time.Minute}, patient(1, 1), func(http.ResponseWriter, *http.Request) {})
	known, stranger := dial(t, address), dial(t, address)
	post(t, known, "/?token", 0, 0)
	post(t, stranger, "/", 0, 0)
	next := dial(t, address)
	expectClosed(t, stranger)
	post(t, next, "/?token", 0, 0)
	expectClosed(t, dial(t, address))
	post(t, known, "/?token", 0, 0)
}

func TestOneTokenCannotTakeEveryConnection(t *testing.T) {
	address := serve(t, Limits{Connections: 2, PerToken: 1, FirstByte: time.Minute}, patient(1, 1), func(http.ResponseWriter, *http.Request) {})
	first, second := dial(t, address), dial(t, address)
	post(t, first, "/?greedy", 0, 0)
	post(t, second, "/?greedy", 0, 0)
	post(t, dial(t, address), "/?other", 0, 0)
	expectClosed(t, second)
	expectClosed(t, dial(t, address))

	// A share is free again once its connection has closed.
	must(fmt.Fprint(first, "GET / HTTP/1.0\r\n\r\n"))
	must(io.ReadAll(first))
	third := dial(t, address)
	post(t, third, "/?greedy", 0, 0)
	expectClosed(t, dial(t, address))
	post(t, third, "/?greedy", 0, 0)
}

func TestRefusalDoesNotWaitForTheBody(t *testing.T) {
	if status := post(t, dial(t, serve(t, roomy, patient(1, 1), http.NotFound)), "/", 100, 1); status != http.StatusNotFound {
		t.Errorf("status %d", status)
	}
}

func TestBudget(t *testing.T) {
	const size = 2 * smallBytes
	guard := patient(2*size, size)
	address := serve(t, roomy, guard, func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if r.URL.Path == "/large" {
			_, _ = w.Write(make([]byte, 10*size))
		}
	})
	awaitUse := func(want int) {
		for used, deadline := -1, time.Now().Add(30*time.Second); used != want; time.Sleep(time.Millisecond) {
			guard.Budget.mutex.Lock()
			used = guard.Budget.used
			guard.Budget.mutex.Unlock()
			if time.Now().After(deadline) {
				t.Fatalf("%d bytes are held, want %d", used, want)
			}
		}
	}
	stall := func(token string) net.Conn {
		connection := dial(t, address)
		must(fmt.Fprintf(connection, "POST /?%s HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n\r\n%s", token, strings.Repeat("x", size)))
		return connection
	}
	check := func(target string, bytes, want, heldAfter int) {
		t.Helper()
		if status := post(t, dial(t, address), target, bytes, bytes); status != want {
			t.Errorf("%s with %d bytes: status %d, want %d", target, bytes, status, want)
		}
		awaitUse(heldAfter)
	}
	first := stall("a")
	awaitUse(size)
	check("/?a", size, http.StatusServiceUnavailable, size)
	check("/large?a", 0, http.StatusServiceUnavailable, size)
	check("/large?b", size, http.StatusOK, size)
	second := stall("b")
	awaitUse(2 * size)
	check("/?c", size, http.StatusServiceUnavailable, 2*size)
	check("/?c", smallBytes, http.StatusOK, 2*size)
	_, _ = first.Close(), second.Close()
	awaitUse(0)
}

func TestReaders(t *testing.T) {
	for name, test := range map[string]struct {
		path            string
		stall, whole    time.Duration
		reads, succeeds bool
	}{
		"one that stalls is dropped":   {"/download", 50 * time.Millisecond, time.Minute, false, false},
		"an answer has a time limit":   {"/", time.Minute, 0, true, false},
		"a download has no such limit": {"/download", time.Minute, 0, true, true},
	} {
		for _, version := range []int{1, 2} {
			t.Run(fmt.Sprint(name, " in HTTP ", version), func(t *testing.T) {
				written := make(chan error, 1)
				guard := Guard{Budget: &Budget{Total: 1, PerToken: 1}, Stall: test.stall, Whole: test.whole}
				address := serve(t, roomy, guard, func(w http.ResponseWriter, _ *http.Request) {
					_, err := w.Write(make([]byte, 32<<20))
					written <- err
				})
				transport := &http.Transport{Protocols: new(http.Protocols), DisableKeepAlives: true}
				transport.Protocols.SetHTTP1(version == 1)
				transport.Protocols.SetUnencryptedHTTP2(version == 2)
				if response, err := transport.RoundTrip(must(http.NewRequest(http.MethodGet, "http://"+address+test.path, nil))); err == nil {
					defer func() { _ = response.Body.Close() }()
					if test.reads {
						_, _ = io.Copy(io.Discard, response.Body)
					}
				}
				if err := <-written; (err == nil) != test.succeeds {
					t.Errorf("the write ended with %v", err)
				}
			})
		}
	}
}
