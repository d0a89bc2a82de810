package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/clusterctl/clusterctl/config/internal/eval"
)

// lazy is a value that is computed when it is first needed, so that the order of blocks does not matter.
type lazy struct {
	name  string
	state lazyState
	value cty.Value
}

type lazyState int

const (
	fresh lazyState = iota
	busy
	done
	failed
)

// forcing is the computations under way.
type forcing struct {
	// stack holds nil for each guess: a value that is computed only in case it is the one needed.
	stack []*lazy
	// blocked is set when a guess has led to a value under way. That is no cycle, so nothing
	// that the guess began is remembered as failed.
	blocked bool
}

// force returns the value of target, which is needed at use. Compute reports its own mistakes.
func (l *loader) force(target *lazy, use hcl.Range, compute func() (cty.Value, bool)) (cty.Value, *eval.Failure) {
	switch target.state {
	case done:
		return target.value, nil
	case failed:
		return cty.NilVal, eval.Reported()
	case busy:
		return cty.NilVal, l.cycle(target, use)
	case fresh:
	}
	target.state, l.forcing.stack = busy, append(l.forcing.stack, target)
	value, ok := compute()
	l.forcing.stack = l.forcing.stack[:len(l.forcing.stack)-1]
	switch {
	case l.forcing.blocked:
		target.state = fresh
	case !ok:
		target.state = failed
	default:
		target.state, target.value = done, value
		return value, nil
	}
	return cty.NilVal, eval.Reported()
}

// guess runs a computation that may turn out to be impossible for now.
func (l *loader) guess(compute func()) {
	wasBlocked := l.forcing.blocked
	l.forcing = forcing{stack: append(l.forcing.stack, nil)}
	compute()
	l.forcing = forcing{l.forcing.stack[:len(l.forcing.stack)-1], wasBlocked}
}

func (l *loader) cycle(target *lazy, use hcl.Range) *eval.Failure {
	if failure := l.evaluator.Failure(use, "", l.evaluator.Spend(len(l.forcing.stack))); failure != nil {
		return failure
	}
	members := l.forcing.stack[slices.Index(l.forcing.stack, target):]
	if slices.Contains(members, nil) {
		l.forcing.blocked = true
		return eval.Reported()
	}
	const mostNamed = 20
	var names []string
	for _, member := range members[:min(len(members), mostNamed)] {
		names = append(names, member.name)
	}
	if len(members) > mostNamed {
		names = append(names, "...")
	}
	return eval.Reported().And(eval.Fail(use, "Cycle of references",
		"These depend on each other: %s -> %s. Give one of them a value that does not.", strings.Join(names, " -> "), target.name))
}
