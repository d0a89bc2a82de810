package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/leader"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/relay"
	"github.com/clusterctl/clusterctl/schema/strict"
)

// call is one request that has been let in.
type call struct {
	*http.Request
	query  url.Values
	caller auth.Caller
	leader *leader.Leader
	logs   *relay.Relay
	server *Server
	// writer is for an endpoint that sends its own answer, and then returns errAnswered.
	writer http.ResponseWriter
}

var errAnswered = errors.New("the endpoint has sent its own answer")

// endpoint returns the JSON of its answer to a call.
type endpoint func(*call) ([]byte, error)

var statuses = map[api.ErrorCode]int{
	api.Invalid:      http.StatusBadRequest,
	api.Unauthorized: http.StatusUnauthorized,
	api.Forbidden:    http.StatusForbidden,
	api.NoSpace:      http.StatusInsufficientStorage,
	api.NotFound:     http.StatusNotFound,
	api.Conflict:     http.StatusConflict,
	api.WouldEvict:   http.StatusConflict,
	api.NotReady:     http.StatusConflict,
	api.Ended:        http.StatusGone,
	api.TooLarge:     http.StatusRequestEntityTooLarge,
	api.Internal:     http.StatusInternalServerError,
	api.Unavailable:  http.StatusServiceUnavailable,
}

func (s *Server) newHandler() http.Handler {
	unknown := route{"/", holders, func(c *call) ([]byte, error) {
		return nil, api.Errorf(api.NotFound, "the server has no route %.20s %.300q", c.Method, c.URL.Path)
	}}
	mux := http.NewServeMux()
	for _, route := range append(slices.Clone(routes), unknown) {
		mux.HandleFunc(string(route.pattern), func(writer http.ResponseWriter, request *http.Request) {
			if body, err := s.serve(route, writer, request); !errors.Is(err, errAnswered) {
				s.sayAuthority(writer.Header(), request)
				s.respond(writer, body, err)
			}
		})
	}
	return mux
}

func (s *Server) serve(route route, writer http.ResponseWriter, request *http.Request) (body []byte, err error) {
	defer func() {
		if value := recover(); value != nil {
			if abort, isError := value.(error); isError && errors.Is(abort, http.ErrAbortHandler) {
				panic(abort)
			}
			err = fmt.Errorf("%v", value)
			s.options.Logger.Error("panic in a request", "route", route.pattern, "stack", string(debug.Stack()))
		}
	}()
	current := s.leader.Load()
	caller, err := s.authorize(request, route.needs, current)
	if err != nil {
		return nil, err
	}
	if s.ctx.Err() != nil {
		return nil, api.Errorf(api.Unavailable, "this server is stopping")
	}
	if current == nil && !isForPageFile(request) {
		return nil, s.whyNotLeading()
	}
	s.noteTrust(request, caller, current)
	ctx, cancel := context.WithTimeout(request.Context(), requestTimeout)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()
	ctx, release := caller.WhileValid(ctx)
	defer release()
	body, err = route.serve(&call{Request: request.WithContext(ctx), caller: caller, leader: current, logs: &s.logs, server: s, writer: whileValid{writer, caller}})
	switch refusal := caller.Check(); {
	case refusal == nil, err == nil && route.isChange():
		return body, err
	case errors.Is(err, errAnswered):
		panic(http.ErrAbortHandler) // Only a broken stream tells the caller that the answer is not whole.
	default:
		return nil, refusal
	}
}

func (s *Server) respond(writer http.ResponseWriter, body []byte, err error) {
	status := http.StatusOK
	if err != nil {
		refusal, expected := errors.AsType[*api.Error](err)
		if !expected {
			s.options.Logger.Error("a request failed", "error", err)
			refusal = &api.Error{Code: api.Internal, Message: "a bug in the server: " + err.Error()}
		}
		status = statuses[refusal.Code]
		body, _ = json.Marshal(refusal) // Two texts always encode.
	}
	if status == http.StatusUnauthorized {
		writer.Header().Set("WWW-Authenticate", "Bearer")
	}
	writer.Header().Set("Content-Type", "application/json")
	writer.Header().Set("Cache-Control", "no-store")
	writer.Header().Set("X-Content-Type-Options", "nosniff")
	s.sayVacancy(writer.Header())
	writer.WriteHeader(status)
	_, _ = writer.Write(body) // It fails only for a caller that has gone.
	_, _ = io.WriteString(writer, "\n")
}

// answer makes an endpoint that takes the named query parameters, each once, and no others.
func answer[Answer any](serve func(*call) (Answer, error), parameters ...string) endpoint {
	return func(c *call) (body []byte, err error) {
		if c.query, err = url.ParseQuery(c.URL.RawQuery); err != nil {
			return nil, api.Errorf(api.Invalid, "the request's query: %.300v", err)
		}
		for name, values := range c.query {
			if !slices.Contains(parameters, name) {
				return nil, api.Errorf(api.Invalid, "this route has no parameter %.300q", name)
			}
			if len(values) > 1 {
				return nil, api.Errorf(api.Invalid, "the parameter %s is given more than once", name)
			}
		}
		result, err := serve(c)
		if err != nil {
			return nil, err
		}
		return json.Marshal(result)
	}
}

// exchange makes an endpoint that takes a body of at most maxBytes, or what the caller's role allows.
func exchange[Request, Answer any](maxBytes int64, serve func(*call, Request) (Answer, error)) endpoint {
	return answer(func(c *call) (result Answer, err error) {
		maxBytes := maxBytes
		if c.caller.Role == api.UserRole {
			maxBytes = min(maxBytes, maxUserRequestBytes)
		}
		var body []byte
		if c.ContentLength > maxBytes {
			err = &http.MaxBytesError{Limit: maxBytes}
		} else {
			body, err = io.ReadAll(http.MaxBytesReader(nil, c.Body, maxBytes))
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return result, api.Errorf(api.TooLarge, "the request is larger than the limit of %s", describeSize(maxBytes))
		}
		if err != nil { // The connection's fault, so the caller may try again. An agent exits on Invalid.
			return result, api.Errorf(api.Unavailable, "the request did not arrive whole: %.500v", err)
		}
		var request Request
		if err := strict.Unmarshal(body, &request); err != nil {
			return result, api.Errorf(api.Invalid, "the request's JSON: %.500v", err)
		}
		return serve(c, request)
	})
}

func describeSize(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}

func (c *call) flag(name string) (bool, error) {
	if !c.query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(c.query.Get(name))
	if err != nil {
		return false, api.Errorf(api.Invalid, "%s is true or false, not %.40q", name, c.query.Get(name))
	}
	return value, nil
}

func (c *call) number(name string, bits int) (int64, error) {
	if !c.query.Has(name) {
		return 0, nil
	}
	value, err := strconv.ParseUint(c.query.Get(name), 10, bits)
	if err != nil {
		return 0, api.Errorf(api.Invalid, "%s is a whole number from 0 to %d, not %.40q", name, uint64(1)<<bits-1, c.query.Get(name))
	}
	return int64(value), nil
}
