package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// download copies an answer's body as it is. It takes as long as it makes progress, and is
// tried again only while nothing has been written.
func (c *Client) download(ctx context.Context, request Request, to io.Writer) error {
	var broken error
	err := c.repeat(ctx, func() error {
		limit := planTimeouts * c.timeout
		watched, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		stall := time.AfterFunc(limit, func() { cancel(silenceError(limit)) })
		defer stall.Stop()
		sink := &progress{to: to, made: func() { stall.Reset(limit) }}
		err := c.exchange(watched, request, func(server string, body io.Reader) error {
			if _, err := io.Copy(sink, body); err != nil && sink.err == nil {
				return &unreachableError{server: server, cause: fmt.Errorf("the download broke off: %w", err)}
			}
			return nil
		})
		if err = explainEnd(ctx, watched, err); sink.begun {
			broken, err = errors.Join(sink.err, err), nil
		}
		return err
	})
	return errors.Join(err, broken)
}

// progress tells of each write, and keeps its writer's failure apart from the connection's.
type progress struct {
	to    io.Writer
	made  func()
	begun bool
	err   error
}

func (p *progress) Write(data []byte) (written int, err error) {
	p.begun = true
	defer p.made()
	written, p.err = p.to.Write(data)
	return written, p.err
}
