//go:build linux && cgo

package chaos

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/schema"
)

// The short run of this seed has every harm. It kills a leading server, and loses a node with its tasks.
var (
	seed       = flag.Uint64("seed", 26975, "chooses the faults, the jobs and the applies")
	faultCount = flag.Int("faults", 9, "how many faults strike")
)

func TestNothingIsLostOrDoneTwiceUnderFaults(t *testing.T) {
	skipUnlessEquipped(t)
	c := newCluster(t)
	w := newWitness(c)
	f := startFlow(c, w, *seed)
	w.awaitPlacement(time.Now())

	rounds, times := drawRounds(*seed, *faultCount), failovers{}
	for number, round := range rounds {
		c.play(number, round, w, times)
		if c.checkInvariants(); t.Failed() {
			t.Fatalf("seed %d failed in round %d", *seed, number+1)
		}
	}
	f.finish()
	c.checkInvariants()

	out := os.Stdout
	fmt.Fprintf(out, "Seed %d: %d faults in %d rounds, and the invariants checked after each round\n", *seed, *faultCount, len(rounds))
	f.auditJobs(out)
	f.auditApplies(out)
	records := c.readRecords()
	auditRecords(out, w, records)
	f.auditOrder(out, records)
	auditRollouts(out, w, records)
	f.auditUsage(out, w)
	times.write(out)
}

func (c *cluster) checkInvariants() {
	var state *store.State
	await(c.t, "etcd to be read", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), patience/4)
		defer cancel()
		opened, err := store.Open(ctx, store.Options{Endpoints: each(c.members, memberURL)})
		if err == nil {
			defer func() { _ = opened.Close() }()
			state, err = opened.Load(ctx)
		}
		if err != nil {
			c.t.Log(err)
		}
		return err == nil
	})
	snapshot := state.Snapshot()
	// The applies change no limit or rule, so every attempt that has been placed must obey the present ones.
	isPlaced := func(id schema.AttemptID) bool {
		return slices.ContainsFunc(snapshot.Jobs, func(job schema.Job) bool {
			return job.ID == id.Job && id.Task < len(job.Tasks) && job.Tasks[id.Task].Attempt.Number >= id.Number
		})
	}
	if err := invariant.Check(snapshot, invariant.Scope{IsNew: isPlaced}); err != nil {
		c.t.Error(err)
	}
}

func (times failovers) write(out io.Writer) {
	for _, part := range parts {
		for _, harm := range harms {
			if sorted := slices.Sorted(slices.Values(times[failover{part, harm.name}])); len(sorted) > 0 {
				fmt.Fprintf(out, "Placing again after the leading %s was %s: median %.1f s, longest %.1f s, of %d\n",
					part, harm.name, sorted[len(sorted)/2].Seconds(), sorted[len(sorted)-1].Seconds(), len(sorted))
			}
		}
	}
}
