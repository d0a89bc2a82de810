package reconcile

import (
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// diffMarks returns, for each object of both configurations, the arguments that become sensitive or
// cease to be. That is a change, since a mark must be stored before a later plan can go by it.
func diffMarks(live, desired *schema.Spec) map[schema.Address][]api.ArgumentChange {
	marks := map[schema.Address][]api.ArgumentChange{}
	for _, spec := range []*schema.Spec{live, desired} {
		for address := range spec.Sensitive {
			if !slices.Equal(live.Sensitive[address], desired.Sensitive[address]) && live.Declares(address) && desired.Declares(address) {
				marks[address] = diffTexts(markTexts(live.Sensitive[address]), markTexts(desired.Sensitive[address]))
			}
		}
	}
	return marks
}

func markTexts(arguments []schema.SensitiveArgument) map[string]string {
	texts := make(map[string]string, len(arguments))
	for _, argument := range arguments {
		texts["sensitive."+string(argument)] = "true"
	}
	return texts
}

// withSettings adds, to changes that are in order, those to what a spec keeps beside its objects.
// They are made in place, and do nothing to a job's run.
func withSettings(changes []change, desired *schema.Spec, settings map[schema.Address][]api.ArgumentChange) []change {
	if len(settings) == 0 {
		return changes
	}
	objects, known := desired.Objects(), len(changes)
	for address, arguments := range settings {
		index, found := slices.BinarySearchFunc(changes[:known], address, func(c change, address schema.Address) int { return c.address.Compare(address) })
		if !found {
			index = len(changes)
			changes = append(changes, change{address: address, before: objects[address], after: objects[address]})
		}
		for _, argument := range arguments {
			changes[index].arguments = append(changes[index].arguments, argumentChange{ArgumentChange: argument})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return a.address.Compare(b.address) })
	return changes
}

// hidden returns the change as a plan shows it. An argument that is sensitive on either side is
// hidden on both, since the two may well hold the same secret.
func (c change) hidden(live, desired *schema.Spec) change {
	sensitive := slices.Concat(live.Sensitive[c.address], desired.Sensitive[c.address])
	c.before, c.after = schema.Hide(c.before, sensitive), schema.Hide(c.after, sensitive)
	c.arguments = slices.Clone(c.arguments)
	for index := range c.arguments {
		argument := &c.arguments[index]
		role, within := schema.CutRole(argument.Path)
		name := schema.SensitiveArgument(within)
		if slices.Contains(sensitive, name) && (role == "" || name == schema.SensitiveCommand) {
			argument.Before = textIf(argument.Before != "", hiddenText(c.before, role, name))
			argument.After = textIf(argument.After != "", hiddenText(c.after, role, name))
		}
	}
	return c
}

func hiddenText(object schema.Object, role schema.RoleName, argument schema.SensitiveArgument) string {
	if job, isJob := object.(schema.JobSpec); isJob && argument == schema.SensitiveCommand {
		return "[" + schema.Quote(schema.ProgramName(job.WrittenCommand(role))) + ", " + schema.Hidden + "]"
	}
	return schema.Hidden
}
