package web

import (
	"cmp"
	"strings"
)

// compareNaturally orders names with their numbers by value, so that n2 comes before n10.
func compareNaturally[Name ~string](first, second Name) int {
	a, b := string(first), string(second)
	for a != "" && b != "" {
		restA, restB := strings.TrimLeftFunc(a, isDigit), strings.TrimLeftFunc(b, isDigit)
		var order int
		if len(restA) < len(a) && len(restB) < len(b) {
			order = compareNumbers(a[:len(a)-len(restA)], b[:len(b)-len(restB)])
			a, b = restA, restB
		} else {
			order = cmp.Compare(a[0], b[0])
			a, b = a[1:], b[1:]
		}
		if order != 0 {
			return order
		}
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(first, second))
}

func isDigit(character rune) bool { return '0' <= character && character <= '9' }

// compareNumbers takes digits of any length.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
