//go:build linux

package agent

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/clusterctl/clusterctl/reconcile/agent/internal/account"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/hooks"
	"github.com/clusterctl/clusterctl/reconcile/agent/internal/supervisor"
	"github.com/clusterctl/clusterctl/reconcile/internal/protocol"
	"github.com/clusterctl/clusterctl/schema"
)

// whyUnhealthy says how a node fails its health check, or is empty.
func whyUnhealthy(node *schema.Node) string {
	if failure := node.FailureOf(schema.HealthCheck); failure != "" {
		return "its health check fails: " + failure
	}
	return ""
}

// runProlog first refuses an attempt that was placed before the server heard of a failed check or epilog.
// Discovery must have ended.
func (a *agent) runProlog(ctx context.Context, attempt *attempt, assignment protocol.Assignment, user account.Account) error {
	node, _ := a.inventory.Node()
	if why := whyUnhealthy(node); why != "" {
		return fmt.Errorf("node %s takes no new task, since %s", a.Name, why)
	}
	if err := a.hooks.CheckClean(assignment.Allocation); err != nil {
		return err
	}
	// A hook may run as root, so it gets nothing that the job's user has written, not even the job's name.
	return a.hooks.Begin(ctx, attempt.dir, hooks.Task{ID: attempt.id, Allocation: assignment.Allocation, Variables: []string{
		"CLUSTERCTL_JOB_ID=" + attempt.id.Job.String(),
		"CLUSTERCTL_TASK=" + assignment.Variables["CLUSTERCTL_TASK"],
		"CLUSTERCTL_ATTEMPT=" + strconv.Itoa(attempt.id.Number),
		"CLUSTERCTL_NODE=" + string(a.Name),
		"CLUSTERCTL_GPU_IDS=" + assignment.Variables["CLUSTERCTL_GPU_IDS"],
		"CLUSTERCTL_USER=" + string(user.Name),
		"CLUSTERCTL_UID=" + strconv.Itoa(user.UID),
	}})
}

// notStarted returns the exit of an attempt that could not be given its room.
func notStarted(cause error) *schema.Exit {
	exit := supervisor.Misplaced(cause)
	exit.PrologFailed = errors.Is(cause, hooks.ErrProlog)
	return exit
}

// endIfInProlog gives its end to an adopted attempt that an earlier run left before its start. Without
// that it would pass for lost, which ends a job that must not run twice.
func (t *attempt) endIfInProlog() {
	if hooks.NeverStarted(t.dir) && supervisor.ReadRecord(t.dir).Exit == nil {
		exit := supervisor.Misplaced(errors.New("its agent was stopped before its prolog had ended"))
		_ = supervisor.Record{Exit: exit}.Save(t.dir)
	}
}
