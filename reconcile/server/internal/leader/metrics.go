package leader

import (
	"context"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/server/internal/metrics"
	"github.com/clusterctl/clusterctl/reconcile/server/internal/packed"
)

const (
	// scrapeTimeout bounds the wait for the loop. A scrape outlives its caller, since others share it.
	scrapeTimeout = time.Minute
	// reasonsPerScrape is half of Prometheus's default timeout. A scrape leaves unknown what it has not learnt by then.
	reasonsPerScrape = 5 * time.Second
)

// Metrics returns this server's page. Callers that come while one is being made share it.
func (l *Leader) Metrics(ctx context.Context) (packed.Body, error) {
	page, err, _ := l.scrapes.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scrapeTimeout)
		defer cancel()
		return l.scrape(ctx)
	})
	return page.(packed.Body), err
}

func (l *Leader) scrape(ctx context.Context) (packed.Body, error) {
	server := metrics.Server{Leads: l.full == nil, StoreIsFull: l.full != nil}
	if !l.showsCluster {
		return metrics.Render(server)
	}
	cluster, err := visit(ctx, l, nil, func(s *state) (*metrics.Cluster, error) { return s.reader.Metrics(), nil })
	if err != nil {
		return nil, err
	}
	cluster.Waiting, err = l.CountReasons(ctx, cluster.Cohorts, reasonsPerScrape)
	if err != nil {
		return nil, err
	}
	server.Cluster = cluster
	return metrics.Render(server)
}
