package slurm

import (
	"maps"
	"slices"

	"github.com/clusterctl/clusterctl/schema"
)

// jobOptions are those of every command that makes an allocation.
var jobOptions = slices.Concat(
	optionsOf(`nodes/N= ntasks/n= ntasks-per-node= tasks-per-node= ntasks-per-gpu= cpus-per-task/c= cpus-per-gpu= mem= mem-per-cpu= mem-per-gpu=
		gres= gpus/G= gpus-per-node= gpus-per-task= exclusive? constraint/C= nodelist/w= exclude/x= reservation= partition/p=
		job-name/J= comment= time/t= begin/b= dependency/d= kill-on-invalid-dep= nice? hold/H signal= chdir/D=
		distribution/m= overcommit/O gpu-bind= quiet/Q`),
	ignored("the partition alone decides limits and charges", "account/A= qos/q= wckey="),
	ignored("no mail is sent: see `clusterctl events -f`", "mail-type= mail-user="),
	ignored("tasks are not bound to cores or memory", `hint= cpu-bind= cpu_bind= mem-bind= threads-per-core= ntasks-per-core= ntasks-per-socket=
		cores-per-socket= sockets-per-node= extra-node-info/B= gres-flags= accel-bind=`),
	ignored("nodes have no such setting", "tmp= cpu-freq= gpu-freq= switches= network= contiguous spread-job use-min-nodes oversubscribe/s profile= acctg-freq="),
	ignored("a job always gets its whole time, on all of its nodes at once", "time-min= wait-all-nodes="),
	ignored("there is nothing more to tell", "verbose/v"),
)

// launchOptions are those of the commands that start a program on the nodes.
var launchOptions = optionsOf(`output/o= error/e= input/i= open-mode= export= container-image= container-mounts= container-workdir= container-env=
	container-mount-home no-container-mount-home no-container-remap-root no-container-entrypoint`)

var containerTuning = ignored("a node keeps each image, and starts a new container at once", "container-name=")

var sbatchOptions = slices.Concat(jobOptions, launchOptions, containerTuning,
	optionsOf("array/a= wrap= parsable test-only wait/W requeue no-requeue"),
	ignored("the job has the submitting shell's variables", "get-user-env?"))

var sallocOptions = slices.Concat(jobOptions, optionsOf("immediate/I?"))

var srunOptions = slices.Concat(sallocOptions, launchOptions, containerTuning,
	optionsOf("jobid= label/l unbuffered/u kill-on-bad-exit/K? wait/W= overlap exact relative/r= mpi= pty preserve-env/E external-launcher"),
	ignored("there is nothing more to tell", "slurmd-debug="))

// optionVariables maps the end of a variable's name, as in SBATCH_PARTITION, to the option that it stands for.
var optionVariables = map[string]optionName{
	"PARTITION": "partition", "TIMELIMIT": "time", "ACCOUNT": "account", "QOS": "qos", "RESERVATION": "reservation", "CONSTRAINT": "constraint",
	"GRES": "gres", "GPUS": "gpus", "GPUS_PER_NODE": "gpus-per-node", "GPUS_PER_TASK": "gpus-per-task", "CPUS_PER_GPU": "cpus-per-gpu",
	"MEM_PER_NODE": "mem", "MEM_PER_CPU": "mem-per-cpu", "MEM_PER_GPU": "mem-per-gpu", "JOB_NAME": "job-name", "EXCLUSIVE": "exclusive",
	"SIGNAL": "signal", "EXPORT": "export", "OUTPUT": "output", "ERROR": "error", "OPEN_MODE": "open-mode", "ARRAY_INX": "array",
	"REQUEUE": "requeue", "NO_REQUEUE": "no-requeue", "WAIT": "wait",
}

// stepVariables maps whole names to the options of srun that they stand for, inside a job too.
var stepVariables = map[string]optionName{
	"SLURM_MPI_TYPE": "mpi", "SLURM_KILL_BAD_EXIT": "kill-on-bad-exit", "SLURM_WAIT": "wait", "SLURM_OVERLAP": "overlap",
	"SLURM_LABELIO": "label", "SLURM_UNBUFFEREDIO": "unbuffered", "SRUN_CPUS_PER_TASK": "cpus-per-task", "SRUN_EXPORT_ENV": "export",
	"SRUN_INPUT": "input", "SRUN_OUTPUT": "output", "SRUN_ERROR": "error",
}

// fromVariables returns the settings that some variables stand for, each of whose names follows a prefix.
func (t optionTable) fromVariables(env schema.Environment, prefix string, variables map[string]optionName) (settings []setting) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		found, err := t.find(string(variables[name]))
		switch text := env[prefix+name]; {
		case text == "", err != nil:
		case found.value == needsValue:
			settings = append(settings, setting{found, text})
		case text != "0":
			settings = append(settings, setting{option: found})
		}
	}
	return settings
}
