//go:build linux && cgo

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// harm is one way to hurt a machine, and its cure.
type harm struct {
	name        string
	begin, cure func(*machine)
}

var harms = []harm{
	{"killed", (*machine).kill, (*machine).start},
	{"paused", (*machine).pause, (*machine).resume},
	{"cut off", (*machine).cutOff, (*machine).reconnect},
}

type part string

const (
	memberPart part = "etcd member"
	serverPart part = "server"
	agentPart  part = "agent"
)

var parts = []part{memberPart, serverPart, agentPart}

// fault names its victim by rank, since a seed cannot know who will lead. Rank 0 is the leader.
type fault struct {
	harm *harm
	part part
	rank int
}

// round is faults that strike together, and are cured together.
type round struct {
	faults   []fault
	duration time.Duration
}

// longestRound outlasts a leader's lease and nodeLostAfter.
const longestRound = 7 * time.Second

// drawRounds deals from a deck of each harm to each part, so that every nine faults cover them all.
func drawRounds(seed uint64, faults int) (rounds []round) {
	random := rand.New(rand.NewPCG(seed, 0))
	var deck []fault
	for len(deck) < faults {
		for _, card := range random.Perm(len(harms) * len(parts)) {
			deck = append(deck, fault{&harms[card%len(harms)], parts[card/len(harms)], []int{0, 0, 1, 2}[random.IntN(4)]})
		}
	}
	for deck = deck[:faults]; len(deck) > 0; {
		next := round{duration: time.Duration(random.Int64N(int64(longestRound)))}
		size := []int{1, 1, 2, 3}[random.IntN(4)]
		if deck[0].part == serverPart && deck[0].rank == 0 {
			size = 1 // So that its failover can be timed.
		}
		for ; len(next.faults) < size && len(deck) > 0; deck = deck[1:] {
			for slices.ContainsFunc(next.faults, func(other fault) bool { return other.part == deck[0].part && other.rank == deck[0].rank }) {
				deck[0].rank = (deck[0].rank + 1) % 3
			}
			next.faults = append(next.faults, deck[0])
		}
		rounds = append(rounds, next)
	}
	return rounds
}

// ranking waits until etcd and the servers each have a leader, and puts those first.
func (c *cluster) ranking(round int) map[part][]*machine {
	var member, server *machine
	await(c.t, "etcd and the servers to have a leader", func() bool {
		member, server = c.leadingMember(), c.leadingServer()
		return member != nil && server != nil
	})
	from := func(machines []*machine, first *machine) []*machine {
		at := slices.Index(machines, first)
		return slices.Concat(machines[at:], machines[:at])
	}
	return map[part][]*machine{
		memberPart: from(c.members, member), serverPart: from(c.servers, server), agentPart: from(c.agents, c.agents[round%len(c.agents)]),
	}
}

// failover is a fault that strikes a leader alone.
type failover struct {
	part part
	harm string
}

// failovers holds the times from each such fault to the next stored placement.
type failovers map[failover][]time.Duration

// play returns once the cluster has recovered from the round. A leader that is struck alone stays
// down until the others have taken over.
func (c *cluster) play(number int, r round, w *witness, times failovers) {
	ranking := c.ranking(number)
	var victims []string
	for _, f := range r.faults {
		f.harm.begin(ranking[f.part][f.rank])
		victims = append(victims, fmt.Sprintf("%s (rank %d) %s", ranking[f.part][f.rank].name, f.rank, f.harm.name))
	}
	struck := time.Now()
	c.t.Logf("%s round %d, for %.1f s: %q", struck.Format(time.TimeOnly), number+1, r.duration.Seconds(), victims)
	if first := r.faults[0]; len(r.faults) == 1 && first.rank == 0 && first.part != agentPart {
		kind := failover{first.part, first.harm.name}
		times[kind] = append(times[kind], w.awaitPlacement(struck))
	}
	time.Sleep(time.Until(struck.Add(r.duration)))
	for _, f := range r.faults {
		f.harm.cure(ranking[f.part][f.rank])
	}
	c.awaitServers()
	w.awaitPlacement(time.Now())
}
