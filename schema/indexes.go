package schema

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A task has a position and an index. Positions run from 0 without a gap: Job.Tasks, Task.Index and
// AttemptID.Task go by them. The index is what users type and read, and what the task sees. The two
// differ only in a job that has Indexes.

// IndexAt returns the index of the job's task at a position.
func (j *JobSpec) IndexAt(position int) int {
	if len(j.Indexes) == 0 {
		return position
	}
	return j.Indexes.At(position)
}

// PositionOf returns the position of the job's task with an index, if it has such a task.
func (j *JobSpec) PositionOf(index int) (position int, isFound bool) {
	if len(j.Indexes) == 0 {
		return index, index >= 0 && index < j.Replicas
	}
	return j.Indexes.Below(index), j.Indexes.Has(index)
}

// TaskIndexes returns the indexes of all of the job's tasks, whether it chose them or not.
func (j *JobSpec) TaskIndexes() IndexSet {
	if len(j.Indexes) == 0 {
		return IndexSet{{step: 1, count: j.Replicas}}
	}
	return j.Indexes
}

// SetIndexes makes the job an array with one task for each index. An empty set changes nothing.
func (j *JobSpec) SetIndexes(indexes IndexSet) {
	if len(indexes) > 0 {
		j.Indexes, j.Replicas, j.Gang = indexes, indexes.Len(), false
	}
}

func (at place) indexes(job *JobSpec) {
	if count := job.Indexes.Len(); count > 0 && (job.Gang || job.Replicas != count) {
		at.report("Indexes do not match", "indexes makes the job an array of one task for each index, so replicas is %d and gang is false.", count)
	}
}

// MaxIndex is the highest index that a task can have.
const MaxIndex = 999_999_999

// IndexSet is a set of whole numbers from 0 up, written as in "0-99,120,200-300:10". Equal sets have
// the same spans and the same text. Make one with ParseIndexSet or NewIndexSet, and never change it.
type IndexSet []indexSpan

// indexSpan is count numbers, step apart. The spans of a set ascend, and before counts the numbers of the earlier ones.
type indexSpan struct{ first, step, count, before int }

func (s indexSpan) last() int { return s.first + (s.count-1)*s.step }

// NewIndexSet returns the set of some numbers, which may repeat and come in any order.
func NewIndexSet(numbers ...int) (set IndexSet) {
	for _, number := range sortedSet(numbers) {
		set = set.with(number)
	}
	return set
}

// with adds a number that is above all others, in place.
func (s IndexSet) with(number int) IndexSet {
	if len(s) > 0 {
		switch span := &s[len(s)-1]; {
		case span.count == 1 || number == span.last()+span.step:
			span.step = number - span.last()
			span.count++
			return s
		case span.count == 2 && span.step > 1: // Two numbers make no pattern, so the second may begin the next.
			second := span.last()
			span.step, span.count = 1, 1
			return append(s, indexSpan{first: second, step: number - second, count: 2, before: span.before + 1})
		}
	}
	return append(s, indexSpan{first: number, step: 1, count: 1, before: s.Len()})
}

// withSpan is with for each number of a span. Three of them settle the step, and the rest only add to the count.
func (s IndexSet) withSpan(span indexSpan) IndexSet {
	settling := min(span.count, 3)
	for position := range settling {
		s = s.with(span.first + position*span.step)
	}
	s[len(s)-1].count += span.count - settling
	return s
}

// ParseIndexSet reads numbers and ranges, with commas between them. A range may have a step, as in "0-100:10".
func ParseIndexSet(text string) (IndexSet, error) {
	var spans IndexSet
	count := 0
	for part := range strings.SplitSeq(text, ",") {
		span, err := parseIndexSpan(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		count += span.count
		if count > maxReplicas {
			return nil, fmt.Errorf("%.40q has more than %d indexes, which is the most tasks that a job can have", text, maxReplicas)
		}
		spans = append(spans, span)
	}
	slices.SortFunc(spans, func(a, b indexSpan) int { return cmp.Compare(a.first, b.first) })
	var set IndexSet
	for position, span := range spans {
		if position > 0 && span.first <= spans[position-1].last() {
			return NewIndexSet(slices.Collect(spans.All())...), nil
		}
		set = set.withSpan(span)
	}
	return set, nil
}

func parseIndexSpan(text string) (indexSpan, error) {
	bounds, step, hasStep := strings.Cut(text, ":")
	from, to, isRange := strings.Cut(bounds, "-")
	if !isRange {
		to = from
	}
	if !hasStep {
		step = "1"
	}
	var numbers [3]int
	for position, word := range []string{from, to, step} {
		number, err := strconv.ParseUint(strings.TrimSpace(word), 10, 32)
		if err != nil || number > MaxIndex || hasStep && !isRange {
			return indexSpan{}, fmt.Errorf(`%.40q is not an index from 0 to %d, or a range of them such as "0-99" or "0-100:10"`, text, MaxIndex)
		}
		numbers[position] = int(number)
	}
	switch first, last, step := numbers[0], numbers[1], numbers[2]; {
	case first > last:
		return indexSpan{}, fmt.Errorf(`the range %.40q is reversed: write "%d-%d"`, text, last, first)
	case step == 0:
		return indexSpan{}, fmt.Errorf("the range %.40q has a step of 0", text)
	default:
		return indexSpan{first: first, step: step, count: (last-first)/step + 1}, nil
	}
}

// Equal reports whether two sets have the same numbers.
func (s IndexSet) Equal(other IndexSet) bool { return slices.Equal(s, other) }

// Len counts the numbers.
func (s IndexSet) Len() int {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].before + s[len(s)-1].count
}

// At returns the number that has so many below it. The position is less than Len.
func (s IndexSet) At(position int) int {
	found, _ := slices.BinarySearchFunc(s, position, func(span indexSpan, position int) int { return cmp.Compare(span.before+span.count-1, position) })
	return s[found].first + (position-s[found].before)*s[found].step
}

// Below counts the numbers that are less than one.
func (s IndexSet) Below(number int) int {
	found, _ := slices.BinarySearchFunc(s, number, func(span indexSpan, number int) int { return cmp.Compare(span.last(), number) })
	if found == len(s) {
		return s.Len()
	}
	span := s[found]
	return span.before + (max(number, span.first)-span.first+span.step-1)/span.step
}

// Has reports whether a number is in the set.
func (s IndexSet) Has(number int) bool {
	position := s.Below(number)
	return position < s.Len() && s.At(position) == number
}

// All yields the numbers in ascending order.
func (s IndexSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range s {
			for position := range span.count {
				if !yield(span.first + position*span.step) {
					return
				}
			}
		}
	}
}

// String returns the set as ParseIndexSet reads it.
func (s IndexSet) String() string {
	parts := make([]string, len(s))
	for position, span := range s {
		switch {
		case span.count == 1:
			parts[position] = strconv.Itoa(span.first)
		case span.step == 1:
			parts[position] = fmt.Sprintf("%d-%d", span.first, span.last())
		case span.count == 2:
			parts[position] = fmt.Sprintf("%d,%d", span.first, span.last())
		default:
			parts[position] = fmt.Sprintf("%d-%d:%d", span.first, span.last(), span.step)
		}
	}
	return strings.Join(parts, ",")
}

// MarshalText implements encoding.TextMarshaler.
func (s IndexSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. An empty text is the empty set.
func (s *IndexSet) UnmarshalText(text []byte) (err error) {
	*s = nil
	if len(text) > 0 {
		*s, err = ParseIndexSet(string(text))
	}
	return err
}
