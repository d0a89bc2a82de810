package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// transport calls a handler with no socket in between.
type transport struct{ handler http.Handler }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	incoming := request.Clone(request.Context())
	if incoming.Body == nil {
		incoming.Body = http.NoBody
	}
	defer func() { _ = incoming.Body.Close() }()
	answer := &recorder{header: http.Header{}, status: http.StatusOK}
	if asksForStream(incoming) {
		return t.upgrade(answer, incoming)
	}
	if err := cmp.Or(t.serve(answer, incoming), request.Context().Err()); err != nil {
		return nil, err
	}
	return answer.response(request), nil
}

// upgrade returns as soon as the handler takes over its connection, which is a pipe. The request's
// context ends the handler only until then.
func (t transport) upgrade(answer *recorder, request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
	defer context.AfterFunc(request.Context(), cancel)()
	answer.hijacked = make(chan net.Conn, 1)
	served := make(chan error, 1)
	go func() {
		defer cancel()
		served <- t.serve(answer, request.WithContext(ctx))
	}()
	select {
	case err := <-served:
		if err != nil {
			return nil, err
		}
		return answer.response(request), nil
	case pipe := <-answer.hijacked:
		buffered := bufio.NewReader(pipe)
		response, err := http.ReadResponse(buffered, request)
		if err != nil {
			return nil, errors.Join(err, pipe.Close())
		}
		response.Body = &upgraded{Conn: pipe, early: buffered, onClose: cancel}
		return response, nil
	}
}

// serve turns a handler's way of breaking off an answer into an error.
func (t transport) serve(answer *recorder, request *http.Request) (err error) {
	defer func() {
		value := recover()
		if failure, _ := value.(error); errors.Is(failure, http.ErrAbortHandler) {
			err = io.ErrUnexpectedEOF
		} else if value != nil {
			panic(value)
		}
	}()
	t.handler.ServeHTTP(answer, request)
	return nil
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
	// hijacked takes the caller's end of the connection.
	hijacked chan net.Conn
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }

// Hijack is what http.ResponseController calls.
func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	near, far := net.Pipe()
	r.hijacked <- far
	return near, bufio.NewReadWriter(bufio.NewReader(near), bufio.NewWriter(near)), nil
}

func (r *recorder) response(request *http.Request) *http.Response {
	return &http.Response{
		Status: fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)), StatusCode: r.status,
		Header: r.header, Body: io.NopCloser(&r.Buffer), ContentLength: int64(r.Len()), Request: request,
	}
}
