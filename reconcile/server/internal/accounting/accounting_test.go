package accounting

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

func at(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func TestWhatAnAttemptIsCharged(t *testing.T) {
	const placed, now, day = 1_000_000, 1_000_100, 86_400
	exit := func(kind schema.ExitKind, seconds int64) *schema.Exit {
		return &schema.Exit{Kind: kind, At: at(seconds)}
	}
	evicted, cancelled := &schema.Stop{Cause: schema.StopEvicted}, &schema.Stop{Cause: schema.StopCancelled}
	for name, test := range map[string]struct {
		attempt schema.Attempt
		want    string
	}{
		"still starting":                      {schema.Attempt{}, "nothing"},
		"never started":                       {schema.Attempt{Exit: exit(schema.ExitMisplaced, now)}, "nothing"},
		"running":                             {schema.Attempt{StartedAt: at(placed + 2)}, "2-100"},
		"running, by a slow clock":            {schema.Attempt{StartedAt: at(placed - day)}, "0-100"},
		"running, by a fast clock":            {schema.Attempt{StartedAt: at(placed + day)}, "0-100"},
		"ended while no server ran":           {schema.Attempt{StartedAt: at(placed + 2), Exit: exit(schema.ExitOwn, placed+12)}, "2-12"},
		"ended, by a slow clock":              {schema.Attempt{StartedAt: at(placed - day), Exit: exit(schema.ExitOwn, placed-day+10)}, "0-10"},
		"ended, by a fast clock":              {schema.Attempt{StartedAt: at(placed + day), Exit: exit(schema.ExitOwn, placed+day+10)}, "0-10"},
		"the clock jumped ahead":              {schema.Attempt{StartedAt: at(placed + 2), Exit: exit(schema.ExitOwn, placed+day)}, "0-100"},
		"the clock jumped back":               {schema.Attempt{StartedAt: at(placed + 2), Exit: exit(schema.ExitOwn, placed-day)}, "nothing"},
		"lost":                                {schema.Attempt{StartedAt: at(placed + 2), Exit: exit(schema.ExitLost, now)}, "2-100"},
		"lost while no server ran":            {schema.Attempt{StartedAt: at(placed + 2), Exit: exit(schema.ExitLost, placed+12)}, "2-12"},
		"lost, by a fast clock":               {schema.Attempt{StartedAt: at(placed + day), Exit: exit(schema.ExitLost, now)}, "0-100"},
		"reinstated":                          {schema.Attempt{StartedAt: at(placed + 2), ReinstatedAt: at(placed + 60)}, "60-100"},
		"reinstated, by a slow clock":         {schema.Attempt{StartedAt: at(placed - day), ReinstatedAt: at(placed + 60), Exit: exit(schema.ExitOwn, placed-day+70)}, "60-70"},
		"ended while its node was lost":       {schema.Attempt{StartedAt: at(placed + 2), ReinstatedAt: at(now), Exit: exit(schema.ExitOwn, placed+50)}, "nothing"},
		"cancelled":                           {schema.Attempt{StartedAt: at(placed), Stop: cancelled, Exit: exit(schema.ExitStopped, now)}, "0-100"},
		"evicted":                             {schema.Attempt{StartedAt: at(placed), Stop: evicted, Exit: exit(schema.ExitStopped, now)}, "0-100 lost"},
		"in its grace":                        {schema.Attempt{StartedAt: at(placed), Stop: evicted}, "0-100"},
		"done before the eviction reached it": {schema.Attempt{StartedAt: at(placed), Stop: evicted, Exit: exit(schema.ExitOwn, now)}, "0-100"},
	} {
		test.attempt.PlacedAt = at(placed)
		got := "nothing"
		for _, charge := range AppendCharges(nil, &schema.Job{Spec: new(schema.JobSpec)}, &test.attempt, "", "", at(now)) {
			if got = fmt.Sprint(charge.Start/1000-placed, "-", charge.End/1000-placed); charge.Evicted {
				got += " lost"
			}
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestEachStintIsChargedWhereItWasSpent(t *testing.T) {
	stints := []schema.Stint{{Queue: "old", Pool: "a", Until: at(20)}, {Queue: "old", Pool: "b", Until: at(50)}}
	evicted := &schema.Stop{Cause: schema.StopEvicted}
	for want, attempt := range map[string]schema.Attempt{
		"old a 12-20, old b 20-50, new c 50-100":               {StartedAt: at(12)},
		"old b 30-50, new c 50-100":                            {StartedAt: at(30)},
		"old a 15-20, old b 20-50, new c 50-100":               {StartedAt: at(12), ChargedUntil: at(15)},
		"old a 12-20, old b 20-40":                             {StartedAt: at(12), Exit: &schema.Exit{Kind: schema.ExitOwn, At: at(40)}},
		"old a 12-20 lost, old b 20-50 lost, new c 50-60 lost": {StartedAt: at(12), Stop: evicted, Exit: &schema.Exit{Kind: schema.ExitStopped, At: at(60)}},
	} {
		attempt.PlacedAt, attempt.Stints = at(10), stints
		var got []string
		for _, charge := range AppendCharges(nil, &schema.Job{Spec: &schema.JobSpec{Queue: "new"}}, &attempt, "c", "", at(100)) {
			text := fmt.Sprintf("%s %s %d-%d", charge.Queue, charge.Pool, charge.Start/1000, charge.End/1000)
			if charge.Evicted {
				text += " lost"
			}
			got = append(got, text)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func gpuCharge(job schema.JobID, name schema.JobName, queue schema.QueueName, user schema.UserName, gpus schema.Quantity, from, to store.Milliseconds) store.Charge {
	account := store.Account{Queue: queue, User: user, Pool: "a100", Resources: schema.Amount{schema.GPU: gpus}}
	return store.Charge{Account: account, Job: job, Name: name, Start: from * 1000, End: to * 1000}
}

func TestSums(t *testing.T) {
	spec := schema.NewSpec()
	spec.Queues = map[schema.QueueName]schema.Queue{"research": {}, "nlp": {Parent: "research"}, "adhoc": {}}
	charges := []store.Charge{
		gpuCharge(1, "train", "nlp", "bob", 2000, 100, 200),
		gpuCharge(1, "train", "nlp", "bob", 2000, 300, 400),
		gpuCharge(10, "train", "adhoc", "ann", 500, 150, 350),
		gpuCharge(2, "", "removed", "ann", 1000, 10, 20),
	}
	charges[0].Evicted = true
	for want, query := range map[string]api.UsageQuery{
		"adhoc 100/0, nlp 400/200, removed 10/0": {},
		"adhoc 50/0, nlp 100/100":                {Since: at(150), Until: at(250)},
		"adhoc 15/0, nlp 160/160, removed 10/0, adhoc 60/0, nlp 40/40, adhoc 25/0, nlp 200/0": {Splits: []time.Time{at(180), at(300)}},
		"adhoc 25/0, nlp 200/0":                              {Since: at(300)},
		"adhoc ann 100/0, removed ann 10/0, nlp bob 400/200": {By: []api.UsageKey{api.ByUser, api.ByQueue}},
		"a100 510/200":                                       {By: []api.UsageKey{api.ByPool}},
		"1 train 400/200, 2 10/0, 10 train 100/0":            {By: []api.UsageKey{api.ByJob}},
		"adhoc 100/0, nlp 400/200":                           {Job: "train"},
		"adhoc 100/0":                                        {Job: "10"},
		"nlp 400/200":                                        {Queue: "research"},
		"removed 10/0":                                       {Queue: "removed", User: "ann"},
		"":                                                   {Queue: "nlp", User: "ann"},
	} {
		sum := NewSum(query, spec, 0, at(1000))
		if err := errors.Join(Check(query), sum.Add(charges)); err != nil {
			t.Fatal(err)
		}
		var rows []string
		usage, total := sum.Usage(), 0.0
		for _, row := range usage.Rows {
			keys := fmt.Sprintln(row.Queue, row.User, row.Pool, strings.TrimPrefix(row.Job.String(), "0"), row.Name)
			rows = append(rows, fmt.Sprint(strings.Join(strings.Fields(keys), " "), " ", row.Seconds[schema.GPU], "/", row.Lost[schema.GPU]))
			total += row.Seconds[schema.GPU]
		}
		if got := strings.Join(rows, ", "); got != want || usage.Total.Seconds[schema.GPU] != total {
			t.Errorf("%+v: got %s with a total of %v, want %s", query, got, usage.Total, want)
		}
	}
}

func TestAYearOfTerabytesIsSummedExactly(t *testing.T) {
	const year = 365 * 86_400
	charge := store.Charge{Account: store.Account{Resources: schema.Amount{schema.Memory: 2 << 40, "nec.com/ve": 3}}, End: year * 1000}
	sum := NewSum(api.UsageQuery{}, schema.NewSpec(), 0, at(year))
	if err := sum.Add([]store.Charge{charge, charge}); err != nil {
		t.Fatal(err)
	}
	want := api.ResourceSeconds{schema.CPU: 0, schema.GPU: 0, schema.Memory: (4 << 40) * year, "nec.com/ve": 6 * year}
	if difference := cmp.Diff(want, sum.Usage().Total.Seconds); difference != "" {
		t.Error(difference)
	}
}

func TestAnAnswerStartsWhereTheLedgerIsWholeAndEndsNow(t *testing.T) {
	for since, want := range map[int64]api.Usage{100: {Since: at(150), Expired: true}, 150: {Since: at(150)}, 160: {Since: at(160)}, 500: {Since: at(180)}} {
		sum := NewSum(api.UsageQuery{Since: at(since), Until: at(900)}, schema.NewSpec(), 150_000, at(180))
		if err := sum.Add([]store.Charge{gpuCharge(1, "", "q", "", 1000, 0, 180)}); err != nil {
			t.Fatal(err)
		}
		got := sum.Usage()
		if got.Since != want.Since || got.Expired != want.Expired || got.Until != at(180) || got.Total.Seconds[schema.GPU] != got.Until.Sub(got.Since).Seconds() {
			t.Errorf("since %d: got %+v", since, got)
		}
	}
}

func TestAPeriodThatHasExpiredWhollyIsEmpty(t *testing.T) {
	got := NewSum(api.UsageQuery{Since: at(10), Until: at(20)}, schema.NewSpec(), 150_000, at(180)).Usage()
	if got.Since != at(20) || got.Until != at(20) || !got.Expired {
		t.Errorf("got %+v", got)
	}
}

func TestTooManyRowsAreRefused(t *testing.T) {
	charges := make([]store.Charge, maxRows+1)
	for index := range charges {
		charges[index] = store.Charge{Job: schema.JobID(index), End: 1}
	}
	sum := NewSum(api.UsageQuery{By: []api.UsageKey{api.ByJob}}, schema.NewSpec(), 0, at(1))
	if err := sum.Add(charges[:maxRows]); err != nil {
		t.Error(err)
	}
	if refusal, _ := errors.AsType[*api.Error](sum.Add(charges[maxRows:])); refusal == nil || refusal.Code != api.TooLarge {
		t.Errorf("got %v", refusal)
	}
}
