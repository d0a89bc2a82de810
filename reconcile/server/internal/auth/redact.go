package auth

import (
	"encoding/json"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// PrivateCommand is a job's command, whose arguments may hold secrets. They are shown only to
// those who may read the job's output.
type PrivateCommand struct {
	words []string
	owner owner
}

// CommandOf returns the command of a job's first task.
func CommandOf(job *schema.Job) PrivateCommand { return CommandOfGroup(job, job.Spec.GroupOf(0)) }

// CommandOfGroup returns the command of some of a job's tasks.
func CommandOfGroup(job *schema.Job, group schema.TaskGroup) PrivateCommand {
	return PrivateCommand{group.Spec.Command, ownerOf(job)}
}

// ShownTo returns the whole command, or else the program's name alone.
func (c PrivateCommand) ShownTo(caller Caller) (words []string, isCut bool) {
	if len(c.words) == 0 { // The command is its image's.
		return []string{}, false
	}
	if caller.mayLookInto(c.owner) {
		return c.words, false
	}
	words = []string{schema.ProgramName(c.words)}
	return words, !slices.Equal(words, c.words)
}

// hideLiveCommands hides each live command in a plan, and every other secret argument. A command
// keeps its program's name, and shows whole if the caller has shown that they know it.
func hideLiveCommands(plan *api.Plan, known map[schema.JobName]schema.JobSpec) error {
	for index := range plan.ResourceChanges {
		resource := &plan.ResourceChanges[index]
		if resource.Type != schema.JobBlock || slices.Equal(resource.Change.Actions, []api.Action{api.Create}) {
			continue
		}
		if err := hideBefore(&resource.Change, known[schema.JobName(resource.Name)]); err != nil {
			return err
		}
	}
	return nil
}

func hideBefore(change *api.Change, desired schema.JobSpec) (err error) {
	var live schema.JobSpec
	if err := json.Unmarshal(change.Before, &live); err != nil {
		return err
	}
	shownCommand := func(role schema.RoleName) (words []string, isCut bool) {
		words = live.WrittenCommand(role)
		program := schema.ProgramName(words)
		if len(words) == 0 || slices.Equal(words, desired.WrittenCommand(role)) || slices.Equal(words, []string{program}) {
			return words, false
		}
		return []string{program, schema.Hidden}, true
	}
	// No plan holds the values of env.
	shown := live.Without(schema.Secret).WithRoles(func(name schema.RoleName, role *schema.Role) {
		role.Command, _ = shownCommand(name)
		role.Env = live.Roles[name].Env
	})
	shown.Command, _ = shownCommand("")
	shown.Env = live.Env
	for index := range change.Arguments {
		argument := &change.Arguments[index]
		role, within := schema.CutRole(argument.Path)
		switch words, isCut := shownCommand(role); {
		case within == "command" && isCut:
			argument.Before = "[" + schema.Quote(words[0]) + ", " + schema.Hidden + "]"
		case within != "command" && argument.Before != "" && schema.TraitsOf(argument.Path).Has(schema.Secret):
			argument.Before = schema.Hidden
		}
	}
	change.Before, err = json.Marshal(shown)
	return err
}

// Plan makes a plan that tells the caller no more than their role allows.
func Plan(caller Caller, live reconcile.Live, request api.PlanRequest) (plan api.Plan, err error) {
	var known map[schema.JobName]schema.JobSpec
	switch {
	case caller.Manages():
		return reconcile.Plan(live, request)
	case caller.Role == api.PlannerRole:
		known = request.Spec.Jobs
		plan, err = reconcile.Plan(live, request)
	default:
		plan, err = reconcile.PlanForViewer(live, request)
	}
	if err == nil {
		err = hideLiveCommands(&plan, known)
	}
	return plan, err
}
