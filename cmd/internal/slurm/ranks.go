package slurm

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/clusterctl/clusterctl/cmd/internal/attach"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/api/session"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// killWait is how long ranks get between SIGTERM and SIGKILL, as in Slurm.
const killWait = 30 * time.Second

// launch is how a step's ranks are run.
type launch struct {
	cluster *client.Client
	job     schema.JobID
	command []string
	// env is what the ranks have of srun's own variables. Those in overImage win over an image's.
	env       schema.Environment
	overImage []string
	workdir   string
	container container
	files     stepFiles
	// wait is how long the others get after the first rank's end. It and timeLimit are 0 for no limit.
	wait, timeLimit time.Duration
	// keepsCounts has the ranks told the job's numbers of nodes and tasks, and not the step's.
	hasTerminal, killsOnBadExit, isQuiet, keepsCounts bool
}

// commandFor returns what one rank runs.
func (l launch) commandFor(each rank, umask *schema.Umask) client.Command {
	shell := &session.Shell{Env: maps.Clone(l.env), Umask: (*uint16)(umask)}
	maps.Copy(shell.Env, each.env)
	command := client.Command{Task: each.task, Arguments: l.command, Workdir: l.workdir, Shell: shell, GPUs: each.gpus, Env: schema.Environment{}}
	if l.container.image == "" {
		command.Env["PATH"] = "$(" + schema.BinVariable + "):$(PATH)"
		return command
	}
	command.Image, command.Mounts, command.Workdir = l.container.image, l.container.mounts, cmp.Or(l.container.workdir, l.workdir)
	if l.workdir != "/" { // A mount of the user's at the same place comes later, and wins.
		command.Mounts = append([]schema.Mount{{Source: l.workdir}}, command.Mounts...)
	}
	for _, name := range l.overImage {
		if value, isSet := shell.Env[name]; isSet {
			command.Env[name] = value
		}
	}
	return command
}

// ending is how one rank has ended.
type ending struct {
	rank
	exit session.Exit
	err  error
}

// runningStep follows the ranks of one step.
type runningStep struct {
	launch
	in *invocation
	// signals has a channel for each rank.
	signals []chan session.Signal
	// code is the highest so far.
	code int
	// terminate and kill fire when the ranks are to get those signals.
	terminate, kill <-chan time.Time
}

// runRanks returns the highest exit code of the ranks.
func (in *invocation) runRanks(l launch, ranks []rank) (int, error) {
	signal.Ignore(syscall.SIGPIPE)
	stdio, err := l.files.open(in.streams, ranks, l.hasTerminal)
	if err != nil {
		return 0, err
	}
	received := make(chan os.Signal, 8)
	for _, wanted := range append(slices.Collect(maps.Keys(passedSignals)), syscall.SIGTERM) {
		if !signal.Ignored(wanted) { // Asking for it would undo nohup.
			signal.Notify(received, wanted)
		}
	}
	defer signal.Stop(received)
	ctx, hangUp := context.WithCancel(in.ctx)
	defer hangUp()
	step, endings := &runningStep{launch: l, in: in}, make(chan ending)
	for _, each := range ranks {
		signals := make(chan session.Signal, 8)
		step.signals = append(step.signals, signals)
		go func() {
			defer console.ExitOnPanic()
			exit, err := step.run(ctx, each, stdio[each.number], signals)
			endings <- ending{each, exit, cmp.Or(err, stdio[each.number].finish())}
		}()
	}
	if l.timeLimit > 0 {
		step.terminate = time.After(l.timeLimit)
	}
	var lastInterrupt time.Time
	for left := len(ranks); left > 0; {
		select {
		case end := <-endings:
			step.noteEnd(end, left == len(ranks))
			left--
		case <-step.terminate:
			step.stop()
		case <-step.kill:
			step.send("KILL")
			time.AfterFunc(2*time.Second, hangUp) // A rank that is out of reach is left to its node.
		case got := <-received:
			step.follow(got, time.Since(lastInterrupt) < time.Second)
			if got == os.Interrupt {
				lastInterrupt = time.Now()
			}
		}
	}
	return step.code, nil
}

// run starts a rank once the cluster can be reached. From then on, the client itself sees it through outages.
func (s *runningStep) run(ctx context.Context, each rank, stdio rankStdio, signals chan session.Signal) (session.Exit, error) {
	command := s.commandFor(each, s.in.shell.Umask)
	start := func(ctx context.Context, stdio client.Stdio) (session.Exit, error) {
		command.Stdio = stdio
		return persist(ctx, func() (session.Exit, error) { return s.cluster.Exec(ctx, client.ByID(s.job), command) })
	}
	if !s.hasTerminal || each.number > 0 {
		return start(ctx, client.Stdio{Stdin: stdio.input, Stdout: stdio.output, Stderr: stdio.errors, Signals: signals})
	}
	exit, _, err := attach.Mode{Input: true, Terminal: s.in.streams.CanAsk()}.Run(ctx, s.in.streams, func(ctx context.Context, stdio client.Stdio) (session.Exit, error) {
		stdio.Signals = signals
		return start(ctx, stdio)
	})
	return exit, err
}

func (s *runningStep) noteEnd(end ending, isFirst bool) {
	code, why := end.exit.Code, cmp.Or(end.exit.Message, fmt.Sprint("Exited with exit code ", end.exit.Code))
	if end.err != nil {
		code, why = max(code, 1), end.err.Error()
	}
	if code != 0 && (!s.isQuiet || end.exit.Message != "" || end.err != nil) {
		s.in.notef("error: %s: task %d: %s", end.node, end.number, why)
	}
	s.code = max(s.code, code)
	switch {
	case end.err != nil, code != 0 && s.killsOnBadExit, s.hasTerminal && end.number == 0: // The others would wait for it in vain.
		s.stop()
	case isFirst && s.wait > 0 && s.kill == nil:
		s.terminate = time.After(s.wait)
	}
}

func (s *runningStep) stop() {
	if s.kill == nil {
		s.send("TERM")
		s.kill = time.After(killWait)
	}
}

func (s *runningStep) send(name session.Signal) {
	for _, signals := range s.signals {
		select {
		case signals <- name:
		default: // The rank has ended.
		}
	}
}

// follow passes a signal on. SIGTERM and SIGHUP end the step, as does a second Ctrl-C within a second.
func (s *runningStep) follow(got os.Signal, isRepeated bool) {
	switch {
	case got == syscall.SIGTERM && s.in.shell.Env["CLUSTERCTL_JOB_ID"] == s.job.String() && s.in.isOwnTaskStopping():
		// Each node signals its ranks itself, and gives them the job's grace.
	case got == syscall.SIGTERM, got == syscall.SIGHUP:
		s.stop()
	case got == os.Interrupt && isRepeated:
		s.kill = time.After(0)
	default:
		s.send(session.Signal(passedSignals[got]))
	}
}

// isOwnTaskStopping tells the SIGTERM of a cancel, an eviction or a time limit from any other.
func (in *invocation) isOwnTaskStopping() bool {
	own := in.shell.Env
	cluster, err := in.dial()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(in.ctx, 5*time.Second)
	defer cancel()
	job, err := cluster.Job(ctx, client.JobRef(own["CLUSTERCTL_JOB_ID"]))
	return err == nil && slices.ContainsFunc(job.Tasks, func(task api.Task) bool {
		return strconv.Itoa(task.Index) == own["CLUSTERCTL_TASK"] && task.State == schema.TaskStopping
	})
}
