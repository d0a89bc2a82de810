// Package slurm answers to Slurm's commands, by translating them into calls of the public client.
//
// sbatch turns options into a job with one task on each node. The first task runs this program again
// as "clusterctl slurm-job", which sets Slurm's variables, opens the output files and starts the script.
// The script and its settings travel in the job's inherited environment, which only its user can read.
//
// srun in a job learns the allocation from those variables, as Slurm's does. It chooses nodes for a step,
// and starts each rank through exec. The steps of a job share a ledger on disk, so that those which run
// side by side get different CPUs and GPUs. Outside a job, srun and salloc submit one whose first
// task only waits for their exit code on its input.
//
// squeue, sacct, sinfo and scontrol show jobs, nodes and queues in Slurm's words.
//
// No text of a user's is ever given to a shell, apart from the script and the command of --wrap.
package slurm
