package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/planfile"
)

func newApply(target *connect.Target, streams *console.Console) *cobra.Command {
	flow := applyFlow{target: target, streams: streams}
	var flags planFlags
	command := &cobra.Command{
		Use:   "apply [DIR or PLAN]",
		Short: "Make the cluster match a configuration",
		Long: `Show the plan, ask for "yes", and commit the configuration whole. If someone else applies in
between, nothing changes. With no terminal it never asks, and needs --auto-approve or a saved plan.
If no server is named and the data directory has no cluster, it makes one there.

An approved or saved plan may evict and stop only the jobs that it named. --auto-approve evicts none,
or up to --max-evictions. It stops no job whose block has merely gone: that takes a removed block,
or --max-stops.`,
		Example: `  clusterctl apply examples/quickstart
  clusterctl apply change.plan --wait
  clusterctl apply --auto-approve --max-evictions 2 --message "Give nlp 8 more GPUs"
  clusterctl apply --replace job.train`,
		Args: cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			path := configurationPath(arguments)
			if info, err := os.Stat(path); err == nil && !info.IsDir() && filepath.Ext(path) != ".hcl" {
				return applySaved(command.Context(), &flow, flags, path)
			}
			return applyConfiguration(command.Context(), &flow, flags, path)
		},
	}
	flags.register(command.Flags())
	flow.register(command.Flags())
	return command
}

func applyConfiguration(ctx context.Context, flow *applyFlow, flags planFlags, path string) error {
	if err := flow.checkFlags(); err != nil {
		return err
	}
	files, err := flags.load(path, flow.target)
	if err != nil {
		return err
	}
	if err := checkUnattendedLogin(files.request.Spec, flow); err != nil {
		return err
	}
	commit := flags.commitOf(ctx, path, files)
	exists, err := flow.target.Exists()
	if err != nil {
		return err
	}
	flow.mayMakeCluster = true
	if !exists && flow.asks() && !flow.wait {
		return flow.runFirst(ctx, proposal{loaded: files, commit: commit})
	}
	return flow.run(ctx, func(cluster connect.Cluster) (proposal, error) {
		plan, err := makePlan(ctx, cluster, files)
		return proposal{loaded: files, plan: plan, commit: commit}, err
	})
}

func applySaved(ctx context.Context, flow *applyFlow, flags planFlags, path string) error {
	saved, err := planfile.Read(path)
	if err != nil {
		return err
	}
	if len(flags.variables) > 0 || len(flags.replace) > 0 {
		return errors.New("a saved plan is applied as it is: pass --var, --var-file and --replace to `clusterctl plan`")
	}
	flow.isSaved, flow.mayMakeCluster = true, isFirstPlan(saved.Plan)
	if err := errors.Join(flow.checkFlags(), checkRemote(saved.Request.Spec, flow.target)); err != nil {
		return err
	}
	return flow.run(ctx, func(cluster connect.Cluster) (proposal, error) {
		status, err := cluster.Status(ctx)
		if made := saved.Plan.Basis.ClusterID; err == nil && !isFirstPlan(saved.Plan) && status.ClusterID != made {
			err = fmt.Errorf("nothing was applied: the plan was made for another cluster (id %s, at %s), and this one at %s has the id %s. Check the server, or plan again",
				made, saved.Place, cluster.Place, status.ClusterID)
		}
		return proposal{
			loaded: loaded{request: saved.Request}, plan: saved.Plan, commit: saved.Commit, asserts: saved.Asserts,
			isOutdated: status.Version != saved.Plan.Basis.Version,
		}, err
	})
}
