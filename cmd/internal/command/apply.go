package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
)

type applyCommand struct {
	target      *connect.Target
	streams     *console.Console
	flags       planFlags
	autoApprove bool
	message     string
}

// appliedPlan is what apply --json prints.
type appliedPlan struct {
	api.Plan
	api.ApplyResult
}

func newApply(target *connect.Target, streams *console.Console) *cobra.Command {
	apply := applyCommand{target: target, streams: streams}
	command := &cobra.Command{
		Use:   "apply [DIR]",
		Short: "Make the cluster match a configuration",
		Long: `Show the plan, ask for "yes", and commit the configuration whole. If someone else applies in
between, nothing changes. With no terminal it never asks, and needs --auto-approve.`,
		Example: `  clusterctl apply examples/quickstart
  clusterctl apply --auto-approve --message "Give nlp 8 more GPUs"
  clusterctl apply --replace job.train`,
		Args: between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			return apply.run(command.Context(), configurationPath(arguments))
		},
	}
	apply.flags.register(command.Flags())
	command.Flag("json").Usage = "print the plan and the new version as JSON (needs --auto-approve)"
	command.Flags().BoolVar(&apply.autoApprove, "auto-approve", false, "do not ask for approval")
	command.Flags().StringVar(&apply.message, "message", "", "`TEXT` to keep with the new version, which status shows")
	return command
}

func (a *applyCommand) run(ctx context.Context, path string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && filepath.Ext(path) != ".hcl" {
		return fmt.Errorf("%s is no *.hcl file, and %w", path, notYetSupported("applying a saved plan"))
	}
	if a.flags.json && !a.autoApprove {
		return errors.New("apply --json needs --auto-approve")
	}
	if err := checkUTF8(a.message); err != nil {
		return fmt.Errorf("--message: %w", err)
	}
	request, err := a.flags.request(path, a.target)
	if err != nil {
		return err
	}
	var plan api.Plan
	commit := func(cluster connect.Cluster) error { return a.commit(ctx, cluster, request, plan) }
	err = a.target.Use(ctx, a.streams, func(cluster connect.Cluster) (err error) {
		if plan, err = makePlan(ctx, cluster, request); err == nil && !a.flags.json {
			err = a.streams.Print(render.Plan(plan, cluster.Place, a.streams.Palette(a.streams.Out)))
		}
		if err != nil || !a.autoApprove {
			return err
		}
		return commit(cluster)
	})
	if err != nil || a.autoApprove || len(plan.ResourceChanges) == 0 {
		return err
	}
	// The data directory is free for others while a person thinks.
	if err := a.askForApproval(); err != nil {
		return err
	}
	return a.target.Use(ctx, a.streams, commit)
}

func (a *applyCommand) askForApproval() error {
	if !a.flags.input {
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

func (a *applyCommand) commit(ctx context.Context, cluster connect.Cluster, request api.PlanRequest, plan api.Plan) (err error) {
	result, hasChanges := api.ApplyResult{Version: plan.Basis.Version}, len(plan.ResourceChanges) > 0
	if hasChanges {
		result, err = cluster.Apply(ctx, api.ApplyRequest{PlanRequest: request, Basis: plan.Basis, Message: a.message})
	}
	switch {
	case client.IsTemporary(err):
		return fmt.Errorf("%w\nThe configuration was applied whole or not at all: `clusterctl plan` shows which", err)
	case err != nil:
		return err
	case a.flags.json:
		return console.PrintJSON(a.streams, appliedPlan{plan, result})
	case hasChanges:
		return a.streams.Print(render.Applied(plan, result, a.streams.Palette(a.streams.Out)))
	default:
		return nil
	}
}
