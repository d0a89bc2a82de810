mkdir logs elsewhere
cat >job.sh <<'END'
#!/bin/bash
# A comment, and a blank line.

#SBATCH --job-name="first"   # a trailing comment
#SBATCH -t 1:0:0
#SBATCH --output logs/%x-%j.out
#SBATCH --err=logs/%x.err
#SBATCH --cpus-per-task=2 --mem=100
##SBATCH --nodes=9
echo "arguments: $# $1|$2"
#SBATCH --nodes=9
echo "FROM_SHELL=$FROM_SHELL umask=$(umask)"
show JOB_NAME JOB_PARTITION CPUS_PER_TASK MEM_PER_NODE NTASKS NNODES JOB_NUM_NODES PROCID RESTART_COUNT
[ "$SLURM_SUBMIT_DIR" = "$PWD" ] && [ "$SLURM_JOB_ID" = "$SLURM_JOBID" ] && echo "in the submit's folder"
env | grep -E '^(PET_|MASTER_|WORLD_SIZE|NODE_RANK)'
echo complaint >&2
exit 3
END
umask 027
printed=$(FROM_SHELL='a b$(c)' sbatch --hold job.sh 'one word' '$(two)')
id=${printed##* }
echo "${printed/$id/ID}"
echo 'echo edited after the submit' >job.sh
scontrol release "$id"
outcome "$id" JobName,Partition,AllocCPUS,Timelimit,State,ExitCode
cat "logs/first-$id.out" logs/first.err
stat -c %a logs/first.err

echo "== --wrap, and the default file"
id=$(sbatch --parsable --wrap 'echo out; echo err >&2')
outcome "$id" JobName,State,ExitCode
cat "slurm-$id.out"

echo "== the command line wins over variables, and those over the script"
SBATCH_JOB_NAME=variable SBATCH_PARTITION=short batch --job-name=line --chdir=elsewhere --output="$PWD/batch.out" --error="$PWD/batch.err" --time=5 <<'END'
#!/bin/bash
#SBATCH --job-name=script --partition=main
show JOB_NAME JOB_PARTITION
basename "$PWD"
END

echo "== --export"
for export in NONE ALL,B=2 A,B=2; do
	A=1 C=3 batch --export=$export <<<$'#!/bin/sh\necho "A=$A B=$B C=$C"'
done

echo "== the user's own SLURM_ variables, and those of the submitting machine"
SLURM_LOGS=a HOSTNAME=login TMPDIR=/dev/null/none batch -w n2 --export=ALL,SLURM_DATA=b --wrap 'echo $HOSTNAME $TMPDIR; srun printenv SLURM_LOGS SLURM_DATA'

echo "== --open-mode, and --input"
echo fed >input
batch --input=input <<<$'#!/bin/sh\ncat'
batch --open-mode=append <<<$'#!/bin/sh\necho appended'

echo "== another interpreter"
batch <<<$'#!/usr/bin/awk -f\nBEGIN { print "awk"; exit 7 }'
