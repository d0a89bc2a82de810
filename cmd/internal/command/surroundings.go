package command

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/cli"
	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/cmd/internal/inherit"
	"github.com/clusterctl/clusterctl/cmd/internal/slurm"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

const surroundingsHelp = `A job gets this directory, umask and environment, less what belongs to your login and what looks
like a secret. A shell script that is given as the command runs as it is now, even if you edit it.
With --image, the job has the image's environment in place of yours, and needs no command.`

// surroundingFlags say what jobs take over from the caller's shell. Unlike the other flags of
// submit, they go with a file too.
type surroundingFlags struct {
	flags    *pflag.FlagSet
	env      schema.Environment
	cleanEnv bool
	workdir  string
}

func newSurroundingFlags() *surroundingFlags {
	s := &surroundingFlags{flags: pflag.NewFlagSet("surroundings", pflag.ContinueOnError), env: schema.Environment{}}
	s.flags.SortFlags = false
	s.flags.Func("env", "set `NAME[=VALUE]`; a NAME alone passes on your own value, also a secret (repeatable)", s.addEnv)
	s.flags.BoolVar(&s.cleanEnv, "clean-env", false, "pass on only PATH of your environment")
	s.flags.StringVar(&s.workdir, "workdir", inherit.DefaultWorkdir(), "the `DIRECTORY` to run in; \"\" is an empty one of the task's own")
	return s
}

func (s *surroundingFlags) addEnv(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found {
		if value, found = os.LookupEnv(name); !found {
			return errors.New("it is not set here: write NAME=VALUE")
		}
	}
	s.env[name] = value
	return nil
}

// resolve makes the workdir absolute, and refuses what is not text.
func (s *surroundingFlags) resolve() error {
	for name, value := range s.env {
		if !utf8.ValidString(name + "=" + value) {
			return fmt.Errorf("the environment variable %q is not UTF-8 text", name)
		}
	}
	if err := cli.MakeAbsolute(&s.workdir); err != nil {
		return err
	}
	return checkUTF8(s.workdir)
}

// request returns the submit of jobs from this shell, and says what of the shell stays behind.
func (s *surroundingFlags) request(streams *console.Console, jobs ...api.Submission) (api.SubmitRequest, error) {
	shell := inherit.Current()
	if !slices.ContainsFunc(jobs, hasPlainTasks) {
		shell.Env = nil // A container has its image's.
	}
	capture, err := shell.Capture(s.cleanEnv)
	if err != nil {
		return api.SubmitRequest{}, err
	}
	if names := notSetByAll(capture.Secrets, jobs); names != "" {
		streams.Notef("Not passed on, since they look like secrets: %s. To pass one on, add --env NAME.", names)
	}
	if names := notSetByAll(capture.Unreadable, jobs); names != "" {
		streams.Warnf("not passed on, since they are not UTF-8 text or their names are too long: %s", names)
	}
	for _, script := range shell.AttachScripts(jobs) {
		streams.Warnf("%s is over %s, so no copy is kept: a task runs it as it is when the task starts", script, schema.Memory.Format(schema.MaxScriptBytes))
	}
	return api.SubmitRequest{Jobs: jobs, Inherited: &capture.Inherited}, nil
}

func hasPlainTasks(job api.Submission) bool {
	return slices.ContainsFunc(job.Spec.TaskGroups(), func(group schema.TaskGroup) bool { return group.Spec.Image == "" })
}

// notSetByAll lists those of the variables that some job does not get from its own env.
func notSetByAll(names []string, jobs []api.Submission) string {
	var missing []string
	for _, name := range names {
		lacksIt := func(job api.Submission) bool {
			return slices.ContainsFunc(job.Spec.TaskGroups(), func(group schema.TaskGroup) bool {
				_, isSet := group.Spec.Env[name]
				return !isSet
			})
		}
		if slices.ContainsFunc(jobs, lacksIt) {
			missing = append(missing, name)
		}
	}
	return strings.Join(missing, ", ")
}

// refuseBatchScript is for a command line. A job block may run such a script, since it states the job's needs itself.
func refuseBatchScript(job *schema.JobSpec) error {
	if file, isScript := inherit.Current().ScriptFile(job); isScript && slurm.IsBatchScript(file) {
		return errBatchScript(file)
	}
	return nil
}

func errBatchScript(file string) error {
	return fmt.Errorf("%s has #SBATCH lines, which this command would ignore. Submit it with sbatch, which `clusterctl slurm install DIRECTORY` sets up", file)
}
