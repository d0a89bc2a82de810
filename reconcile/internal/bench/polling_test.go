//go:build linux

package bench

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// BenchmarkPolling has 200 users ask each second for what `jobs --mine` shows, on a terminal and in a pipe, among 100,000
// live jobs that do not change. They use TLS: with a new connection each time as the command does, or with one that they keep.
func BenchmarkPolling(b *testing.B) {
	const nodes = busyCluster(5600)
	s := startServerProcess(b, "--tls", simulatedNodes(b, int(nodes), 8))
	s.configure(nodes.configuration())
	running, waiting := nodes.jobs(alike)
	s.submitAll(slices.Concat(running, waiting))
	users := make([]poller, 200)
	for index := range users {
		users[index] = newPoller(b, s, schema.UserName(fmt.Sprint("user-", index)))
	}
	for _, shown := range []struct {
		name  string
		limit int
	}{{"one", 1}, {"terminal", 101}, {"pipe", 0}} {
		b.Run(shown.name, func(b *testing.B) {
			report(b, map[string]float64{
				"%-of-a-core-new":  pollingPercent(b, s, users, shown.limit, (*http.Transport).CloseIdleConnections),
				"%-of-a-core-kept": pollingPercent(b, s, users, shown.limit, func(*http.Transport) {}),
			})
		})
	}
}

// poller is a user's client, and what holds its connection.
type poller struct {
	*client.Client
	transport *http.Transport
}

func newPoller(b *testing.B, s *serverProcess, user schema.UserName) poller {
	token, _, err := s.CreateToken(b.Context(), api.TokenGrant{Name: user, Role: api.UserRole}, 0)
	check(b, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(s.dir, "ca.pem")))(b))
	transport := &http.Transport{TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, ForceAttemptHTTP2: true}
	return poller{must(client.New(client.Options{Server: s.url, Token: token, Transport: transport}))(b), transport}
}

// pollingPercent is the server's part of a core while each user polls once a second. It leaves out the
// first second, in which every user connects.
func pollingPercent(b *testing.B, s *serverProcess, users []poller, limit int, afterPoll func(*http.Transport)) float64 {
	const seconds = 8
	var polls errgroup.Group
	start := time.Now()
	for index, user := range users {
		polls.Go(func() error {
			for second := range 1 + seconds {
				time.Sleep(time.Until(start.Add(time.Duration(second)*time.Second + time.Duration(index)*time.Second/time.Duration(len(users)))))
				jobs, err := user.Jobs(b.Context(), api.JobQuery{JobFilter: api.JobFilter{Mine: true}, Brief: true, Limit: limit})
				if len(jobs) < cmp.Or(limit, 200) {
					return fmt.Errorf("user %d has %d jobs: %w", index, len(jobs), err)
				}
				afterPoll(user.transport)
			}
			return nil
		})
	}
	time.Sleep(time.Second)
	before := s.cpuSeconds()
	check(b, polls.Wait())
	return 100 * (s.cpuSeconds() - before) / seconds
}

// BenchmarkLargeArray is what `jobs` and `wait` fetch of an array of 100,000 that runs.
func BenchmarkLargeArray(b *testing.B) {
	s := startServerProcess(b, simulatedNodes(b, 2000, 8))
	spec := schema.NewJobSpec()
	spec.Command, spec.Replicas, spec.Gang, spec.Resources = []string{"true"}, 100_000, false, schema.Amount{schema.CPU: schema.Whole}
	whole := must(s.Submit(b.Context(), api.SubmitRequest{Jobs: []api.Submission{{Spec: spec}}}))(b)[0]
	whole = must(s.Job(b.Context(), client.ByID(whole.ID)))(b)
	kibibytes := func(job api.Job) float64 { return float64(len(must(json.Marshal(job))(b))) / 1024 }
	var brief, change api.Job
	briefSeconds := secondsOf(func() { brief = must(s.Jobs(b.Context(), api.JobQuery{Brief: true}))(b)[0] })
	must(s.CancelTasks(b.Context(), whole.ID, schema.NewIndexSet(7)))(b)
	changeSeconds := secondsOf(func() {
		change = must(s.WatchJob(b.Context(), client.ByID(whole.ID), api.JobWatch{After: whole.Revision, Changes: true}))(b)
	})
	report(b, map[string]float64{
		"KiB-whole": kibibytes(whole), "KiB-row": kibibytes(brief), "KiB-change": kibibytes(change), "ms-row": 1000 * briefSeconds, "ms-change": 1000 * changeSeconds,
	})
}
