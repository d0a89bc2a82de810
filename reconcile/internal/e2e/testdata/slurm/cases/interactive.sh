srun -N2 -n2 bash -c 'show JOB_NAME PROCID NTASKS JOB_NODELIST' | sort
echo "through a pipe" | srun cat
srun -J failing sh -c 'echo $SLURM_JOB_ID >id; exit 4'
echo "srun: $?"
outcome "$(cat id)" JobName,State,ExitCode

echo "== salloc"
salloc -N2 bash -c 'echo $SLURM_JOB_ID >id; show JOB_NODELIST NNODES PROCID; srun printenv SLURMD_NODENAME | sort; exit 2'
echo "salloc: $?"
outcome "$(cat id)" State

echo "== --jobid"
id=$(sbatch --parsable -w n2 --wrap 'touch started; sleep 600')
await test -e started
srun --jobid "$id" --overlap printenv SLURMD_NODENAME
scancel "$id"
outcome "$id" State
id=$(sbatch --parsable -N2 --wrap 'touch both; sleep 600')
await test -e both
srun --jobid "$id" --overlap -w n2 printenv SLURMD_NODENAME
scancel "$id"
outcome "$id" State
