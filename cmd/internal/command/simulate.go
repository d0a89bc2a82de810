package command

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/render"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

type simulateCommand struct {
	streams                             *console.Console
	variables                           variableFlags
	fleetFile, workloadFile, eventsFile string
	json                                bool
	options                             simulate.Options
}

func newSimulate(streams *console.Console) *cobra.Command {
	s := &simulateCommand{streams: streams}
	command := &cobra.Command{
		Use:   "simulate [DIR] --nodes FILE --jobs FILE",
		Short: "Replay a workload under a configuration, without a cluster",
		Long: `Run the real scheduler on a virtual clock, and report each queue's waits and GPU hours.
Without DIR, it uses the current directory's configuration, or the default one if there is none.

Both files are CSV. A fleet has the columns name, cpu, memory, gpu, gpu_groups and any attributes.
A workload has name, submit, duration, and any of queue, user, priority, replicas, gang, cpu,
memory, gpu, gpu_indexes, gpu_link, pool, require, placement, tags, ports, time_limit and max_wait.
Either may have a column for each device type.`,
		Example: `  clusterctl simulate --nodes fleet.csv --jobs jobs.csv
  clusterctl simulate proposal --nodes fleet.csv --jobs jobs.csv --until 7d --events events.jsonl --json`,
		Args: between(0, 1),
		RunE: func(command *cobra.Command, arguments []string) error {
			if s.fleetFile == "" || s.workloadFile == "" {
				return usageError(command, "name the fleet with --nodes, and the workload with --jobs")
			}
			if err := s.read(arguments); err != nil {
				return err
			}
			report, err := s.run(command.Context())
			if err != nil {
				return err
			}
			return s.print(report)
		},
	}
	flags := command.Flags()
	flags.StringVar(&s.fleetFile, "nodes", "", "the fleet, as a CSV `FILE`")
	flags.StringVar(&s.workloadFile, "jobs", "", "the workload, as a CSV `FILE`")
	flags.Func("events", "write every event to `FILE`, one JSON object a line", s.setEventsFile)
	flags.Func("until", "stop after this `DURATION` of virtual time [when nothing more can happen]", setDuration(&s.options.Until))
	flags.BoolVar(&s.json, "json", false, "print the report as JSON")
	s.variables.register(flags)
	return command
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

func (s *simulateCommand) read(arguments []string) (err error) {
	if s.options.Spec, err = s.loadSpec(arguments); err != nil {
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

func (s *simulateCommand) loadSpec(arguments []string) (*schema.Spec, error) {
	path := configurationPath(arguments)
	files, err := config.Files(path)
	configured := slices.ContainsFunc(files, func(file string) bool { return !strings.HasSuffix(file, ".vars.hcl") })
	if len(arguments) > 0 || err != nil || configured {
		return s.variables.load(path)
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
	rows, warnings, err := table.ReadWorkload(s.workloadFile, file)
	for _, warning := range warnings {
		s.streams.Warnf("%s", warning)
	}
	s.options.Jobs = make([]simulate.Job, len(rows))
	for index, row := range rows {
		s.options.Jobs[index] = simulate.Job(row)
	}
	return err
}

func (s *simulateCommand) run(parent context.Context) (report *simulate.Report, err error) {
	if s.eventsFile != "" {
		log, failure := s.createEventLog()
		if failure != nil {
			return nil, fmt.Errorf("--events: %w", failure)
		}
		s.options.Event = log.write
		defer func() { err = cmp.Or(err, log.close()) }()
	}
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets the scheduler finish its pass, and a second ends the process.
	context.AfterFunc(ctx, stop)
	bar := s.streams.Progress("Simulating")
	defer bar.Clear()
	s.options.Progress = bar.Set
	if report, err = simulate.Run(ctx, s.options); ctx.Err() != nil {
		return nil, errors.New("interrupted before the end of the run")
	}
	return report, err
}

// eventLog is the file of --events.
type eventLog struct {
	file   *os.File
	buffer *bufio.Writer
}

func (s *simulateCommand) createEventLog() (*eventLog, error) {
	inputs := []string{s.fleetFile, s.workloadFile}
	for _, variable := range s.variables {
		inputs = append(inputs, variable.File)
	}
	if target, err := os.Stat(s.eventsFile); err == nil {
		for _, input := range inputs {
			if source, err := os.Stat(input); err == nil && os.SameFile(source, target) {
				return nil, fmt.Errorf("%s is an input of this run: name another file", s.eventsFile)
			}
		}
	}
	file, err := os.Create(s.eventsFile)
	return &eventLog{file, bufio.NewWriter(file)}, err
}

func (l *eventLog) write(event simulate.Event) error { return json.NewEncoder(l.buffer).Encode(event) }

func (l *eventLog) close() error { return cmp.Or(l.buffer.Flush(), l.file.Close()) }

// mostWarnings bounds the warnings of one kind.
const mostWarnings = 10

func (s *simulateCommand) print(report *simulate.Report) error {
	for _, cause := range report.Rejections[:min(len(report.Rejections), mostWarnings)] {
		s.streams.Warnf("%s rejected (first: %.80s): %s", render.Count(cause.Jobs, "job"), cause.FirstJob, cause.Message)
	}
	if rest := len(report.Rejections) - mostWarnings; rest > 0 {
		s.streams.Warnf("--json lists %s of rejection", render.Count(rest, "more cause"))
	}
	if unused := report.UnusedNodes; len(unused) > 0 {
		s.streams.Warnf("%s took no work (first: %s): %s", render.Count(len(unused), "node"), unused[0].Node, unused[0].Message)
	}
	if s.json {
		return console.PrintJSON(s.streams, report)
	}
	return s.streams.Print(render.Simulation(report))
}
