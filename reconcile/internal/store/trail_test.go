package store

import (
	"slices"
	"testing"
)

func TestAFloodOfJobsEventsExpiresOnlyThose(t *testing.T) {
	store := open(t, Options{Dir: t.TempDir()})
	term, state := lead(t, store)
	add := func(name TrailName, count int, at Milliseconds) {
		events := make([]Event, count)
		for index := range events {
			events[index] = Event{ID: state.Trails.LastID() + EventID(index+1), At: at, Kind: "end"}
		}
		var batch Batch
		batch.AddEvents(&state.Trails, name, events)
		commit(t, term, &batch)
	}
	add(ActsTrail, 2*eventsPerPage, 10)
	add(JobsTrail, 4*eventsPerPage, 20)
	add(ActsTrail, eventsPerPage, 30)
	add(ActsTrail, 1, 40)
	expire := func(name TrailName, before Milliseconds, maxBytes int, wantActs, wantJobs int) {
		t.Helper()
		var batch Batch
		batch.ExpireEvents(&state.Trails, name, before, maxBytes)
		commit(t, term, &batch)
		loaded := must(store.Load(t.Context()))(t).Trails
		if len(loaded.Acts.Pages) != wantActs || len(loaded.Jobs.Pages) != wantJobs || !slices.Equal(loaded.Jobs.Pages, state.Trails.Jobs.Pages) {
			t.Errorf("the pages are %+v and %+v", loaded.Acts.Pages, loaded.Jobs.Pages)
		}
		if last := loaded.LastID(); last != 7*eventsPerPage+1 {
			t.Errorf("the last id is %d", last)
		}
	}
	expire(JobsTrail, 0, state.Trails.Jobs.Pages[3].Bytes*5/2, 3, 2)
	expire(ActsTrail, 11, 1<<30, 1, 2)
	expire(JobsTrail, 99, 0, 1, 1)
}
