package filter

// maxAnswers bounds what all filters of a cluster remember, to 32 MiB.
const maxAnswers = 1 << 20

// Stamp lets a filter remember its answer for a node.
type Stamp struct {
	// Slot is a small number that no other node has had.
	Slot int
	// Version changes whenever the answer could. If it is 0, nothing is remembered.
	Version int
}

type rememberedAnswer struct {
	Answer
	version int
}

// Memory is the room that some filters share for their answers. When it is full, they all start afresh.
type Memory struct {
	users   []*Filter
	answers int
}

// RememberIn lets the filter remember its answers.
func (f *Filter) RememberIn(memory *Memory) { f.memory = memory }

// hasRoomFor reports whether a slot's answer can be remembered. A filter earns room for one answer
// with each evaluation, so one that is asked about a few nodes takes next to none.
func (f *Filter) hasRoomFor(slot int) bool {
	missing := slot + 1 - len(f.answers)
	if missing <= 0 {
		return true
	}
	f.evaluations++
	if f.memory == nil || f.evaluations <= slot {
		return false
	}
	if f.memory.answers+missing > maxAnswers {
		f.memory.clear()
		return false
	}
	if f.answers == nil {
		f.memory.users = append(f.memory.users, f)
	}
	f.memory.answers += missing
	f.answers = append(f.answers, make([]rememberedAnswer, missing)...)
	return true
}

func (m *Memory) clear() {
	for _, f := range m.users {
		f.answers, f.evaluations = nil, 0
	}
	*m = Memory{}
}
