package filter

import (
	"fmt"
	"testing"

	"github.com/clusterctl/clusterctl/reconcile/internal/scheduler/machine"
	"github.com/clusterctl/clusterctl/schema"
)

func TestFiltersRememberWithinABound(t *testing.T) {
	nodes := make([]machine.Machine, 10_000)
	for slot := range nodes {
		nodes[slot].Attributes = schema.Attributes{schema.NameAttribute: fmt.Sprint(slot)}
	}
	memory, filters := new(Memory), make([]*Filter, 120)
	for index := range filters {
		only := schema.Operand{Kind: schema.TextOperand, Text: fmt.Sprint(index)}
		filters[index] = Requiring("", []schema.Condition{{Operator: schema.Equal, Attribute: schema.NameAttribute, Operands: []schema.Operand{only}}})
		filters[index].RememberIn(memory)
	}
	remembered := func() (answers int) {
		for _, f := range filters {
			answers += len(f.answers)
		}
		return answers
	}
	ask := func(index, slot int) {
		if meets := filters[index].Ask(&nodes[slot], Stamp{slot, 1}).FailedClause < 0; meets != (index == slot) {
			t.Fatalf("filter %d says %t of node %d", index, meets, slot)
		}
	}
	for index := range filters {
		ask(index, len(nodes)-1)
	}
	if remembered() != 0 {
		t.Errorf("one question to each filter takes room for %d answers", remembered())
	}
	for index := range filters {
		for slot := range nodes {
			ask(index, slot)
		}
		ask(index, index)
	}
	if answers := remembered(); answers < len(nodes) || answers > maxAnswers {
		t.Errorf("%d answers are remembered", answers)
	}
}
