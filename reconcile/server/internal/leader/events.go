package leader

import (
	"cmp"
	"context"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/auth"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/trail"
)

// followPause spaces out the looks of one who waits for events, so that many followers cost a busy cluster little.
const followPause = 100 * time.Millisecond

// Events returns the newest that a query chooses. Only the copy of the trails is made in the loop.
func (l *Leader) Events(ctx context.Context, caller auth.Caller, query api.EventQuery) (page api.EventPage, _ error) {
	query.Limit = cmp.Or(query.Limit, api.MaxEventsPerPage)
	for deadline := time.Now().Add(api.LongPoll); ; {
		copied, err := visit(ctx, l, nil, func(s *state) (trail.Copy, error) { return s.trail.Copy(), nil })
		if err == nil {
			err = l.readHistory(ctx, func() (err error) {
				page, err = copied.Read(ctx, l.term, caller, query)
				return err
			})
		}
		if err != nil || len(page.Events) > 0 || !query.Wait || !l.await(ctx, copied.News, time.Until(deadline)) || time.Now().After(deadline) {
			return page, err
		}
		query.After = page.Last
		l.await(ctx, nil, followPause)
	}
}

// NoteRead records that a caller has taken something out of the cluster. A store that is full
// records nothing, and must still be readable.
func (l *Leader) NoteRead(ctx context.Context, caller auth.Caller, kind api.EventKind, message string) error {
	if l.full != nil {
		return nil
	}
	_, err := visit(ctx, l, func(s *state) error {
		s.trail.Act(caller, kind, message)
		return nil
	}, noAnswer)
	return err
}
