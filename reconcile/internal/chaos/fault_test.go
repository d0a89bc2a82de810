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
	parts       []part
	begin, cure func(victim)
}

// victim is the machine that a fault strikes, and the far end of the link that it may cut.
type victim struct {
	*machine
	part part
	peer *machine
}

var harms = []harm{
	{"killed", parts, victim.kill, victim.start},
	{"paused", parts, victim.pause, victim.resume},
	{"cut off", parts, victim.cutOff, victim.reconnect},
	{"cut from one peer", parts, victim.cutFromPeer, victim.rejoinPeer},
	{"without power", parts, victim.cutPower, victim.boot},
	{"on a slow disk", partsWithDisks, func(v victim) { v.disk.slowDown() }, func(v victim) { v.disk.speedUp() }},
	{"on a full disk", partsWithDisks, victim.fillDisk, victim.freeDisk},
}

func (v victim) cutFromPeer() {
	v.t.Logf("the link from %s to %s is cut", v.name, v.peer.name)
	v.cutLink(v.peer)
	v.peer.cutLink(v.machine)
}

func (v victim) rejoinPeer() {
	v.mendLink(v.peer)
	v.peer.mendLink(v.machine)
}

// An agent must outlast a full disk. An etcd member may exit, so it is started again.
func (v victim) fillDisk() {
	v.process.doomed.Store(v.part == memberPart)
	v.disk.fill()
}

func (v victim) freeDisk() {
	v.disk.makeRoom()
	if v.part == memberPart {
		v.kill()
		v.start()
	}
}

type part string

const (
	memberPart part = "etcd member"
	serverPart part = "server"
	agentPart  part = "agent"
)

var (
	parts          = []part{memberPart, serverPart, agentPart}
	partsWithDisks = []part{memberPart, agentPart}
	// dialled says to which parts each one opens connections.
	dialled = map[part][]part{memberPart: {memberPart}, serverPart: {memberPart, serverPart}, agentPart: {serverPart}}
)

// fault names its victim by rank, since a seed cannot know who will lead. Rank 0 is the leader.
type fault struct {
	harm *harm
	part part
	rank int
	// peer chooses among the victim's links.
	peer int
}

// ranks is how many machines of each part a round may strike.
const ranks = 3

// round is faults that strike together, and are cured together.
type round struct {
	faults   []fault
	duration time.Duration
}

// longestRound outlasts a leader's lease and nodeLostAfter.
const longestRound = 7 * time.Second

// drawRounds deals from a deck of each harm to each part, so that a long run has as many of each.
func drawRounds(seed uint64, faults int) (rounds []round) {
	random := rand.New(rand.NewPCG(seed, 0))
	var deck []fault
	for len(deck) < faults {
		var cards []fault
		for index := range harms {
			for _, part := range harms[index].parts {
				cards = append(cards, fault{&harms[index], part, []int{0, 0, 1, 2}[random.IntN(4)], random.Int()})
			}
		}
		random.Shuffle(len(cards), func(a, b int) { cards[a], cards[b] = cards[b], cards[a] })
		deck = append(deck, cards...)
	}
	for deck = deck[:faults]; len(deck) > 0; {
		next := round{duration: time.Duration(random.Int64N(int64(longestRound)))}
		size := []int{1, 3, 4, 5}[random.IntN(4)]
		if deck[0].part == serverPart && deck[0].rank == 0 {
			size = 1 // So that its failover can be timed.
		}
		for len(next.faults) < size && len(deck) > 0 && next.add(deck[0]) {
			deck = deck[1:]
		}
		rounds = append(rounds, next)
	}
	return rounds
}

// add gives the fault a victim that the round has spared so far, and reports whether there was one.
func (r *round) add(f fault) bool {
	for range ranks {
		if !slices.ContainsFunc(r.faults, func(other fault) bool { return other.part == f.part && other.rank == f.rank }) {
			r.faults = append(r.faults, f)
			return true
		}
		f.rank = (f.rank + 1) % ranks
	}
	return false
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

// aim finds a fault's victim. Its peer is one that it is connected to, if there is any.
func (f fault) aim(ranking map[part][]*machine) victim {
	v := victim{machine: ranking[f.part][f.rank], part: f.part}
	var peers []*machine
	for _, part := range dialled[f.part] {
		peers = append(peers, ranking[part]...)
	}
	peers = slices.DeleteFunc(peers, func(peer *machine) bool { return peer == v.machine })
	for offset := range peers {
		v.peer = peers[(f.peer%len(peers)+offset)%len(peers)]
		if v.isConnectedTo(v.peer) {
			break
		}
	}
	return v
}

// failover is a fault that strikes a leader alone.
type failover struct {
	part part
	harm string
}

// failovers holds the times from each such fault to the next stored placement.
type failovers map[failover][]time.Duration

// play returns once the cluster has recovered from the round. A fault that strikes a leader alone
// lasts until the cluster has placed a task in spite of it.
func (c *cluster) play(number int, r round, w *witness, times failovers) {
	ranking := c.ranking(number)
	var victims []victim
	var descriptions []string
	for index, f := range r.faults {
		victims = append(victims, f.aim(ranking))
		descriptions = append(descriptions, fmt.Sprintf("%s (rank %d) %s", victims[index].name, f.rank, f.harm.name))
	}
	c.t.Logf("%s round %d, for %.1f s: %q", time.Now().Format(time.TimeOnly), number+1, r.duration.Seconds(), descriptions)
	for index, f := range r.faults {
		f.harm.begin(victims[index])
	}
	struck := time.Now()
	if first := r.faults[0]; len(r.faults) == 1 && first.rank == 0 && first.part != agentPart {
		kind := failover{first.part, first.harm.name}
		times[kind] = append(times[kind], w.awaitPlacement(struck))
	}
	time.Sleep(time.Until(struck.Add(r.duration)))
	for index, f := range r.faults {
		f.harm.cure(victims[index])
	}
	c.awaitServers()
	w.awaitPlacement(time.Now())
}
