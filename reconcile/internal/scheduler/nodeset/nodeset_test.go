package nodeset

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/vector"
	"github.com/clusterctl/clusterctl/schema"
)

// sizes lie on both sides of a word's end.
var sizes = []int{0, 1, 63, 64, 65, 128, 300}

// someOf returns a random set, and its positions that pass a test, found in the plainest way.
func someOf(random *rand.Rand, nodes int, test func(int) bool) (set Set, passing []int) {
	set, percent := newSet(nodes), random.IntN(120)
	for position := range nodes {
		if random.IntN(100) >= percent {
			continue
		}
		set.add(position)
		if test(position) {
			passing = append(passing, position)
		}
	}
	return set, passing
}

func randomCondition(random *rand.Rand, depth int) schema.Condition {
	operand := func() schema.Operand {
		kinds := []schema.Operand{{Kind: schema.NullOperand}, {Kind: schema.NumberOperand, Text: "1"}, {Kind: schema.AttributeOperand, Text: "b"}}
		if index := random.IntN(10); index < len(kinds) {
			return kinds[index]
		}
		return schema.Operand{Kind: schema.TextOperand, Text: []string{"", "1", "1.0", "2"}[random.IntN(4)]}
	}
	operators := []schema.Operator{schema.Equal, schema.NotEqual, schema.Less, schema.Contains, schema.Not, schema.And, schema.Or}
	if depth == 0 {
		operators = operators[:4]
	}
	switch operator := operators[random.IntN(len(operators))]; operator {
	case schema.And, schema.Or:
		return schema.Condition{Operator: operator, Terms: []schema.Condition{randomCondition(random, depth-1), randomCondition(random, depth-1)}}
	case schema.Not:
		return schema.Condition{Operator: operator, Terms: []schema.Condition{randomCondition(random, depth-1)}}
	case schema.Contains:
		return schema.Condition{Operator: operator, Attribute: "a", Operands: []schema.Operand{operand(), operand()}}
	default:
		return schema.Condition{Operator: operator, Attribute: []schema.AttributeName{"a", "b"}[random.IntN(2)], Operands: []schema.Operand{operand()}}
	}
}

func TestMeetingAgreesWithHolds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range sizes {
		nodes := make([]schema.Attributes, size)
		for position := range nodes {
			nodes[position] = schema.Attributes{"b": fmt.Sprint(random.IntN(3))}
			if value := random.IntN(5); value < 4 {
				nodes[position]["a"] = []string{"", "1", "1.0", "2"}[value]
			}
		}
		index := NewAttributes(nodes)
		for range 300 {
			condition := randomCondition(random, 2)
			set, want := someOf(random, size, func(position int) bool { return condition.Holds(nodes[position]) })
			if got := slices.Collect(index.Meeting(set, condition).All()); !slices.Equal(got, want) {
				t.Fatalf("%s holds for %v, and not for %v", condition, want, got)
			}
		}
	}
}

func TestRoomsAgreeWithEachRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	upTo := func(most int) schema.Quantity { return schema.Quantity(random.IntN(most + 1)) }
	for _, size := range sizes {
		rooms := make([]machine.Room, size)
		for position := range rooms {
			rooms[position] = machine.Room{Free: vector.Vector{upTo(9), upTo(99), upTo(2) * schema.Whole, upTo(1)}, Sharing: upTo(1) == 1}
			if rooms[position].Sharing && upTo(1) == 1 {
				rooms[position].Pieces = []schema.Quantity{500}
			}
		}
		index := NewRooms(rooms)
		for range 300 {
			need := vector.Vector{upTo(10), upTo(100), []schema.Quantity{0, 0, 300, 700, 1000, 2000}[upTo(5)], upTo(3) / 3}
			set, want := someOf(random, size, func(position int) bool { return rooms[position].Fits(need) })
			if got := slices.Collect(index.Fitting(set, need).All()); !slices.Equal(got, want) {
				t.Fatalf("%v fits on %v, and not on %v", need, want, got)
			}
			var most, total schema.Quantity
			for position := range set.All() {
				most = max(most, rooms[position].Free[vector.GPU])
				total += rooms[position].Total(vector.GPU)
			}
			if index.Most(set, vector.GPU) != most || index.Total(set, vector.GPU, total+1) != total {
				t.Fatalf("the most is not %d, or the total not %d", most, total)
			}
		}
	}
}
