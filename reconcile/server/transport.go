package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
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
	if err := cmp.Or(t.serve(answer, incoming), request.Context().Err()); err != nil {
		return nil, err
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", answer.status, http.StatusText(answer.status)), StatusCode: answer.status,
		Header: answer.header, Body: io.NopCloser(&answer.Buffer), ContentLength: int64(answer.Len()), Request: request,
	}, nil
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
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) { r.status = status }
