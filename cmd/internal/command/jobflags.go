package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// jobFlags are the flags of run and submit, which mirror the job block.
type jobFlags struct {
	flags *pflag.FlagSet
	// surroundings has a flag set of its own.
	surroundings *surroundingFlags
	name         schema.JobName
	spec         schema.JobSpec
	// required and preferred are conditions as they were typed.
	required, preferred []string
	same                []schema.AttributeName
}

func newJobFlags() *jobFlags {
	j := &jobFlags{flags: pflag.NewFlagSet("job", pflag.ContinueOnError), surroundings: newSurroundingFlags(), spec: schema.NewJobSpec()}
	j.spec.Resources, j.spec.Ports = schema.Amount{}, map[schema.PortName]schema.PortRequest{}
	j.flags.SortFlags = false
	j.registerIdentity()
	addImageFlags(j.flags, &j.spec.Image, &j.spec.Mounts)
	j.registerResources()
	j.registerPlacement()
	j.registerOrder()
	j.registerLife()
	j.registerCheckpoints()
	j.flags.StringVar(&j.spec.EnvFile, "env-file", "", "a `FILE` of secrets, read on the node")
	j.flags.StringVar(&j.spec.Output, "output", "", "also append the output to this `PATH`, such as 'logs/$(CLUSTERCTL_JOB_ID).out'")
	j.flags.StringVar(&j.spec.Error, "error", "", "append standard error to this `PATH` [that of --output]")
	return j
}

// addTo adds all of the flags to a command's.
func (j *jobFlags) addTo(flags *pflag.FlagSet) {
	flags.AddFlagSet(j.flags)
	flags.AddFlagSet(j.surroundings.flags)
}

func (j *jobFlags) registerIdentity() {
	j.flags.Func("name", "the job's `NAME`", cli.SetName(&j.name))
	j.flags.Func("queue", "the `QUEUE` [the cluster's default]", cli.SetName(&j.spec.Queue))
	j.flags.StringVar((*string)(&j.spec.User), "user", "", "the `USER` to run as [the token's]")
	j.flags.Var(cli.Decimal(&j.spec.Priority), "priority", "a higher `NUMBER` goes first in its queue")
	j.flags.Func("tag", "a `NAME` that other tasks' placement rules can count (repeatable)", addNames(&j.spec.Tags))
	j.flags.BoolVar(&j.spec.CanSubmit, "can-submit", false, "let its tasks submit jobs as its user, and manage those")
	j.flags.StringVar(&j.spec.Description, "description", "", "`TEXT` to keep with the job")
}

func (j *jobFlags) registerResources() {
	j.flags.Func("cpu", "`CORES` for each task, such as 0.5", j.setResource(schema.CPU))
	j.flags.Func("memory", "`AMOUNT` of memory for each task, such as 4GiB", j.setResource(schema.Memory))
	j.flags.Func("gpu", "`COUNT` of GPUs for each task, or a fraction of one", j.setResource(schema.GPU))
	j.flags.Func("device", "other devices for each task, as `TYPE=N` (repeatable)", j.addDevice)
	j.flags.Func("port", "a port, as `NAME[=NUMBER][:COUNT]` [a free one] (repeatable)", j.addPort)
	j.flags.Var(cli.Decimal(&j.spec.Replicas), "replicas", "`N` tasks")
	j.flags.Func("nodes", "one task on each of `N` nodes", func(text string) (err error) {
		j.spec.Nodes, err = wholeNumber(text)
		return err
	})
	j.flags.BoolVar(&j.spec.Launcher, "launcher", false, "with --nodes, only task 0 runs the command, and starts the rest with mpirun or exec")
	j.flags.BoolVar(&j.spec.Gang, "gang", true, "the tasks start and fail together, unless --gang=false")
	j.flags.Func("array", "`N` tasks that are no gang", func(text string) (err error) {
		j.spec.Gang = false
		j.spec.Replicas, err = wholeNumber(text)
		return err
	})
	j.flags.Func("indexes", "an array with a task for each index of a `LIST` such as 0-99,120", addIndexes(&j.spec.Indexes))
	j.flags.Func("max-parallel", "run at most `N` tasks of an array at a time [all]", func(text string) (err error) {
		j.spec.MaxParallel, err = wholeNumber(text)
		return err
	})
}

func (j *jobFlags) registerPlacement() {
	j.flags.Func("gpu-indexes", "exactly these GPUs of a node, as a `LIST` such as 0,1", cli.AddDecimals(&j.spec.GPUIndexes))
	j.flags.Func("gpu-type", "take only GPUs of this `TYPE`, or of several, the best first (repeatable)", addNames(&j.spec.GPUTypes))
	j.flags.Func("gpu-memory", "the `SIZE` needed of a GPU's memory, such as 20GiB; without --gpu, the job gets just that part of one", func(text string) (err error) {
		j.spec.GPUMemory, err = schema.Memory.Parse(text)
		if err == nil && j.spec.GPUMemory <= 0 {
			return errors.New("it must be above 0")
		}
		return err
	})
	j.flags.StringVar((*string)(&j.spec.GPULink), "gpu-link", string(j.spec.GPULink), "the `LINK` that must join a task's GPUs: any, nvlink or numa")
	j.flags.Func("pool", "the one node `POOL` to run in", cli.SetName(&j.spec.Pool))
	j.flags.Func("placement", "obey the placement rule with this `NAME` (repeatable)", addNames(&j.spec.Placements))
	j.flags.StringArrayVar(&j.required, "require", nil, "a `CONDITION` on the node, such as 'strcontains(node.gpu_model, \"A100\")' (repeatable)")
	j.flags.StringArrayVar(&j.preferred, "prefer", nil, "a `CONDITION` that the node should meet if it can (repeatable)")
	j.flags.Func("same", "an `ATTRIBUTE`, such as rack, whose value all tasks' nodes share (repeatable)", addNames(&j.same))
}

func (j *jobFlags) registerLife() {
	j.flags.Func("time-limit", "stop a task after this `DURATION` [the queue's]", func(text string) (err error) {
		if j.spec.TimeLimit, err = schema.ParseDuration(text); err == nil && j.spec.TimeLimit == 0 {
			return errors.New("a time limit must be above 0")
		}
		return err
	})
	j.flags.BoolVar(&j.spec.Paused, "paused", false, "start no task until update --paused=false")
	j.flags.Func("max-wait", "expire if not started within this `DURATION`; 0s is now or never [forever]", setDuration(&j.spec.MaxWait))
	j.flags.Func("grace", "the `DURATION` from the stop signal to SIGKILL [the cluster's]", setDuration(&j.spec.Grace))
	j.flags.StringVar((*string)(&j.spec.OnEvict), "on-evict", string(j.spec.OnEvict), "the `ACTION` after an eviction or a lost node: requeue or fail")
	j.flags.StringVar((*string)(&j.spec.OnLost), "on-lost", "", "the `ACTION` of a task whose node is cut off: freeze or continue [freeze, if it would be requeued]")
	j.flags.StringVar((*string)(&j.spec.Restart), "restart", string(j.spec.Restart), "`WHEN` a task that exits runs again: never, on_failure or always")
	j.flags.Var(cli.Decimal(&j.spec.MaxRestarts), "max-restarts", "restart at most `N` times on failure")
}

// addNames takes one name, or several with commas between them.
func addNames[Name ~string](target *[]Name) func(string) error {
	return func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if name == "" {
				return errors.New("a name is empty")
			}
			*target = append(*target, Name(name))
		}
		return nil
	}
}

func setDuration(target **schema.Duration) func(string) error {
	return func(text string) error {
		duration, err := schema.ParseDuration(text)
		*target = &duration
		return err
	}
}

func wholeNumber(text string) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		return 0, fmt.Errorf("%.40q is not a whole number from 1 up", text)
	}
	return number, nil
}

func (j *jobFlags) setResource(resource schema.Resource) func(string) error {
	return func(text string) (err error) {
		j.spec.Resources[resource], err = resource.Parse(text)
		return err
	}
}

func (j *jobFlags) addDevice(text string) error {
	kind, count, found := strings.Cut(text, "=")
	if !found || !schema.Resource(kind).IsDeviceType() {
		return errors.New("write a declared device type and a count, such as nec.com/ve=2")
	}
	return j.setResource(schema.Resource(kind))(count)
}

func (j *jobFlags) addPort(text string) (err error) {
	text, count, hasCount := strings.Cut(text, ":")
	name, number, hasNumber := strings.Cut(text, "=")
	if _, taken := j.spec.Ports[schema.PortName(name)]; taken {
		return fmt.Errorf("the port %q is given twice", name)
	}
	if _, err := strconv.Atoi(name); err == nil {
		return fmt.Errorf("a port needs a name: write, say, http=%s", name)
	}
	request := schema.PortRequest{Count: 1}
	if hasNumber {
		first, err := wholeNumber(number)
		if err != nil {
			return err
		}
		request.Number = schema.Port(first)
	}
	if hasCount {
		request.Count, err = wholeNumber(count)
	}
	j.spec.Ports[schema.PortName(name)] = request
	return err
}

// submission returns the job that runs command.
func (j *jobFlags) submission(command []string) (api.Submission, error) {
	if j.flags.Changed("array") && (j.flags.Changed("replicas") || j.flags.Changed("gang")) {
		return api.Submission{}, errors.New("--array N stands for --replicas N --gang=false: give one or the other")
	}
	if j.flags.Changed("indexes") && slices.ContainsFunc([]string{"array", "replicas", "gang", "nodes"}, j.flags.Changed) {
		return api.Submission{}, errors.New("--indexes makes an array with one task for each index: leave out --array, --replicas, --gang and --nodes")
	}
	j.spec.SetIndexes(j.spec.Indexes)
	if j.flags.Changed("nodes") && (j.flags.Changed("replicas") || !j.spec.Gang) {
		return api.Submission{}, errors.New("--nodes N makes a gang of N tasks, so it goes with neither --replicas nor an array")
	}
	if j.flags.Changed("output") && j.spec.Output == "" || j.flags.Changed("error") && j.spec.Error == "" {
		return api.Submission{}, errors.New("--output and --error take a file's path, and one is empty")
	}
	if j.flags.Changed("max-restarts") && j.spec.Restart != schema.RestartOnFailure {
		return api.Submission{}, errors.New("--max-restarts needs --restart on_failure")
	}
	if err := j.surroundings.resolve(); err != nil {
		return api.Submission{}, err
	}
	j.spec.Command, j.spec.Env, j.spec.Workdir = command, j.surroundings.env, j.surroundings.workdir
	if j.flags.Changed("launcher") && !j.spec.Launcher && j.spec.StartsRanks() {
		return api.Submission{}, errors.New(schema.AlwaysLauncher)
	}
	err := cmp.Or(j.addConstraints(), cli.MakeAbsolute(&j.spec.EnvFile), j.checkText(), refuseBatchScript(&j.spec))
	return api.Submission{Name: j.name, Spec: j.spec}, err
}

// addConstraints runs after the flags are read, so that a mistake shows as a whole diagnostic.
func (j *jobFlags) addConstraints() error {
	for index, text := range slices.Concat(j.required, j.preferred) {
		condition, err := config.ParseCondition(text)
		if err != nil {
			return advised{err, `Write a condition as --require 'strcontains(node.gpu_model, "A100")', with both kinds of quotes.`}
		}
		constraint := schema.Placement{Prefer: &condition}
		if index < len(j.required) {
			constraint = schema.Placement{Require: &condition}
		}
		j.spec.Constraints = append(j.spec.Constraints, constraint)
	}
	for _, attribute := range j.same {
		j.spec.Constraints = append(j.spec.Constraints, schema.Placement{Same: attribute})
	}
	return nil
}

func (j *jobFlags) checkText() error {
	return checkUTF8(slices.Concat(j.spec.Command, []string{j.spec.EnvFile, j.spec.Output, j.spec.Error, j.spec.Description, string(j.spec.User)})...)
}

// checkUTF8 refuses bytes that JSON would replace in silence.
func checkUTF8(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%.80q is not UTF-8 text", text)
		}
	}
	return nil
}
