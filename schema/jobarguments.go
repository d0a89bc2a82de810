package schema

import (
	"iter"
	"reflect"
	"strings"
)

// JobTraits says how one of a job's arguments is treated.
type JobTraits uint8

// The traits. An argument with none changes in place, and every reader may see it.
const (
	// ReplacesJob marks an argument that a task cannot follow once it runs: a change starts a new run.
	ReplacesJob JobTraits = 1 << iota
	// ReplacesGang is ReplacesJob for a job that is a gang, or becomes one.
	ReplacesGang
	// SwaysPlacement marks what decides where a job's tasks may go, and for how long. The order
	// in which jobs are tried is not part of it.
	SwaysPlacement
	// Private marks free text, which exported workloads leave out.
	Private
	// Secret marks what may hold a credential. A viewer's plan hides its live value.
	Secret
)

// jobTraits describes each argument of a job, by its name in the language. The diff, the
// scheduler's request classes, a viewer's plan and exported workloads all follow from it.
// Once a new argument has its field and its row, tests fail until the language, export, a
// workload's columns and the list of formats know it too.
var jobTraits = map[string]JobTraits{
	"description":   Private,
	"queue":         SwaysPlacement,
	"user":          ReplacesJob,
	"priority":      0,
	"tags":          SwaysPlacement,
	"command":       ReplacesJob | Private | Secret,
	"env":           ReplacesJob | Private | Secret,
	"env_file":      ReplacesJob | Private,
	"input":         ReplacesJob | SwaysPlacement | Private,
	"workdir":       ReplacesJob | Private,
	"image":         ReplacesJob | SwaysPlacement | Private,
	"mount":         ReplacesJob | Private,
	"output":        ReplacesJob | SwaysPlacement | Private,
	"error":         ReplacesJob | SwaysPlacement | Private,
	"replicas":      ReplacesGang | SwaysPlacement,
	"gang":          ReplacesJob | SwaysPlacement,
	"indexes":       ReplacesJob,
	"paused":        0,
	"max_parallel":  0,
	"resources":     ReplacesJob | SwaysPlacement,
	"gpu_indexes":   ReplacesJob | SwaysPlacement,
	"gpu_types":     SwaysPlacement,
	"gpu_memory":    ReplacesJob | SwaysPlacement,
	"rollout":       Private,
	"ready":         SwaysPlacement | Private | Secret,
	"gpu_link":      ReplacesJob | SwaysPlacement,
	"port":          ReplacesJob | SwaysPlacement,
	"nodes":         ReplacesJob | SwaysPlacement,
	"launcher":      ReplacesJob,
	"role":          ReplacesJob | SwaysPlacement,
	"pool":          SwaysPlacement,
	"placement":     SwaysPlacement,
	"constraint":    SwaysPlacement,
	"time_limit":    SwaysPlacement,
	"depends_on":    0,
	"after_any":     0,
	"after_failure": 0,
	"after_task":    ReplacesJob,
	"begin":         0,
	"can_submit":    SwaysPlacement,
	"stop_signal":   SwaysPlacement,
	"warn":          SwaysPlacement,
	"on_time_limit": 0,
	"max_wait":      0,
	"grace":         SwaysPlacement,
	"on_evict":      0,
	"on_lost":       SwaysPlacement,
	"restart":       SwaysPlacement,
	"max_restarts":  0,
}

// TraitsOf returns the traits of a job's argument, or of a part of it such as "port.http.number".
func TraitsOf(path string) JobTraits {
	if role, within := CutRole(path); role != "" {
		return jobTraits["role"] | jobTraits[ArgumentOf(within)]
	}
	return jobTraits[ArgumentOf(path)]
}

// ArgumentOf returns the name of the object's own argument or block that a path leads into.
func ArgumentOf(path string) string {
	if end := strings.IndexAny(path, ".["); end >= 0 {
		return path[:end]
	}
	return path
}

// Has reports whether t includes a trait.
func (t JobTraits) Has(trait JobTraits) bool { return t&trait != 0 }

// jobField is the argument that one field of JobSpec holds.
type jobField struct {
	name   string
	traits JobTraits
}

// jobFields is in the order of JobSpec's fields, whose names in JSON are those of the language.
var jobFields = func() (fields []jobField) {
	for field := range reflect.TypeFor[JobSpec]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields = append(fields, jobField{name, jobTraits[name]})
	}
	return fields
}()

// Fields yields the job's fields that have a trait.
func (j *JobSpec) Fields(trait JobTraits) iter.Seq[reflect.Value] {
	return func(yield func(reflect.Value) bool) {
		job := reflect.ValueOf(j).Elem()
		for index, field := range jobFields {
			if field.traits.Has(trait) && !yield(job.Field(index)) {
				return
			}
		}
	}
}

// Without returns the job, and its roles, less the arguments that have a trait.
func (j JobSpec) Without(trait JobTraits) JobSpec {
	for field := range j.Fields(trait) {
		field.SetZero()
	}
	return j.WithRoles(func(_ RoleName, role *Role) {
		for field, value := range reflect.ValueOf(role).Elem().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); jobTraits[name].Has(trait) {
				value.SetZero()
			}
		}
	})
}
