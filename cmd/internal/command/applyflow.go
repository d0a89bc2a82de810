package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/follow"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

// applyFlow takes a plan through its guards and approval to the commit, for apply and rollback.
type applyFlow struct {
	target                         *connect.Target
	streams                        *console.Console
	autoApprove, json, input, wait bool
	guards                         guardFlags
	message                        string
	// isSaved says that the plan comes from a file, which stands for its approval.
	isSaved bool
	// mayMakeCluster says that a data directory with no cluster gets one.
	mayMakeCluster bool
}

// proposal is a plan and what it was made from.
type proposal struct {
	loaded
	plan   api.Plan
	commit api.GitCommit
	// asserts are those of a saved plan.
	asserts []config.SavedAssert
	// isOutdated says that the server is sure to refuse it, and to say who has applied since.
	isOutdated bool
}

// appliedPlan is what apply --json prints.
type appliedPlan struct {
	api.Plan
	api.ApplyResult
}

func (a *applyFlow) register(flags *pflag.FlagSet) {
	flags.BoolVar(&a.autoApprove, "auto-approve", false, "do not ask for approval; evict no job, and stop none that the change does not name")
	a.guards.register(flags, "--auto-approve")
	flags.BoolVar(&a.wait, "wait", false, "return once the plan's evictions and stops are gone, its starts run, and its services are ready")
	flags.StringVar(&a.message, "message", "", "`TEXT` to keep with the new version, which status and history show")
	flags.BoolVar(&a.json, "json", false, "print the plan and the new version as JSON, where nothing is asked")
	flags.BoolVar(&a.input, "input", true, "with --input=false, fail instead of asking anything")
}

func (a *applyFlow) asks() bool { return !a.autoApprove && !a.isSaved }

func (a *applyFlow) checkFlags() error {
	if err := checkUTF8(a.message); err != nil {
		return fmt.Errorf("--message: %w", err)
	}
	switch {
	case a.json && a.asks():
		return errors.New("--json needs --auto-approve")
	case a.guards.maxEvictions.isGiven && a.isSaved:
		return errors.New("--max-evictions has no effect on a saved plan, which may evict just the jobs that it names")
	case a.guards.maxEvictions.isGiven && a.asks():
		return errors.New("--max-evictions needs --auto-approve: a plan that you approve may evict just the jobs that it names")
	case a.guards.maxStops.isGiven && a.isSaved:
		return errors.New("--max-stops has no effect on a saved plan, which may stop just the jobs that it names")
	case a.guards.maxStops.isGiven && a.asks():
		return errors.New("--max-stops needs --auto-approve: a plan that you approve may stop just the jobs that it names")
	default:
		return a.guards.checkFlags()
	}
}

// run shows what propose returns, and commits it once it is approved.
func (a *applyFlow) run(ctx context.Context, propose func(connect.Cluster) (proposal, error)) error {
	var proposed proposal
	err := a.use(ctx, func(cluster connect.Cluster) (err error) {
		if proposed, err = propose(cluster); err == nil {
			err = a.review(proposed.plan, cluster.Place)
		}
		if err != nil || a.asks() {
			return err
		}
		return a.commit(ctx, cluster, proposed)
	})
	if err != nil || !a.asks() {
		return err
	}
	return a.commitIfApproved(ctx, proposed)
}

// runFirst is run for a data directory with no cluster, which gets none unless the plan is approved.
func (a *applyFlow) runFirst(ctx context.Context, proposed proposal) error {
	plan, place, err := makeFirstPlan(a.target, proposed.loaded)
	if err != nil {
		return err
	}
	if err := a.review(plan, place); err != nil {
		return err
	}
	proposed.plan = plan
	return a.commitIfApproved(ctx, proposed)
}

// commitIfApproved leaves the data directory free for others while a person thinks.
func (a *applyFlow) commitIfApproved(ctx context.Context, proposed proposal) error {
	if !proposed.plan.HasChanges() {
		return nil
	}
	if err := a.askForApproval(); err != nil {
		return err
	}
	return a.use(ctx, func(cluster connect.Cluster) error { return a.commit(ctx, cluster, proposed) })
}

// use insists on a server for --wait, since nothing starts or stops without one.
func (a *applyFlow) use(ctx context.Context, use func(connect.Cluster) error) error {
	switch {
	case !a.wait && a.mayMakeCluster:
		return a.target.UseOrMake(ctx, a.streams, use)
	case !a.wait:
		return a.target.Use(ctx, a.streams, use)
	}
	cluster, err := a.target.Dial(ctx, a.streams)
	if err != nil {
		return fmt.Errorf("--wait: %w", err)
	}
	return use(cluster)
}

// review shows a plan and checks its guards. JSON waits for the new version, unless there will be none.
func (a *applyFlow) review(plan api.Plan, place string) error {
	refusal := a.guards.failOn.check(plan)
	if refusal == nil && a.autoApprove && !a.isSaved {
		refusal = a.guards.checkAutoApproval(plan)
	}
	if refusal != nil {
		refusal = fmt.Errorf("nothing was applied: %w", refusal)
	} else if a.json {
		return nil
	}
	return errors.Join(planFormat{json: a.json}.print(a.streams, plan, place), refusal)
}

func (a *applyFlow) askForApproval() error {
	if !a.input {
		return errors.New("nothing was applied: the plan needs approval, and --input=false rules out asking. Pass --auto-approve")
	}
	if !a.streams.CanAsk() {
		return errors.New("nothing was applied: the plan needs approval, and there is no terminal to ask on. Pass --auto-approve")
	}
	answer, err := a.streams.Ask("\nApply this plan? Only \"yes\" does: ")
	if err == nil && answer != "yes" {
		return errors.New(`nothing was applied: the answer was not "yes"`)
	}
	return err
}

func (a *applyFlow) commit(ctx context.Context, cluster connect.Cluster, proposed proposal) error {
	if err := proposed.bindFirstPlan(ctx, cluster); err != nil {
		return err
	}
	present, err := a.presentPlan(ctx, cluster, proposed)
	if err != nil {
		return err
	}
	var before []api.Job
	if a.wait {
		if before, err = follow.New(cluster.Client, a.streams).JobsBefore(ctx, present.Impact); err != nil {
			return err
		}
	}
	result, hasChanges := api.ApplyResult{Version: proposed.plan.Basis.Version}, proposed.plan.HasChanges()
	if hasChanges || proposed.isOutdated {
		if result, err = a.send(ctx, cluster, proposed); err != nil {
			return err
		}
	}
	if a.json {
		err = console.PrintJSON(a.streams, appliedPlan{proposed.plan, result})
	} else if hasChanges {
		err = a.streams.Print(render.Applied(proposed.plan, result, a.streams.Palette(a.streams.Out)))
	}
	if err != nil || !a.wait || !hasChanges {
		return err
	}
	if err := follow.New(cluster.Client, a.streams).Rollout(ctx, present, proposed.request.Spec, before); err != nil {
		return fmt.Errorf("version %d is applied, but %w", result.Version, err)
	}
	return nil
}

// presentPlan makes a plan that has waited for its approval again, so that --fail-on and --wait
// go by the jobs and nodes as they are now.
func (a *applyFlow) presentPlan(ctx context.Context, cluster connect.Cluster, proposed proposal) (api.Plan, error) {
	if isFresh := a.autoApprove && !a.isSaved; isFresh || proposed.isOutdated || !a.wait && len(a.guards.failOn) == 0 {
		return proposed.plan, nil
	}
	plan, err := cluster.Plan(ctx, proposed.request)
	if err == nil && slices.Contains(a.guards.failOn, checksFinding) {
		err = proposed.recheck(&plan)
	}
	if err != nil {
		return plan, err
	}
	if err := a.guards.failOn.check(plan); err != nil {
		return plan, fmt.Errorf("nothing was applied: the cluster has changed, and now %w", err)
	}
	return plan, nil
}

func (a *applyFlow) send(ctx context.Context, cluster connect.Cluster, proposed proposal) (api.ApplyResult, error) {
	request := api.ApplyRequest{
		PlanRequest: proposed.request, Basis: proposed.plan.Basis, Horizon: proposed.plan.Impact.Horizon, Message: a.message, Commit: proposed.commit,
		MaxEvictions: a.guards.maxEvictions.jobs, MaxStops: a.guards.maxStops.jobs,
	}
	if a.isSaved || a.asks() {
		request.Approve(proposed.plan)
	}
	result, err := cluster.Apply(ctx, request)
	if client.IsTemporary(err) {
		err = fmt.Errorf("%w\nThe configuration was applied whole or not at all: `clusterctl plan` shows which", err)
	}
	return result, err
}
