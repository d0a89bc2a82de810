package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/connect"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/git"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const (
	defaultSyncInterval  = schema.Duration(time.Minute)
	shortestSyncInterval = schema.Duration(100 * time.Millisecond)
)

type syncCommand struct {
	target          *connect.Target
	streams         *console.Console
	repo, ref, path string
	// interval is 0 with --once.
	interval schema.Duration
	once     bool
	guards   guardFlags
	flags    planFlags
	source   git.Source
	clone    *git.Clone
}

func newSync(target *connect.Target, streams *console.Console) *cobra.Command {
	s := &syncCommand{target: target, streams: streams}
	command := &cobra.Command{
		Use:   "sync --repo URL",
		Short: "Keep the cluster as a git repository declares it",
		Long: `Pull a configuration with git and apply it, again and again, under the guards of
apply --auto-approve. A commit that is invalid or would evict or stop too much is skipped,
and status says why. What is applied by hand is undone. SIGINT and SIGTERM end the loop.`,
		Example: `  clusterctl sync --repo git@git.example.com:ml/cluster.git
  clusterctl sync --repo /srv/cluster.git --ref main --path lab --interval 30s
  clusterctl sync --repo /srv/cluster.git --once --max-evictions 2`,
		Args: func(command *cobra.Command, arguments []string) error {
			if len(arguments) > 0 { // It is not repeated, since it may be a URL with a password.
				return cli.UsageError(command, "sync takes no arguments: name the repository with --repo")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			if err := s.checkFlags(); err != nil {
				return cli.UsageError(command, err.Error())
			}
			target.IgnoreLogin()
			return s.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&s.repo, "repo", "", "the repository's `URL` or directory")
	flags.StringVar(&s.ref, "ref", "HEAD", "the branch, tag or commit `REF` to follow; HEAD is the default branch")
	flags.StringVar(&s.path, "path", ".", "the `PATH` of the configuration's directory or file in the repository")
	flags.Func("interval", "the `DURATION` of the pause between rounds [1m]", s.setInterval)
	flags.BoolVar(&s.once, "once", false, "do one round, and exit 1 unless the cluster then matches the commit")
	s.guards.register(flags, "each apply")
	command.Flag("fail-on").Usage = "skip a commit whose plan has any of a `LIST` of " + findingList
	s.flags.variables.register(flags)
	return command
}

func (s *syncCommand) setInterval(text string) (err error) {
	if s.interval, err = schema.ParseDuration(text); err == nil && s.interval < shortestSyncInterval {
		return fmt.Errorf("it is at least %s", shortestSyncInterval)
	}
	return err
}

// checkFlags refuses what no later round could mend.
func (s *syncCommand) checkFlags() (err error) {
	if s.source, err = git.NewSource(s.repo, s.ref); err != nil {
		return err
	}
	switch {
	case !filepath.IsLocal(s.path):
		return errors.New("--path takes a relative path that stays inside the repository")
	case s.once && s.interval != 0:
		return errors.New("--interval has no use with --once")
	case !s.once:
		s.interval = cmp.Or(s.interval, defaultSyncInterval)
	}
	for _, variable := range s.flags.variables {
		if _, err := os.Stat(variable.File); variable.File != "" && err != nil {
			return fmt.Errorf("--var-file takes a file of this machine, not of the repository: %w", err)
		}
	}
	return s.guards.checkFlags()
}

func (s *syncCommand) run(parent context.Context) (err error) {
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A log that has lost its reader must not end the loop.
	if s.clone, err = git.NewClone(s.source); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.clone.Remove()) }()
	if s.once {
		return s.runOnce(ctx)
	}
	var last syncOutcome
	for {
		outcome := s.round(ctx)
		if outcome.applied != 0 || ctx.Err() == nil && !outcome.repeats(last) {
			s.log(outcome)
		}
		last = outcome
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Duration(s.interval)):
		}
	}
}

func (s *syncCommand) runOnce(ctx context.Context) error {
	outcome := s.round(ctx)
	var skipped error
	switch report := outcome.report; {
	case ctx.Err() != nil && (outcome.clusterErr != nil || report.State != api.Synced):
		return errors.New("interrupted: the commit was applied whole or not at all, and `clusterctl status` shows which")
	case report.State == api.SyncFetchFailed:
		skipped = errors.New(report.Message)
	case report.Message != "":
		skipped = fmt.Errorf("commit %s was skipped (%s): %s", report.Commit, report.State, report.Message)
	}
	return errors.Join(s.streams.Print(outcome.planText), skipped, outcome.clusterErr)
}

func (s *syncCommand) log(outcome syncOutcome) {
	report, logger := outcome.report, s.streams.Logger()
	if err := s.streams.Print(outcome.planText); err != nil {
		logger.Warn("cannot print the plan", "error", err)
	}
	details := []any{"state", report.State, "commit", report.Commit, "subject", report.Subject}
	switch {
	case outcome.applied != 0:
		logger.Info("applied", append(details, "version", outcome.applied)...)
	case report.State == api.Synced:
		logger.Info("nothing to change", details...)
	case report.State != "":
		logger.Warn("nothing was applied", append(details, "why", report.Message)...)
	}
	if len(outcome.drift) > 0 {
		logger.Warn("the cluster has drifted from the configuration", "entries", len(outcome.drift), "first", outcome.drift[0].Address)
	}
	if outcome.clusterErr != nil {
		logger.Warn("the cluster did not take the request; trying again", "every", s.interval, "error", outcome.clusterErr)
	}
}
