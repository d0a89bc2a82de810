//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/output"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// maxLogRequests is how many are served at once. More wait their turn.
const maxLogRequests = 1024

// serveLogs answers requests for output until ctx ends. It leaves it to the sync to act on a refusal.
func (a *agent) serveLogs(ctx context.Context) {
	var retry client.BackOff
	slots := make(chan struct{}, maxLogRequests)
	for ctx.Err() == nil {
		requests, err := call[[]protocol.LogRequest](ctx, a, protocol.LogRequestsRoute, struct{}{})
		if err != nil {
			retry.Wait(ctx, client.LongestRetryPause, a.isBack)
			continue
		}
		retry = client.BackOff{}
		for _, request := range requests {
			if request.Stream != nil { // The server bounds their number.
				a.workers.Go(func() { a.serveStream(ctx, request) })
				continue
			}
			slots <- struct{}{}
			a.workers.Go(func() {
				defer func() { <-slots }()
				a.answer(ctx, request)
			})
		}
	}
}

func (a *agent) answer(ctx context.Context, request protocol.LogRequest) {
	page, err := a.awaitPage(ctx, request)
	answer := protocol.LogAnswer{ID: request.ID, Page: page}
	if err != nil {
		answer.Error = err.Error()
	}
	// The reader asks again for a page that does not arrive.
	if _, err := call[struct{}](ctx, a, protocol.LogAnswerRoute, answer); err != nil {
		a.Logger.Debug("cannot deliver output", "attempt", request.Attempt.String(), "error", err)
	}
}

func (a *agent) awaitPage(ctx context.Context, request protocol.LogRequest) (api.LogPage, error) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(request.Wait), api.LongPoll))
	defer cancel()
	news, leave := a.readers.join(request.Attempt)
	defer leave()
	for {
		page, err := a.readPage(request)
		request.Offset, request.Tail = page.NextOffset, nil
		if err != nil || page.Done || len(page.Chunks) > 0 {
			return page, err
		}
		select {
		case <-news:
		case <-ctx.Done():
			return page, nil
		}
	}
}

func (a *agent) readPage(request protocol.LogRequest) (api.LogPage, error) {
	page := api.LogPage{Attempt: request.Attempt.Number, Chunks: []api.LogChunk{}, NextOffset: request.Offset}
	dir := a.directory.AttemptDir(request.Attempt)
	// The record is read first: once it has an exit, the output is whole.
	record := supervisor.ReadRecord(dir)
	stored, err := readOutput(dir, request, record.OutputEnd)
	switch {
	case errors.Is(err, fs.ErrNotExist) && request.Ended:
		return page, errors.New("the attempt left no output here: it never started, keep_finished has passed, or the node needed the room")
	case errors.Is(err, fs.ErrNotExist):
		return page, nil
	case err != nil:
		return page, fmt.Errorf("cannot read the output: %w", err)
	}
	for _, chunk := range stored.Chunks {
		switch stream, last := api.Stream(chunk.Stream), len(page.Chunks)-1; {
		case chunk.IsGap:
			page.Chunks = append(page.Chunks, api.LogChunk{Stream: stream, Data: chunk.Data, IsGap: true})
		case request.Timestamps:
			page.Chunks = append(page.Chunks, api.LogChunk{Stream: stream, Data: chunk.Data, Time: chunk.Time})
		case last >= 0 && page.Chunks[last].Stream == stream && !page.Chunks[last].IsGap:
			page.Chunks[last].Data = append(page.Chunks[last].Data, chunk.Data...)
		default:
			page.Chunks = append(page.Chunks, api.LogChunk{Stream: stream, Data: chunk.Data})
		}
	}
	page.NextOffset = stored.Next
	page.Done = !stored.More && (record.Exit != nil || request.Ended)
	return page, nil
}

func readOutput(dir string, request protocol.LogRequest, end int64) (output.Page, error) {
	if request.Tail == nil {
		return output.Read(dir, max(0, request.Offset), end)
	}
	offset, err := output.TailOffset(dir, *request.Tail)
	if err != nil {
		return output.Page{}, err
	}
	return output.Read(dir, offset, end)
}

// logReaders are the requests that wait for an attempt's output or end.
type logReaders struct {
	mutex   sync.Mutex
	waiting map[schema.AttemptID][]signal
}

func (r *logReaders) join(id schema.AttemptID) (news signal, leave func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.waiting == nil {
		r.waiting = map[schema.AttemptID][]signal{}
	}
	news = newSignal()
	r.waiting[id] = append(r.waiting[id], news)
	return news, func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.waiting[id] = slices.DeleteFunc(r.waiting[id], func(other signal) bool { return other == news })
		if len(r.waiting[id]) == 0 {
			delete(r.waiting, id)
		}
	}
}

func (r *logReaders) wake(id schema.AttemptID) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, news := range r.waiting[id] {
		news.raise()
	}
}
