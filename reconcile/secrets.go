package reconcile

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// assumption takes the live values that a viewer may not see to be the desired ones. Those are a
// job's env and the arguments of its command, sensitive descriptions and sensitive outputs.
//
// A plan that is made from spec cannot confirm a guess at one of them, since it never reads the
// true value. A change that anyone can see, such as a new variable or another program, stays in.
type assumption struct {
	// spec is a copy of the live configuration, with the desired values in place of the secrets.
	spec *schema.Spec
	// paths lists the arguments that were replaced, whether or not they differed.
	paths map[schema.Address][]string
	// wrong lists those that differed. It is itself a secret.
	wrong map[schema.Address][]string
}

func assumeSecretsUnchanged(live, desired *schema.Spec) assumption {
	a := assumption{spec: withOwnMaps(live), paths: map[schema.Address][]string{}, wrong: map[schema.Address][]string{}}
	a.assumeDescriptions(desired)
	for name, job := range a.spec.Jobs {
		if wanted, stays := desired.Jobs[name]; stays {
			a.spec.Jobs[name] = a.assumeJob(jobAddress(name), job, wanted)
		}
	}
	for name, output := range a.spec.Outputs {
		if wanted, stays := desired.Outputs[name]; stays && output.Sensitive {
			a.note(addressOf(schema.OutputBlock, name), "value", output.Value == wanted.Value)
			output.Value = wanted.Value
			a.spec.Outputs[name] = output
		}
	}
	return a
}

func (a assumption) note(address schema.Address, path string, isEqual bool) {
	a.paths[address] = append(a.paths[address], path)
	if !isEqual {
		a.wrong[address] = append(a.wrong[address], path)
	}
}

func (a assumption) assumeJob(address schema.Address, job, wanted schema.JobSpec) schema.JobSpec {
	job.Command = a.assumeCommand(address, "command", job.Command, wanted.Command)
	job.Env = a.assumeEnv(address, "env", job.Env, wanted.Env)
	if job.Ready != nil && wanted.Ready != nil {
		job.Ready = new(*job.Ready)
		job.Ready.Command = a.assumeCommand(address, api.ReadyCommandPath, job.Ready.Command, wanted.Ready.Command)
	}
	job.Roles = maps.Clone(job.Roles)
	for _, name := range job.RoleNames() {
		role := job.Roles[name]
		role.Command = a.assumeCommand(address, name.Path("command"), role.Command, wanted.Roles[name].Command)
		role.Env = a.assumeEnv(address, name.Path("env"), role.Env, wanted.Roles[name].Env)
		job.Roles[name] = role
	}
	return job
}

func (a assumption) assumeCommand(address schema.Address, path string, live, wanted []string) []string {
	// Every reader sees a job's program, and whether there is more to its command.
	program := schema.ProgramName(live)
	hasArguments := func(command []string) bool { return len(command) > 0 && !slices.Equal(command, []string{program}) }
	if schema.ProgramName(wanted) != program || !hasArguments(live) || !hasArguments(wanted) {
		return live
	}
	a.note(address, path, slices.Equal(live, wanted))
	return wanted
}

func (a assumption) assumeEnv(address schema.Address, path string, live, wanted schema.Environment) schema.Environment {
	assumed := maps.Clone(live)
	for _, variable := range slices.Sorted(maps.Keys(live)) {
		if value, stays := wanted[variable]; stays {
			a.note(address, argument{path: path}.key(variable).path, live[variable] == value)
			assumed[variable] = value
		}
	}
	return assumed
}

func (a assumption) assumeDescriptions(desired *schema.Spec) {
	if len(a.spec.Sensitive) == 0 {
		return
	}
	before, after := a.spec.Objects(), desired.Objects()
	for address := range a.spec.Sensitive {
		if after[address] == nil || !a.spec.IsSensitive(address, schema.SensitiveDescription) {
			continue
		}
		object := reflect.New(reflect.TypeOf(before[address])).Elem()
		object.Set(reflect.ValueOf(before[address]))
		description, wanted := object.FieldByName("Description"), reflect.ValueOf(after[address]).FieldByName("Description")
		a.note(address, "description", description.Equal(wanted))
		description.Set(wanted)
		putObject(a.spec, address.Name, object)
	}
}

// withOwnMaps returns a copy of a spec in which objects can be replaced.
func withOwnMaps(spec *schema.Spec) *schema.Spec {
	copied := *spec
	for _, field := range reflect.ValueOf(&copied).Elem().Fields() {
		if field.Kind() == reflect.Map && !field.IsNil() {
			own := reflect.MakeMapWithSize(field.Type(), field.Len())
			for key, value := range field.Seq2() {
				own.SetMapIndex(key, value)
			}
			field.Set(own)
		}
	}
	return &copied
}

// putObject stores an object in the field of a spec that holds its type.
func putObject(spec *schema.Spec, name string, object reflect.Value) {
	for _, field := range reflect.ValueOf(spec).Elem().Fields() {
		switch kind := field.Type(); {
		case kind == object.Type():
			field.Set(object)
		case kind.Kind() == reflect.Map && kind.Elem() == object.Type():
			field.SetMapIndex(reflect.ValueOf(name).Convert(kind.Key()), object)
		}
	}
}

// checkAssumption refuses to apply a viewer's plan that took a value to be unchanged, and was wrong.
func checkAssumption(live *schema.Spec, request api.ApplyRequest) error {
	if !request.Basis.EnvAssumed {
		return nil
	}
	wrong := assumeSecretsUnchanged(live, request.Spec).wrong
	if len(wrong) == 0 {
		return nil
	}
	first := schema.SortedAddresses(wrong)[0]
	return &api.Error{Code: api.Conflict, Message: fmt.Sprintf(
		"a viewer made the plan, so it does not show that %s changes in %s: plan again with this token, or with a planner's", first, listed(wrong[first]))}
}
