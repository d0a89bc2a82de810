package schema

import (
	"reflect"
	"slices"
)

// Hidden is shown in place of a sensitive value.
const Hidden = "(sensitive)"

// SensitiveArgument names an argument that may be made from a sensitive value. A job's env may be
// too, and needs no mark, since its values are always hidden. Every other argument shows to all
// readers in views, reasons and metrics, or can be told from where jobs run.
type SensitiveArgument string

// The arguments that can be marked.
const (
	// SensitiveCommand is for a job, with all its roles. The program's name still shows: see ProgramName.
	SensitiveCommand SensitiveArgument = "command"
	// SensitiveDescription is for an object's own description, not that of a nested block.
	SensitiveDescription SensitiveArgument = "description"
)

// IsSensitive reports whether an argument of an object was made from a sensitive value.
func (s *Spec) IsSensitive(address Address, argument SensitiveArgument) bool {
	return slices.Contains(s.Sensitive[address], argument)
}

// MarkSensitive notes that an argument of an object was made from a sensitive value.
func (s *Spec) MarkSensitive(address Address, argument SensitiveArgument) {
	if s.Sensitive == nil {
		s.Sensitive = map[Address][]SensitiveArgument{}
	}
	s.Sensitive[address] = sortedSet(append(s.Sensitive[address], argument))
}

// Hide returns a copy of an object, with Hidden in place of these arguments and of the values of its env.
func Hide(object Object, arguments []SensitiveArgument) Object {
	if job, isJob := object.(JobSpec); isJob {
		hide := func(command *[]string, env *Environment) {
			*env = mapValues(*env, func(string) string { return Hidden })
			if len(*command) > 0 && slices.Contains(arguments, SensitiveCommand) {
				*command = []string{ProgramName(*command), Hidden}
			}
		}
		hide(&job.Command, &job.Env)
		object = job.WithRoles(func(_ RoleName, role *Role) { hide(&role.Command, &role.Env) })
	}
	if object == nil || !slices.Contains(arguments, SensitiveDescription) {
		return object
	}
	hidden := reflect.New(reflect.TypeOf(object)).Elem()
	hidden.Set(reflect.ValueOf(object))
	if description := hidden.FieldByName("Description"); description.String() != "" {
		description.SetString(Hidden)
	}
	return hidden.Interface().(Object)
}

func (v *validator) sensitiveArguments() {
	for address, arguments := range v.spec.Sensitive {
		at := v.at(address.Type, address.Name).in("sensitive")
		if !v.spec.Declares(address) {
			at.report("Object not declared", "Arguments of %.300q are marked as sensitive, and the configuration does not declare it.", address)
		}
		if len(arguments) == 0 {
			at.report("Missing argument", "Name the sensitive arguments of the object, or leave it out.")
		}
		for _, argument := range arguments {
			if argument != SensitiveDescription && (argument != SensitiveCommand || address.Type != JobBlock) {
				at.report("Argument cannot be sensitive", "Only a description and a job's command can be marked as sensitive, not %.80q.", argument)
			}
		}
	}
}
