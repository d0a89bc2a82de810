// Package client is clusterctl's API as Go calls.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Client calls one server. It is safe for concurrent use.
type Client struct {
	server  string
	token   api.Token
	timeout time.Duration
	http    *http.Client
}

// Options say which server a Client calls, and how.
type Options struct {
	// Server is a URL such as "http://127.0.0.1:7640".
	Server string
	Token  api.Token
	// Transport, if nil, is net/http's default, but quicker to give up on a host that is down.
	Transport http.RoundTripper
	// Timeout is how long a method waits for an answer, or 0 for 20 seconds. Plan and Apply
	// wait six times as long, and a method that waits for news api.LongPoll longer.
	Timeout time.Duration
}

const (
	defaultTimeout  = 20 * time.Second
	dialTimeout     = 5 * time.Second
	idleConnections = 64
	maxAnswerBytes  = 1 << 30
)

// New returns a client. It does not contact the server.
func New(options Options) (*Client, error) {
	server, err := url.Parse(options.Server)
	if err != nil || server.Hostname() == "" || server.Scheme != "http" && server.Scheme != "https" || strings.ContainsAny(options.Server, "?#") {
		return nil, fmt.Errorf("%q is not a server's URL, such as http://127.0.0.1:7640", options.Server)
	}
	if server.User != nil {
		return nil, errors.New("a server's URL holds no user or password: the token says who calls")
	}
	if strings.ContainsFunc(string(options.Token), func(character rune) bool { return character <= ' ' || character > '~' }) {
		return nil, errors.New("the token is not valid: a token is one word of ASCII characters")
	}
	if options.Transport == nil {
		options.Transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSHandshakeTimeout: dialTimeout,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     api.LongPoll,
		}
	}
	return &Client{
		server:  strings.TrimRight(options.Server, "/"),
		token:   options.Token,
		timeout: cmp.Or(options.Timeout, defaultTimeout),
		http: &http.Client{
			Transport: options.Transport,
			// No route redirects, so the token is never sent on to where a stranger points.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// Request is one call of a route.
type Request struct {
	Route api.Route
	// Name stands in for the route's {wildcard}, if it has one.
	Name  string
	Query url.Values
	// Body, if not nil, is sent as JSON.
	Body any
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// Call sends a request once and decodes the answer. A refusal by the server is an *api.Error.
// The methods of Client cover every route that users need.
func Call[Answer any](ctx context.Context, c *Client, request Request) (Answer, error) {
	var answer Answer
	response, err := c.send(ctx, request)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return answer, c.refusal(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return answer, &unreachableError{server: c.server, cause: err}
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, fmt.Errorf("%s does not answer as a clusterctl server does: %w", c.server, err)
	}
	return answer, nil
}

func (c *Client) refusal(response *http.Response) error {
	refusal := new(api.Error)
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(refusal) == nil && refusal.Code != "" {
		return refusal
	}
	switch response.StatusCode {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &unreachableError{server: c.server, cause: fmt.Errorf("a proxy answered %s", response.Status)}
	default:
		return fmt.Errorf("%s answered %s, which is not how a clusterctl server answers", c.server, response.Status)
	}
}

func (c *Client) send(ctx context.Context, request Request) (*http.Response, error) {
	method, path, _ := strings.Cut(string(request.Route), " ")
	target := c.server + wildcard.ReplaceAllLiteralString(path, url.PathEscape(request.Name))
	if len(request.Query) > 0 {
		target += "?" + request.Query.Encode()
	}
	var body io.Reader
	if request.Body != nil {
		encoded, err := json.Marshal(request.Body)
		if err != nil {
			return nil, err
		}
		if len(encoded) > api.MaxRequestBytes {
			return nil, &api.Error{Code: api.TooLarge, Message: fmt.Sprintf("the request is larger than the limit of %d MiB", api.MaxRequestBytes>>20)}
		}
		body = bytes.NewReader(encoded)
	}
	outgoing, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Authorization", "Bearer "+string(c.token))
	outgoing.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(outgoing)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, &unreachableError{server: c.server, cause: failure.Err}
	}
	return response, err
}
