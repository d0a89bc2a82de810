id=$(sbatch --parsable --requeue --open-mode=append -o out <<'END'
#!/bin/bash
show RESTART_COUNT
[ -n "$SLURM_RESTART_COUNT" ] && exit
scontrol requeue $SLURM_JOB_ID
sleep 600
END
)
await grep -qs RESTART_COUNT=1 out
outcome "$id"
grep RESTART_COUNT out
