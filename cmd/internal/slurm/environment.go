package slurm

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/schema"
)

// The variables that only this package reads. No other job or step inherits them.
const (
	// ledgerVariable names the folder of a job's ledger of steps.
	ledgerVariable = "CLUSTERCTL_SLURM_STEPS"
	// stepVariable has the number of a rank's step, if that is in the ledger.
	stepVariable = "CLUSTERCTL_SLURM_STEP"
	// parcelPrefix, with a number, names each piece of a job's parcel. A job may not inherit a CLUSTERCTL_ variable.
	parcelPrefix = "SLURM_CLUSTERCTL_PARCEL_"
	// maxPieceBytes is below the 128 KiB that Linux takes in one variable.
	maxPieceBytes = 120 << 10
)

// parcel is what a job's first process needs beside its environment.
type parcel struct {
	// Tasks is the number of tasks that the job has room for.
	Tasks int `json:"tasks"`
	// Script is nil for a job that only holds its nodes for srun or salloc.
	Script    []byte   `json:"script,omitempty"`
	Arguments []string `json:"arguments,omitempty"`
	// Source is the file that the script was read from, if any.
	Source string `json:"source,omitempty"`
	// Input, Output and Error are patterns, and OpenMode is "append", "truncate" or empty.
	Input    string `json:"input,omitempty"`
	Output   string `json:"output,omitempty"`
	Error    string `json:"error,omitempty"`
	OpenMode string `json:"open_mode,omitempty"`
	// ScriptSignal is that of --signal=B:, and StepSignal that of --signal.
	ScriptSignal schema.Signal `json:"script_signal,omitempty"`
	StepSignal   schema.Signal `json:"step_signal,omitempty"`
	// Container holds the options with which srun runs the script, if it has an image.
	Container []string `json:"container,omitempty"`
	// Own names the variables, such as MASTER_PORT, that the user has set and the cluster sets too.
	Own []string `json:"own,omitempty"`
}

func (p parcel) addTo(env schema.Environment) {
	encoded, _ := json.Marshal(p) // Text and numbers cannot fail.
	for number := 0; len(encoded) > 0; number++ {
		length := min(len(encoded), maxPieceBytes)
		for length < len(encoded) && !utf8.RuneStart(encoded[length]) {
			length--
		}
		env[parcelPrefix+strconv.Itoa(number)], encoded = string(encoded[:length]), encoded[length:]
	}
}

// takeParcel removes the parcel from an environment.
func takeParcel(env schema.Environment) (taken parcel, isFound bool) {
	var encoded []byte
	for number := 0; env[parcelPrefix+strconv.Itoa(number)] != ""; number++ {
		encoded = append(encoded, env[parcelPrefix+strconv.Itoa(number)]...)
		delete(env, parcelPrefix+strconv.Itoa(number))
	}
	isFound = json.Unmarshal(encoded, &taken) == nil
	return taken, isFound
}

// describesJob reports whether a variable tells a process about its job, and so must not pass to another job.
// Other SLURM_ variables are the user's own.
func describesJob(name string) bool { return jobVariablePattern().MatchString(name) }

var jobVariablePattern = sync.OnceValue(func() *regexp.Regexp {
	const families = `JOB|STEP|ARRAY|SUBMIT|NTASKS|TASKS|CPUS|GPUS?|MEM|CLUSTERCTL`
	const others = `JOBID|STEPID|NPROCS|NNODES|NODELIST|NODEID|PROCID|LOCALID|GTIDS|RESTART_COUNT|LAUNCH_NODE_IPADDR|DISTRIBUTION|EXPORT_ENV|OVERCOMMIT|OPEN_MODE`
	return regexp.MustCompile(`^SLURM(D_NODENAME|_(` + families + `)(_.*)?|_(` + others + `))$`)
})

// isForLaunchers reports whether the cluster sets a variable for torchrun or mpirun. A Slurm job gets none of those.
func isForLaunchers(name string) bool {
	return schema.IsTaskVariable(name) && name != "HOME" && name != "USER" && !strings.HasPrefix(name, "CLUSTERCTL_") && !strings.HasPrefix(name, "CUDA_")
}

// exported returns the variables that a value of --export passes on. None is the cluster's, describes a job, or holds only on this node.
func (in *invocation) exported(export string) (schema.Environment, error) {
	own, env := in.shell.Env, schema.Environment{}
	items := exportPattern().FindAllString(cmp.Or(export, "ALL"), -1)
	if slices.ContainsFunc(items, func(item string) bool { return strings.EqualFold(item, "ALL") }) {
		maps.Copy(env, own)
	}
	for _, item := range items {
		name, value, hasValue := strings.Cut(item, "=")
		switch ownValue, isSet := own[name]; {
		case name == "":
			return nil, errors.New("--export has a variable with no name")
		case hasValue && len(value) > 1 && strings.ContainsAny(value[:1], `"'`) && value[len(value)-1] == value[0]:
			env[name] = value[1 : len(value)-1]
		case hasValue:
			env[name] = value
		case isSet:
			env[name] = ownValue
		}
	}
	if bin := own[schema.BinVariable]; bin != "" && env["PATH"] != "" {
		env["PATH"] = strings.Join(slices.DeleteFunc(strings.Split(env["PATH"], ":"), func(folder string) bool { return folder == bin }), ":")
	}
	ofNode := append(strings.Split(own[schema.NodeVariables], ","), "CUDA_VISIBLE_DEVICES", "PWD")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch {
		case strings.HasPrefix(name, "CLUSTERCTL_"), describesJob(name), slices.Contains(ofNode, name):
		case !utf8.ValidString(name + env[name]), len(name) > schema.MaxNameBytes:
			in.notef("warning: the variable %.60q is not passed on, since it is not UTF-8 text or its name is too long", name)
		default:
			continue
		}
		delete(env, name)
	}
	return env, nil
}

// exportPattern finds the items of --export, whose values may have commas within quotes.
var exportPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`("[^"]*"|'[^']*'|[^,])+`) })

// submitVariables returns those of Slurm's variables that are known at the submit.
func (r *request) submitVariables() schema.Environment {
	here, _ := os.Getwd()
	host, _ := os.Hostname()
	env := schema.Environment{"SLURM_JOB_NAME": r.name, "SLURM_SUBMIT_DIR": here, "SLURM_SUBMIT_HOST": host}
	l, g := r.layout, r.options
	tasks, areTasksGiven := l.tasksOn(max(r.spec.Nodes, 1))
	if !areTasksGiven {
		tasks = 0
	}
	for name, number := range map[string]int{
		"SLURM_NTASKS": tasks, "SLURM_NPROCS": tasks, "SLURM_NTASKS_PER_NODE": l.tasksPerNode, "SLURM_NTASKS_PER_GPU": l.tasksPerGPU,
		"SLURM_CPUS_PER_TASK": l.cpusPerTask, "SLURM_CPUS_PER_GPU": l.cpusPerGPU,
		"SLURM_MEM_PER_NODE": int(l.memory >> 20), "SLURM_MEM_PER_CPU": int(l.memoryPerCPU >> 20), "SLURM_MEM_PER_GPU": int(l.memoryPerGPU >> 20),
	} {
		if number > 0 {
			env[name] = strconv.Itoa(number)
		}
	}
	for name, option := range map[string]optionName{
		"SLURM_GPUS": "gpus", "SLURM_GPUS_PER_NODE": "gpus-per-node", "SLURM_GPUS_PER_TASK": "gpus-per-task", "SLURM_GPU_BIND": "gpu-bind",
		"SLURM_JOB_ACCOUNT": "account", "SLURM_JOB_QOS": "qos", "SLURM_JOB_RESERVATION": "reservation", "SLURM_JOB_DEPENDENCY": "dependency",
		"SLURM_DISTRIBUTION": "distribution", "SLURM_EXPORT_ENV": "export",
	} {
		if text := g.text(option); text != "" {
			env[name] = text
		}
	}
	if l.overcommits {
		env["SLURM_OVERCOMMIT"] = "1"
	}
	if mode := g.text("open-mode"); mode != "" {
		env["SLURM_OPEN_MODE"] = strings.ToLower(mode[:1])
	}
	return env
}

// runningVariables returns those that say where a job, or one task of an array, runs.
func runningVariables(job api.Job, tasks []api.Task, taskCount int) schema.Environment {
	var nodes []schema.NodeName
	for _, task := range tasks {
		nodes = append(nodes, task.Node)
	}
	first, id, cpus := tasks[0], job.ID.String(), max(int(job.Resources[schema.CPU]/schema.Whole), 1)
	env := schema.Environment{
		"SLURM_JOB_PARTITION": string(job.Queue), "SLURM_JOB_USER": string(job.User), "SLURM_LAUNCH_NODE_IPADDR": first.Address,
		"SLURM_JOB_NODELIST": compressHosts(nodes), "SLURM_NODELIST": compressHosts(nodes),
		"SLURM_JOB_NUM_NODES": strconv.Itoa(len(nodes)), "SLURM_NNODES": strconv.Itoa(len(nodes)),
		"SLURM_TASKS_PER_NODE": compressCounts(spread(max(taskCount, len(nodes)), len(nodes))),
		"SLURM_CPUS_ON_NODE":   strconv.Itoa(cpus), "SLURM_JOB_CPUS_PER_NODE": compressCounts(slices.Repeat([]int{cpus}, len(nodes))),
	}
	if gpus := int(job.Resources[schema.GPU] / schema.Whole); gpus > 0 {
		env["SLURM_GPUS_ON_NODE"] = strconv.Itoa(gpus)
	}
	if len(first.GPUs) > 0 {
		env["SLURM_JOB_GPUS"] = joinNumbers(first.GPUs)
	}
	if first.Attempt > 1 {
		env["SLURM_RESTART_COUNT"] = strconv.Itoa(first.Attempt - 1)
	}
	if job.Array {
		indexes := indexesOf(job)
		env["SLURM_ARRAY_JOB_ID"], env["SLURM_ARRAY_TASK_ID"] = id, strconv.Itoa(first.Index)
		env["SLURM_ARRAY_TASK_MIN"], env["SLURM_ARRAY_TASK_MAX"] = strconv.Itoa(indexes.At(0)), strconv.Itoa(indexes.At(indexes.Len()-1))
		env["SLURM_ARRAY_TASK_COUNT"] = strconv.Itoa(indexes.Len())
		env["SLURM_ARRAY_TASK_STEP"] = strconv.Itoa(max(indexes.At(min(1, indexes.Len()-1))-indexes.At(0), 1))
		id = memberID(job.ID, first.Index)
	}
	env["SLURM_JOB_ID"], env["SLURM_JOBID"] = id, id
	return env
}

func indexesOf(job api.Job) schema.IndexSet {
	return (&schema.JobSpec{Replicas: job.Replicas, Indexes: job.Indexes}).TaskIndexes()
}

// asList returns an environment as a new process takes it.
func asList(env schema.Environment) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}
