package vector

// Moment is one of the two states that the scheduler keeps count of.
type Moment int

const (
	// Now counts every task that holds room.
	Now Moment = iota
	// Later counts stopping tasks as gone, and the jobs that have claimed their room as running.
	Later
)

// Times says how often something counts at each Moment. A negative number takes it back.
type Times [2]int

// The ways in which something counts.
var (
	Always    = Times{Now: 1, Later: 1}
	OnlyNow   = Times{Now: 1}
	OnlyLater = Times{Later: 1}
)

// Undone returns what takes t back.
func (t Times) Undone() Times { return Times{-t[Now], -t[Later]} }

// Counted returns t, or what takes it back if counts is false.
func (t Times) Counted(counts bool) Times {
	if counts {
		return t
	}
	return t.Undone()
}

// Plus returns the sum at each Moment.
func (t Times) Plus(other Times) Times { return Times{t[Now] + other[Now], t[Later] + other[Later]} }

// Use is an amount at each Moment.
type Use [2]Vector

// NoUse returns a new use of nothing.
func (a Axes) NoUse() Use { return Use{a.Zero(), a.Zero()} }

// Add adds need so many times at each Moment.
func (u Use) Add(need Vector, times Times) {
	for moment, count := range times {
		u[moment].Add(need, count)
	}
}
