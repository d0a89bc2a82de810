package render

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

func TestAPeriodThatHasExpiredIsNotCalledIdle(t *testing.T) {
	until := time.Now()
	for since, want := range map[time.Time]string{until: "Nothing is kept", until.Add(-time.Hour): "no such task ran"} {
		if got := UsageFooter(api.Usage{Since: since, Until: until, Expired: true}); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
