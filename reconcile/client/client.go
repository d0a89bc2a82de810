package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

// Client calls one cluster. It keeps to one of its servers until that fails. It is safe for
// concurrent use.
type Client struct {
	servers *servers
	token   api.Token
	timeout time.Duration
	onNewCA func(api.Token)
}

// Options say which servers a Client calls, and how.
type Options struct {
	// Server is a URL such as "https://head-1:7640", or several with commas between them.
	// http is for loopback only.
	Server string
	// Locate, if not nil, is asked before each request where the one server is now. Its error is
	// ErrNoServer if that is surely not running.
	Locate func() (string, error)
	// Token's fingerprint names the CA to trust. With none, the system's CAs are trusted.
	Token api.Token
	// Transport, if not nil, carries the requests, and answers for their secrecy.
	Transport http.RoundTripper
	// Timeout is how long a method waits for an answer, or 0 for 20 seconds. Plan and Apply
	// wait six times as long, and a method that waits for news api.LongPoll longer.
	Timeout time.Duration
	// OnNewCA, if not nil, is called once with the RenewedToken when a server tells of a new CA.
	// A client from WithToken does not call it.
	OnNewCA func(renewed api.Token)
}

const (
	defaultTimeout = 20 * time.Second
	maxAnswerBytes = 1 << 30
)

// New returns a client. It does not contact a server.
func New(options Options) (*Client, error) {
	servers, err := newServers(options)
	if err != nil {
		return nil, err
	}
	if err := checkToken(options.Token); err != nil {
		return nil, err
	}
	return &Client{servers: servers, token: options.Token, timeout: cmp.Or(options.Timeout, defaultTimeout), onNewCA: options.OnNewCA}, nil
}

// WithToken returns a client of the same servers that calls with another token. If that has no
// fingerprint, the present one stays. The two share connections while they trust the same CA.
func (c *Client) WithToken(token api.Token) *Client {
	if _, fingerprint := token.Split(); fingerprint == "" {
		_, present := c.token.Split()
		token = token.Trusting(present)
	}
	return &Client{servers: c.servers, token: token, timeout: c.timeout}
}

// Request is one call of a route.
type Request struct {
	Route api.Route
	// Name stands in for the route's {wildcard}, if it has one.
	Name  string
	Query url.Values
	// Body, if not nil, is sent as JSON.
	Body any
	// upgraded, if not nil, asks for a stream, and takes the answer that has its connection.
	upgraded func(*http.Response)
}

var wildcard = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\w+\}`) })

// Call sends a request once and decodes the answer. A refusal by the server is an *api.Error.
// If the server cannot be reached or cannot serve, the next call goes to the next one.
// The methods of Client cover every route that users need.
func Call[Answer any](ctx context.Context, c *Client, request Request) (Answer, error) {
	var answer Answer
	err := c.exchange(ctx, request, func(server string, body io.Reader) error {
		encoded, err := io.ReadAll(io.LimitReader(body, maxAnswerBytes))
		if err != nil {
			return &unreachableError{server: server, cause: err}
		}
		if err := json.Unmarshal(encoded, &answer); err != nil {
			return fmt.Errorf("%s does not answer as a clusterctl server does: %w", server, err)
		}
		return nil
	})
	return answer, err
}

// exchange sends a request to the present server, and has read take an answer that is no refusal.
func (c *Client) exchange(ctx context.Context, request Request, read func(server string, body io.Reader) error) error {
	sent := time.Now()
	turn, server, err := c.servers.present()
	if err != nil {
		c.servers.vacancy.note(c.servers.indexOf(turn), sent, nil, err)
		return err
	}
	sending, giveUp := context.WithCancel(ctx)
	defer giveUp()
	response, err := c.send(sending, server, request, giveUp)
	c.servers.vacancy.note(c.servers.indexOf(turn), sent, response, err)
	if err == nil && request.upgraded != nil && response.StatusCode == http.StatusSwitchingProtocols {
		request.upgraded(response)
		return nil
	}
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode/100 == 2 {
			err = read(server.String(), response.Body)
		} else {
			err = refusalIn(server.String(), response)
		}
	}
	_, refused := errors.AsType[*api.Error](err)
	switch {
	case err == nil, errors.Is(context.Cause(ctx), context.Canceled), refused && !IsTemporary(err):
	case refused && response != nil && response.Header.Get("Retry-After") == "0": // The leader has failed, and this server has not.
	default:
		c.servers.pass(turn)
	}
	return err
}

func refusalIn(server string, response *http.Response) error {
	refusal := new(api.Error)
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(refusal) == nil && refusal.Code != "" {
		return withUpgradeAdvice(refusal)
	}
	switch response.StatusCode {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &unreachableError{server: server, cause: fmt.Errorf("a proxy answered %s", response.Status)}
	default:
		return fmt.Errorf("%s answered %s, which is not how a clusterctl server answers", server, response.Status)
	}
}

// send follows no redirect, so the token never goes on to where a stranger points.
func (c *Client) send(ctx context.Context, server *url.URL, request Request, giveUp func()) (*http.Response, error) {
	if err := checkToken(c.token); err != nil {
		return nil, err
	}
	outgoing, err := request.encode(ctx, server)
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Authorization", "Bearer "+string(c.token))
	outgoing.Header.Set("Content-Type", "application/json")
	if request.upgraded != nil {
		outgoing.Header.Set("Connection", "Upgrade")
		outgoing.Header.Set("Upgrade", api.StreamProtocol)
	}
	_, fingerprint := c.RenewedToken().Split()
	response, err := c.servers.roundTrip(outgoing, server, fingerprint, giveUp)
	if err == nil {
		c.noteNewCA(response)
	}
	return response, err
}

func (r Request) encode(ctx context.Context, server *url.URL) (*http.Request, error) {
	method, path, _ := strings.Cut(string(r.Route), " ")
	target := server.String() + wildcard().ReplaceAllLiteralString(path, url.PathEscape(r.Name))
	if len(r.Query) > 0 {
		target += "?" + r.Query.Encode()
	}
	if r.Body == nil {
		return http.NewRequestWithContext(ctx, method, target, nil)
	}
	encoded, err := json.Marshal(r.Body)
	if err != nil {
		return nil, err
	}
	if len(encoded) > api.MaxRequestBytes {
		return nil, &api.Error{Code: api.TooLarge, Message: fmt.Sprintf("the request is larger than the limit of %d MiB", api.MaxRequestBytes>>20)}
	}
	return http.NewRequestWithContext(ctx, method, target, bytes.NewReader(encoded))
}
