package table

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/schema"
	"github.com/clusterctl/clusterctl/schema/strict"
)

// cellReader puts a cell that is not empty into its job. It refuses only what it cannot read:
// whether a cluster would take the job is not its to say.
type cellReader func(w *workload, job *Job, cell string) error

// jobColumns are the columns of a workload, but for device types.
var jobColumns = map[string]cellReader{
	"name":        func(_ *workload, job *Job, cell string) error { return setText(&job.Name, cell) },
	"submit":      (*workload).readSubmit,
	"duration":    func(w *workload, job *Job, cell string) error { return w.setDuration(&job.Duration, cell) },
	"queue":       func(_ *workload, job *Job, cell string) error { return setText(&job.Spec.Queue, cell) },
	"user":        func(_ *workload, job *Job, cell string) error { return setText(&job.Spec.User, cell) },
	"priority":    func(w *workload, job *Job, cell string) error { return w.setInteger(&job.Spec.Priority, cell) },
	"replicas":    func(w *workload, job *Job, cell string) error { return w.setInteger(&job.Spec.Replicas, cell) },
	"indexes":     readIndexes,
	"paused":      readPaused,
	"gang":        readGang,
	"cpu":         readResource(schema.CPU),
	"memory":      readResource(schema.Memory),
	"gpu":         readResource(schema.GPU),
	"gpu_indexes": readGPUIndexes,
	"gpu_types":   func(_ *workload, job *Job, cell string) error { return setNames(&job.Spec.GPUTypes, cell) },
	"gpu_memory": func(w *workload, job *Job, cell string) (err error) {
		job.Spec.GPUMemory, err = w.quantity(schema.Memory, cell)
		return err
	},
	"gpu_link": func(_ *workload, job *Job, cell string) error {
		return setText(&job.Spec.GPULink, strings.ToLower(cell))
	},
	"pool":         func(_ *workload, job *Job, cell string) error { return setText(&job.Spec.Pool, cell) },
	"require":      readRequire,
	"placement":    func(_ *workload, job *Job, cell string) error { return setNames(&job.Spec.Placements, cell) },
	"tags":         func(_ *workload, job *Job, cell string) error { return setNames(&job.Spec.Tags, cell) },
	"ports":        readPorts,
	"time_limit":   readTimeLimit,
	"max_wait":     func(w *workload, job *Job, cell string) error { return w.setDuration(&job.Spec.MaxWait, cell) },
	"constraints":  readConstraints,
	"max_parallel": func(w *workload, job *Job, cell string) error { return w.setInteger(&job.Spec.MaxParallel, cell) },
	"grace":        func(w *workload, job *Job, cell string) error { return w.setDuration(&job.Spec.Grace, cell) },
	"on_time_limit": func(_ *workload, job *Job, cell string) error {
		return setText(&job.Spec.OnTimeLimit, strings.ToLower(cell))
	},
	"on_evict": func(_ *workload, job *Job, cell string) error {
		return setText(&job.Spec.OnEvict, strings.ToLower(cell))
	},
	"nodes":          func(w *workload, job *Job, cell string) error { return w.setInteger(&job.Spec.Nodes, cell) },
	"launcher":       readLauncher,
	"roles":          readRoles,
	"task_durations": readTaskDurations,
	"cancel_after":   func(w *workload, job *Job, cell string) error { return w.setDuration(&job.CancelAfter, cell) },
	"begin":          func(w *workload, job *Job, cell string) error { return w.setDuration(&job.BeginAfter, cell) },
	"depends_on":     readReferences(schema.AfterSuccess),
	"after_any":      readReferences(schema.AfterAny),
	"after_failure":  readReferences(schema.AfterFailure),
	"after_task":     readReferences(schema.AfterTask),
	"declared":       readDeclared,
}

func setText[Text ~string](target *Text, cell string) error {
	*target = Text(cell)
	return nil
}

func setNames[Name ~string](target *[]Name, cell string) error {
	if strings.ContainsAny(cell, ",;") {
		return fmt.Errorf("%.40q is not a list: put only spaces between its names", cell)
	}
	for name := range strings.FieldsSeq(cell) {
		*target = append(*target, Name(name))
	}
	return nil
}

func (w *workload) setInteger(target *int, cell string) (err error) {
	*target, err = w.integer(cell)
	return err
}

func (w *workload) setDuration(target **schema.Duration, cell string) error {
	duration, err := w.duration(cell)
	*target = &duration
	return err
}

func readTaskDurations(w *workload, job *Job, cell string) error {
	for word := range strings.FieldsSeq(cell) {
		var duration *schema.Duration
		if !strings.EqualFold(word, "never") {
			if err := w.setDuration(&duration, word); err != nil {
				return fmt.Errorf(`%w; or "never", with spaces between the tasks`, err)
			}
		}
		job.TaskDurations = append(job.TaskDurations, duration)
	}
	return nil
}

func readDeclared(_ *workload, job *Job, cell string) error {
	job.Declared, job.Former = true, strings.EqualFold(cell, "former")
	if !job.Former && !strings.EqualFold(cell, "current") {
		return fmt.Errorf(`%.40q is neither "current" nor "former": leave the cell empty for a submitted job`, cell)
	}
	return nil
}

func readGang(_ *workload, job *Job, cell string) (err error) {
	job.Spec.Gang, err = parseBool(cell)
	return err
}

func readLauncher(_ *workload, job *Job, cell string) (err error) {
	job.Spec.Launcher, err = parseBool(cell)
	return err
}

func readRoles(_ *workload, job *Job, cell string) error {
	if err := strict.Unmarshal([]byte(cell), &job.Spec.Roles); err != nil {
		return fmt.Errorf(`write JSON such as {"head": {"leader": true}, "worker": {"replicas": 4}}: %.200w`, err)
	}
	return nil
}

func readResource(resource schema.Resource) cellReader {
	return func(w *workload, job *Job, cell string) error {
		quantity, err := w.quantity(resource, cell)
		if err != nil || quantity == 0 {
			return err
		}
		if job.Spec.Resources == nil {
			job.Spec.Resources = schema.Amount{}
		}
		job.Spec.Resources[resource] = quantity
		return nil
	}
}

func readGPUIndexes(_ *workload, job *Job, cell string) error {
	for _, word := range indexWords(cell) {
		index, err := strconv.ParseUint(word, 10, 31)
		if err != nil {
			return fmt.Errorf(`%.40q is not a GPU's index: write whole numbers with spaces between them, such as "0 1"`, word)
		}
		job.Spec.GPUIndexes = append(job.Spec.GPUIndexes, int(index))
	}
	return nil
}

func readRequire(w *workload, job *Job, cell string) error {
	if w.conditions[cell] == nil {
		condition, err := config.ParseCondition(cell)
		if err != nil {
			first, _, _ := strings.Cut(err.Error(), "\n")
			return errors.New(first)
		}
		w.conditions[cell] = &condition
	}
	job.Spec.Constraints = append(job.Spec.Constraints, schema.Placement{Require: w.conditions[cell]})
	return nil
}

func readConstraints(_ *workload, job *Job, cell string) error {
	constraints, err := parseJSON[[]schema.Placement](cell, `[{"same": "rack"}]`)
	job.Spec.Constraints = append(job.Spec.Constraints, constraints...)
	return err
}

// readPorts reads words of the form NAME[=NUMBER][:COUNT].
func readPorts(_ *workload, job *Job, cell string) error {
	job.Spec.Ports = make(map[schema.PortName]schema.PortRequest)
	for word := range strings.FieldsSeq(cell) {
		parts := portPattern.FindStringSubmatch(word)
		if parts == nil || strings.Trim(parts[1], "0123456789") == "" && parts[3] == "" {
			return fmt.Errorf(`%.40q is not a port: write a name, or a name and a number, with spaces between ports, such as "http=8080 metrics"`, word)
		}
		name := schema.PortName(parts[1])
		if _, taken := job.Spec.Ports[name]; taken {
			return fmt.Errorf("the port %.40q is given twice", name)
		}
		// A part that is left out reads as 0.
		number, _ := strconv.Atoi(parts[2])
		count, _ := strconv.Atoi(parts[3])
		job.Spec.Ports[name] = schema.PortRequest{Number: schema.Port(number), Count: max(count, 1)}
	}
	return nil
}

var portPattern = regexp.MustCompile(`^([^=:,;]+)(?:=([1-9]\d{0,4}))?(?::([1-9]\d{0,4}))?$`)

func readTimeLimit(w *workload, job *Job, cell string) (err error) {
	if job.Spec.TimeLimit, err = w.duration(cell); err == nil && job.Spec.TimeLimit == 0 {
		return errors.New("a time limit must be above 0: leave the cell empty for the queue's")
	}
	return err
}
