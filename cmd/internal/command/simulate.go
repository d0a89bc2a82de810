package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

type simulateCommand struct {
	streams *console.Console
	// variables are for both configurations, and otherVariables for that of --compare alone.
	variables, otherVariables                      variableFlags
	fleetFile, workloadFile, eventsFile, otherPath string
	json                                           bool
	options                                        simulate.Options
	// start is --start, or else the workload's.
	start table.Timestamp
	// sides has the configuration, and then that of --compare.
	sides []simulatedSide
}

type simulatedSide struct {
	render.Side
	spec *schema.Spec
	// name is "base" or "other" in a comparison, and else empty.
	name string
}

func newSimulate(streams *console.Console) *cobra.Command {
	s := &simulateCommand{streams: streams}
	command := &cobra.Command{
		Use:   "simulate [DIR] --nodes FILE --jobs FILE",
		Short: "Replay a workload under a configuration, without a cluster",
		Long: `Run the real scheduler on a virtual clock, and report each queue's waits and GPU hours.
Without DIR, it uses the current directory's configuration, or the default one if there is none.

Both files are CSV. "nodes --csv" and "jobs --all --csv" write them from a cluster.
A fleet has the columns name, cpu, memory, gpu, gpu_groups and any attributes. A workload has
name, submit, duration, and any of queue, user, priority, replicas, gang, cpu, memory, gpu, pool,
require, time_limit and more, which docs/formats.md lists. Either may have device types too.

--start dates the run, so that maintenance, reservations and the periods of allowances fall where
they should. A time without a zone is in the configuration's time_zone.

--compare runs the same fleet and workload under a second configuration, and sets the two side
by side. --until, --events, --var and --var-file then apply to both.`,
		Example: `  clusterctl simulate --nodes fleet.csv --jobs jobs.csv
  clusterctl simulate live --compare proposed --nodes fleet.csv --jobs jobs.csv --until 7d
  clusterctl simulate --compare . --compare-var nlp_gpus=16 --nodes fleet.csv --jobs jobs.csv --json`,
		Args: cli.Between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if s.fleetFile == "" || s.workloadFile == "" {
				return cli.UsageError(command, "name the fleet with --nodes, and the workload with --jobs")
			}
			if s.otherPath == "" && len(s.otherVariables) > 0 {
				return cli.UsageError(command, "--compare-var and --compare-var-file need --compare")
			}
			if err := s.read(arguments); err != nil {
				return err
			}
			if err := s.run(command.Context()); err != nil {
				return err
			}
			return s.print()
		},
	}
	flags := command.Flags()
	flags.StringVar(&s.fleetFile, "nodes", "", "the fleet, as a CSV `FILE`")
	flags.StringVar(&s.workloadFile, "jobs", "", "the workload, as a CSV `FILE`")
	flags.Func("events", "write every event to `FILE`, one JSON object a line", s.setEventsFile)
	flags.Func("start", "the date of time 0, as a `TIME` such as \"2030-03-31 22:00\" or now [the workload's first timestamp]", s.setStart)
	flags.Func("until", "stop after this `DURATION` of virtual time [when nothing more can happen]", setDuration(&s.options.Until))
	flags.BoolVar(&s.json, "json", false, "print the report as JSON")
	s.variables.register(flags)
	s.registerComparison(flags)
	return command
}

func (s *simulateCommand) registerComparison(flags *pflag.FlagSet) {
	flags.Func("compare", "also run under the configuration in `OTHER_DIR`, and show both", func(path string) error {
		if path == "" || s.otherPath != "" {
			return errors.New("name one directory")
		}
		s.otherPath = path
		return nil
	})
	other := pflag.NewFlagSet("other", pflag.ContinueOnError)
	s.otherVariables.register(other)
	flags.Func("compare-var", "set a variable of OTHER_DIR alone, as `NAME=VALUE` (repeatable)", other.Lookup("var").Value.Set)
	flags.Func("compare-var-file", "set variables of OTHER_DIR alone from an HCL `FILE` (repeatable)", other.Lookup("var-file").Value.Set)
}

func (s *simulateCommand) setStart(text string) (err error) {
	if text == "now" {
		text = time.Now().Format(time.RFC3339)
	}
	if s.start, err = table.ParseTimestamp(text); err != nil {
		return err
	}
	return schema.MomentOf(s.start.In(time.UTC)).Check()
}

func (s *simulateCommand) setEventsFile(filename string) error {
	if s.eventsFile = filename; filename == "" || filename == "-" {
		return errors.New("name a file")
	}
	if strings.HasSuffix(filename, ".hcl") {
		return errors.New("that is the name of a configuration's file: name another")
	}
	return nil
}

func (s *simulateCommand) read(arguments []string) error {
	if err := s.loadSides(arguments); err != nil {
		return err
	}
	fleet, err := os.Open(s.fleetFile)
	if err != nil {
		return fmt.Errorf("--nodes: %w", err)
	}
	defer func() { _ = fleet.Close() }()
	if s.options.Nodes, err = table.ReadFleet(s.fleetFile, fleet); err != nil {
		return err
	}
	return s.readWorkload()
}

func (s *simulateCommand) loadSides(arguments []string) error {
	spec, err := s.loadSpec(arguments)
	s.sides = []simulatedSide{{Side: render.Side{Configuration: configurationPath(arguments)}, spec: spec}}
	if s.otherPath == "" {
		return err
	}
	if err == nil {
		variables := slices.Concat(s.variables, s.otherVariables)
		spec, err = variables.load(s.otherPath, s.streams)
	}
	if err != nil && len(s.variables) > 0 {
		s.streams.Notef("--var and --var-file set both configurations' variables, and --compare-var those of %s alone.", s.otherPath)
	}
	s.sides[0].name = "base"
	s.sides = append(s.sides, simulatedSide{render.Side{Configuration: s.otherPath}, spec, "other"})
	return err
}

func (s *simulateCommand) loadSpec(arguments []string) (*schema.Spec, error) {
	path := configurationPath(arguments)
	files, err := config.Files(path)
	configured := slices.ContainsFunc(files, func(file string) bool { return !strings.HasSuffix(file, ".vars.hcl") })
	if len(arguments) > 0 || err != nil || configured {
		return s.variables.load(path, s.streams)
	}
	if len(s.variables) > 0 {
		return nil, errors.New("--var and --var-file need a configuration, and this directory has none: name its DIR")
	}
	s.streams.Notef("There is no configuration here, so the default one is used: one queue, named %s.", schema.ImplicitQueue)
	return schema.NewSpec(), nil
}

func (s *simulateCommand) readWorkload() error {
	file, err := os.Open(s.workloadFile)
	if err != nil {
		return fmt.Errorf("--jobs: %w", err)
	}
	defer func() { _ = file.Close() }()
	workload, warnings, err := table.ReadWorkload(s.workloadFile, file)
	for _, warning := range warnings {
		s.streams.Warnf("%s", warning)
	}
	// Both sides of a comparison start at one moment.
	zone, _ := s.sides[0].spec.Cluster.TimeZone.Location() // The configuration is valid.
	if start := cmp.Or(s.start, workload.Start).In(zone); schema.MomentOf(start).Check() == nil {
		s.options.Start = start
	}
	s.options.Jobs = make([]simulate.Job, len(workload.Jobs))
	for index, row := range workload.Jobs {
		s.options.Jobs[index] = simulate.Job(row)
	}
	return err
}

func (s *simulateCommand) run(parent context.Context) (err error) {
	var log *eventLog
	if s.eventsFile != "" {
		inputs := []string{s.fleetFile, s.workloadFile}
		for _, variable := range slices.Concat(s.variables, s.otherVariables) {
			inputs = append(inputs, variable.File)
		}
		if log, err = createEventLog(s.eventsFile, inputs); err != nil {
			return fmt.Errorf("--events: %w", err)
		}
		defer func() { err = cmp.Or(err, log.close()) }()
	}
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets the scheduler finish its pass, and a second ends the process.
	context.AfterFunc(ctx, stop)
	bar := s.streams.Progress("Simulating")
	defer bar.Clear()
	for index := range s.sides {
		side, options := &s.sides[index], s.options
		options.Spec = side.spec
		options.Progress = func(done float64) { bar.Set((float64(index) + done) / float64(len(s.sides))) }
		if log != nil {
			options.Event = func(event simulate.Event) error { return log.write(side.name, event) }
		}
		if side.Report, err = simulate.Run(ctx, options); ctx.Err() != nil {
			return errors.New("interrupted before the end of the run")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *simulateCommand) print() error {
	if len(s.sides) > 1 {
		return s.printComparison(render.Compare(s.sides[0].Side, s.sides[1].Side))
	}
	report := s.sides[0].Report
	s.warn("", report)
	if s.json {
		return console.PrintJSON(s.streams, report)
	}
	return s.streams.Print(render.Simulation(report))
}

func (s *simulateCommand) printComparison(comparison render.Comparison) error {
	base, other := comparison.Base.Report, comparison.Other.Report
	baseLabel, otherLabel := comparison.Labels()
	s.warn("under "+baseLabel+", ", base)
	s.warn("under "+otherLabel+", ", other)
	if base.EndTime != other.EndTime && base.Jobs.Running+other.Jobs.Running > 0 {
		s.streams.Warnf("the runs end at different times with jobs still running, so their GPU hours do not compare: give both one end with --until")
	}
	if s.json {
		return console.PrintJSON(s.streams, comparison)
	}
	return s.streams.Print(comparison.String())
}

// mostWarnings bounds the warnings of one kind.
const mostWarnings = 10

func (s *simulateCommand) warn(prefix string, report *simulate.Report) {
	for _, cause := range report.Rejections[:min(len(report.Rejections), mostWarnings)] {
		s.streams.Warnf("%s%s rejected (first: %.80s): %s", prefix, render.Count(cause.Jobs, "job"), cause.FirstJob, cause.Message)
	}
	if rest := len(report.Rejections) - mostWarnings; rest > 0 {
		s.streams.Warnf("%s--json lists %s of rejection", prefix, render.Count(rest, "more cause"))
	}
	if unused := report.UnusedNodes; len(unused) > 0 {
		s.streams.Warnf("%s%s took no work (first: %s): %s", prefix, render.Count(len(unused), "node"), unused[0].Node, unused[0].Message)
	}
	if missed := report.MissedWindows; len(missed) > 0 {
		why := "it has no date: give it one with --start"
		if !report.Start.IsZero() {
			end := time.Unix(report.Start.Unix()+int64(report.EndTime), 0).UTC()
			why = fmt.Sprintf("it lasts from %s to %s: see --start and --until", report.Start.Format(time.RFC3339), end.Format(time.RFC3339))
		}
		s.streams.Warnf("%sthe run does not reach %s (first: %s), since %s", prefix, render.Count(len(missed), "window"), missed[0], why)
	}
}
