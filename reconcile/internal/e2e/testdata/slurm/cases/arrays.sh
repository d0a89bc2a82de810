id=$(sbatch --parsable --array=1-5:2,8%2 <<'END'
#!/bin/bash
show ARRAY_TASK_ID ARRAY_TASK_COUNT ARRAY_TASK_MIN ARRAY_TASK_MAX
echo $SLURM_JOB_ID >id-$SLURM_ARRAY_TASK_ID
srun --output=step-%A-%3a.out printenv SLURM_ARRAY_TASK_ID
[ $SLURM_ARRAY_TASK_ID != 3 ]
END
)
has_all_rows() { [ "$(sacct -X -n -j "$id" | wc -l)" = 4 ]; }
await has_all_rows
outcome "$id" JobID,State,ExitCode | sort
cat slurm-"$id"_*.out
ls step-* | sed "s/-$id-/-ID-/"
echo "$(sort -u id-* | wc -l) ids"

echo "== waiting tasks, and cancelling some"
id=$(sbatch --parsable --array=0-5 --hold --wrap true)
scancel "${id}_2" "${id}_[4-5]"
squeue -h -j "$id" -o '%i %t %r' | sed "s/^$id/ID/"
squeue -h -r -j "$id" -o '%K'
scancel "$id"
