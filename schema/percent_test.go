package schema

import "testing"

func TestAPercentageNearASimpleFractionCountsAsIt(t *testing.T) {
	for _, test := range []struct {
		percent     Percent
		whole, want Quantity
	}{
		{333_333, 12 * Whole, 4 * Whole}, {333_334, 3 << 40, 1 << 40}, {666_666, 12, 8}, {666_667, 3000 * Whole, 2000 * Whole},
		{142_857, 7 * Whole, Whole}, {333_333, 10, 3}, {333_333, 3 << 58, 1 << 58},
		{333_300, 12 * Whole, 3999}, {333_332, 3_000_000, 999_996}, {1, 1_000_000, 1}, {999_999, 1_000_000, 999_999}, {1_000_001, 1_000_000, 1_000_001},
	} {
		if got := test.percent.Of(test.whole); got != test.want {
			t.Errorf("%s of %d is %d, not %d", test.percent, test.whole, got, test.want)
		}
	}
}
