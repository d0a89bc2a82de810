package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheDocsHaveEveryRouteAndNoOther(t *testing.T) {
	manual := fileText(t, "../../docs/api.md")
	var served []string
	for _, route := range routes {
		_, path, _ := strings.Cut(string(route.pattern), " ")
		isPrivate := func(prefix string) bool {
			return strings.HasPrefix(path, prefix) && strings.Contains(manual, "below `"+prefix+"`")
		}
		if path != "/{$}" && !slices.ContainsFunc([]string{"/v1/agent/", "/ui/"}, isPrivate) {
			served = append(served, string(route.pattern))
		}
	}
	documented := allIn(manual, "`([A-Z]+ /[^`]+)`")
	expect(t, slices.Sorted(slices.Values(documented)), slices.Sorted(slices.Values(served)))
}

func TestTheDocsHaveEveryErrorWithItsStatus(t *testing.T) {
	rows := allIn(fileText(t, "../../docs/api.md"), "(?m)^\\| (`\\w+` \\| \\d{3}) \\|")
	var want []string
	for code, status := range statuses {
		want = append(want, fmt.Sprintf("`%s` | %d", code, status))
	}
	expect(t, slices.Sorted(slices.Values(rows)), slices.Sorted(slices.Values(want)))
}
