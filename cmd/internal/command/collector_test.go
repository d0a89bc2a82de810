package command

import "testing"

func TestHeapGrowsLessAsItGetsLarge(t *testing.T) {
	for liveMebibytes, want := range map[uint64]int{0: 300, 320: 300, 640: 100, 1000: 33, 64 << 10: 33} {
		if got := growthPercent(liveMebibytes << 20); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", liveMebibytes, got, want)
		}
	}
}
