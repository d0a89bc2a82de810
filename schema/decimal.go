package schema

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// The bound on the exponent keeps a short text from expanding into a huge number. Like the package's other
// patterns, it is compiled on first use, since every command would pay for that otherwise.
var decimalPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?$`)
})

const maxDecimalBytes = 406

func parseRational(text string) (*big.Rat, bool) {
	if len(text) > maxDecimalBytes || !decimalPattern().MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

// parseDecimal returns text times scale, rounded down, and whether nothing was rounded away.
func parseDecimal(text string, scale, largest int64) (scaled int64, exact bool, err error) {
	// Nearly every stored quantity is a whole number, and a large store holds millions.
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) <= 20 && whole >= 0 && whole <= largest/scale {
		return whole * scale, true, nil
	}
	number, ok := parseRational(text)
	if !ok {
		return 0, false, fmt.Errorf("%.40q is not a number", text)
	}
	if number.Sign() < 0 {
		return 0, false, fmt.Errorf("%s is negative", text)
	}
	number.Mul(number, big.NewRat(scale, 1))
	if number.Cmp(big.NewRat(largest, 1)) > 0 {
		return 0, false, fmt.Errorf("%.40s is above the limit of %s", text, formatDecimal(largest/scale, 1))
	}
	return new(big.Int).Quo(number.Num(), number.Denom()).Int64(), number.IsInt(), nil
}

// formatDecimal writes scaled/scale exactly. The scale is a power of ten.
func formatDecimal(scaled, scale int64) string {
	whole, fraction := strconv.FormatInt(scaled/scale, 10), scaled%scale
	if fraction == 0 {
		return whole
	}
	if fraction < 0 {
		whole, fraction = "-"+strings.TrimPrefix(whole, "-"), -fraction
	}
	return whole + "." + strings.TrimRight(strconv.FormatInt(scale+fraction, 10)[1:], "0")
}
