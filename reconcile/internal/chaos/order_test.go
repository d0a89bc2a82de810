//go:build linux && cgo

package chaos

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/clusterctl/clusterctl/schema"
)

// auditOrder checks by the tasks' own records that none ran before its turn, or in another role than its own.
func (f *flow) auditOrder(out io.Writer, records map[recordKind][]record) {
	byJob := map[schema.JobID][]record{}
	for _, next := range signsOfLife(records) {
		byJob[next.attempt.Job] = append(byJob[next.attempt.Job], next)
	}
	submitted := map[schema.JobID]*job{}
	waiting, cancelled, early, withRoles := 0, 0, 0, 0
	for _, j := range f.jobs {
		submitted[j.id] = j
		if j.spec.Roles != nil {
			withRoles++
		}
		if j.awaited == nil {
			continue
		}
		waiting++
		if j.verdict == schema.JobCancelled {
			cancelled++
		}
		if at := slices.IndexFunc(byJob[j.id], func(own record) bool { return j.isOutOfTurn(own, byJob[j.awaited.id]) }); at >= 0 {
			early++
			f.t.Errorf("attempt %s ran at %s, in spite of %s = [%d]", byJob[j.id][at].attempt, byJob[j.id][at].at, j.requires, j.awaited.id)
		}
	}
	fmt.Fprintf(out, "Dependencies: %d jobs waited for another, %d of them in vain, %d ran out of turn\n", waiting, cancelled, early)

	miscast := 0
	for _, start := range records[started] {
		_, role, _ := strings.Cut(start.place, "/")
		if j := submitted[start.attempt.Job]; j != nil && j.roleOf(start.attempt.Task) != schema.RoleName(role) {
			miscast++
			f.t.Errorf("attempt %s ran in the role %q", start.attempt, role)
		}
	}
	fmt.Fprintf(out, "Roles: %d jobs, %d attempts in the wrong role\n", withRoles, miscast)
}

// isOutOfTurn reports whether the job wrote a record though it was never to run, or before what it waits for wrote its last.
func (j *job) isOutOfTurn(own record, awaited []record) bool {
	return j.verdict == schema.JobCancelled || slices.ContainsFunc(awaited, func(theirs record) bool {
		return theirs.at.After(own.at) && (j.requires != schema.AfterTask || theirs.attempt.Task == own.attempt.Task)
	})
}
