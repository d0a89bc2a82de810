//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// BenchmarkPolling has 200 users ask each second for what `jobs --mine` shows, on a terminal and in a pipe, among 100,000 live jobs.
func BenchmarkPolling(b *testing.B) {
	const nodes, pollers, seconds = busyCluster(5600), 200, 10
	s := startServerProcess(b, simulatedNodes(b, int(nodes), 8))
	s.configure(nodes.configuration())
	running, waiting := nodes.jobs(alike)
	s.submitAll(slices.Concat(running, waiting))
	var users []*client.Client
	for index := range pollers {
		token, _, err := s.CreateToken(b.Context(), api.TokenGrant{Name: schema.UserName(fmt.Sprint("user-", index)), Role: api.UserRole}, 0)
		check(b, err)
		users = append(users, must(client.New(client.Options{Server: s.url, Token: token}))(b))
	}
	for name, limit := range map[string]int{"terminal": 101, "pipe": 0} {
		b.Run(name, func(b *testing.B) {
			var polls errgroup.Group
			before, start := s.cpuSeconds(), time.Now()
			for index, user := range users {
				polls.Go(func() error {
					for second := range seconds {
						time.Sleep(time.Until(start.Add(time.Duration(second)*time.Second + time.Duration(index)*time.Second/pollers)))
						if jobs, err := user.Jobs(b.Context(), api.JobQuery{JobFilter: api.JobFilter{Mine: true}, Brief: true, Limit: limit}); len(jobs) < 100 {
							return fmt.Errorf("user %d has %d jobs: %w", index, len(jobs), err)
						}
					}
					return nil
				})
			}
			check(b, polls.Wait())
			report(b, map[string]float64{"%-of-a-core": 100 * (s.cpuSeconds() - before) / seconds})
		})
	}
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
