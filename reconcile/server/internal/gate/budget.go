package gate

import (
	"errors"
	"sync"
)

// smallBytes is what a body may hold even when the server is full, so that heartbeats get through.
const smallBytes = 64 << 10

var errBusy = errors.New("too many large requests and answers are under way; try again")

// Budget counts the bytes of the bodies in flight. It counts what has arrived and not what was
// announced, and never waits, so a slow client holds no more than it has sent. A body is refused
// once a limit has been reached, so one answer may be larger than any limit.
type Budget struct {
	// Total is the limit for all callers together, and PerToken that for each.
	Total, PerToken int

	mutex   sync.Mutex
	used    int
	byToken map[string]int
}

// account is one request's part of a Budget. A forwarded body may be read after its handler has returned.
type account struct {
	budget   *Budget
	token    string
	held     int
	isClosed bool
}

func (a *account) take(bytes int) error {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if a.isClosed || bytes == 0 {
		return nil
	}
	if a.held+bytes > smallBytes && (b.used >= b.Total || b.byToken[a.token] >= b.PerToken) {
		return errBusy
	}
	if b.byToken == nil {
		b.byToken = map[string]int{}
	}
	a.held += bytes
	b.used += bytes
	b.byToken[a.token] += bytes
	return nil
}

// release gives back all that the request holds.
func (a *account) release(forGood bool) {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.used -= a.held
	if left := b.byToken[a.token] - a.held; left > 0 {
		b.byToken[a.token] = left
	} else {
		delete(b.byToken, a.token)
	}
	a.held, a.isClosed = 0, forGood
}
