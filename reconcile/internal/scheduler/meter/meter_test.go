package meter

import (
	"math"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/schema"
)

const day = 24 * time.Hour

func TestPastUseHalves(t *testing.T) {
	decay, start := Decay(day), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	busy := decay.WithRate(schema.Meter{}, schema.Amount{schema.GPU: 8000}, start)
	idle := decay.WithRate(busy, nil, start.Add(day))
	for days, want := range map[int]float64{1: 4000, 2: 2000, 3: 1000, 1 + forgottenAfter: 0} {
		if got := decay.Mean(idle, schema.GPU, start.AddDate(0, 0, days)); got != want {
			t.Errorf("on day %d the mean is %v, want %v", days, got, want)
		}
	}
}

func TestAnAllowanceFollowsTheZonesCalendar(t *testing.T) {
	zone, err := schema.TimeZone("Europe/Berlin").Location()
	if err != nil {
		t.Fatal(err)
	}
	budget := Budget{&schema.Allowance{GPUHours: 100, Period: schema.Week}, zone}
	saturday := time.Date(2030, 3, 30, 12, 0, 0, 0, zone) // Summer time begins that night.
	monday := time.Date(2030, 4, 1, 0, 0, 0, 0, zone)
	running := budget.WithRate(schema.Meter{}, 4*schema.Whole, saturday)
	for _, test := range []struct {
		at, runsOut time.Time
		left        float64
	}{
		{saturday.Add(10 * time.Hour), saturday.Add(25 * time.Hour), 60},
		{saturday.Add(25 * time.Hour), time.Time{}, 0},
		{monday, monday.Add(25 * time.Hour), 100},
	} {
		got := budget.Balance(running, test.at)
		if math.Abs(got.Left-test.left) > 1e-9 || got.IsSpent != (test.left == 0) || !got.RunsOutAt.Equal(test.runsOut) {
			t.Errorf("at %s: got %+v", test.at, got)
		}
	}
	if got := budget.Balance(running, saturday).RenewsAt; !got.Equal(monday) {
		t.Errorf("it renews at %s", got)
	}
}
