// Package client is clusterctl's API as Go calls.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Client calls one server. It is safe for concurrent use.
type Client struct {
	server string
	token  api.Token
	http   *http.Client
}

// Options say which server a Client calls, and how.
type Options struct {
	// Server is a URL such as "http://127.0.0.1:7640".
	Server string
	Token  api.Token
	// Transport, if nil, is net/http's default.
	Transport http.RoundTripper
}

// New returns a client. It does not contact the server.
func New(options Options) (*Client, error) {
	server, err := url.Parse(options.Server)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a server's URL, such as http://127.0.0.1:7640", options.Server)
	}
	return &Client{
		server: strings.TrimSuffix(options.Server, "/"),
		token:  options.Token,
		http:   &http.Client{Transport: options.Transport},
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
		refusal := new(api.Error)
		if json.NewDecoder(response.Body).Decode(refusal) != nil || refusal.Code == "" {
			return answer, fmt.Errorf("%s answered %s, which is not how a clusterctl server answers", c.server, response.Status)
		}
		return answer, refusal
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer, fmt.Errorf("reading the answer of %s: %w", c.server, err)
	}
	return answer, nil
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
		return nil, fmt.Errorf("cannot reach the server at %s: %w", c.server, failure.Err)
	}
	return response, err
}
