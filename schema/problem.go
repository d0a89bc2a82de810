package schema

import (
	"cmp"
	"iter"
	"strings"

	"github.com/agext/levenshtein"
)

// Problem is one mistake in a declared object. It never holds a value of a job's env.
type Problem struct {
	Address Address
	// Argument is the path to the mistake, as in "preemption.grace", "guarantee.gpu",
	// "port.http.number" or "constraint.0.require". It is empty for the object as a whole.
	Argument string
	// Summary is the kind of mistake, and Detail says in sentences what is wrong and what to do.
	Summary, Detail string
	// Missing is set if the mistake is that the argument names this object, which is not declared.
	Missing Address
}

// Error returns the problem on one line.
func (p Problem) Error() string {
	place := p.Address.String()
	if p.Argument != "" {
		place += ", " + p.Argument
	}
	if quoted := Quote(place); quoted[1:len(quoted)-1] != place {
		place = quoted
	}
	return place + ": " + p.Summary + ". " + p.Detail
}

func compareProblems(a, b Problem) int {
	return cmp.Or(cmp.Compare(a.Address.Type, b.Address.Type), cmp.Compare(a.Address.Name, b.Address.Name),
		cmp.Compare(a.Argument, b.Argument), cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Detail, b.Detail))
}

// Nearest returns the known name that a mistyped one most likely stands for, if any is close.
// The order of the known names does not matter.
func Nearest[Name ~string](mistyped Name, known iter.Seq[Name]) (nearest Name, found bool) {
	if len(mistyped) > MaxNameBytes {
		return "", false
	}
	lower, least := strings.ToLower(string(mistyped)), min(3, (len(mistyped)+3)/3)
	for name := range known {
		if len(name) > len(mistyped)+least || len(mistyped) > len(name)+least {
			continue
		}
		distance := levenshtein.Distance(lower, strings.ToLower(string(name)), nil)
		if distance < least || distance == least && distance < len(name) && (!found || name < nearest) {
			nearest, found, least = name, true, distance
		}
	}
	return nearest, found
}
