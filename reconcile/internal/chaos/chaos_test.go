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

// The short run of this seed kills a leading server, and loses a node.
var (
	seed       = flag.Uint64("seed", 21, "chooses the faults, the jobs and the applies")
	faultCount = flag.Int("faults", len(harms)*len(parts), "how many faults strike")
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
	f.stop()
	await(t, "every job to finish", func() bool { return w.finishedJobs() >= len(f.jobs) })
	c.awaitSupervisors()

	out := os.Stdout
	fmt.Fprintf(out, "Seed %d: %d faults in %d rounds, and the invariants checked after each round\n", *seed, *faultCount, len(rounds))
	f.auditJobs(out, c.checkInvariants())
	f.auditApplies(out)
	auditRecords(out, w, c.readRecords())
	f.auditUsage(out, w)
	times.write(out)
}

func (c *cluster) checkInvariants() (state *store.State) {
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
	// The applies change only guarantees, so every placement must obey the present limits and rules.
	if err := invariant.Check(state.Snapshot(), invariant.Scope{IsNew: func(schema.AttemptID) bool { return true }}); err != nil {
		c.t.Error(err)
	}
	return state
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
