cat >job.sh <<'END'
#!/bin/bash
#SBATCH --time=1
trap 'echo "the script was warned"' USR1
srun bash -c 'trap "echo the rank was warned" USR1; await false' &
until wait; do :; done
END
script=$(sbatch --parsable --signal=B:USR1@30 -o script.out job.sh)
steps=$(sbatch --parsable --signal=USR1@30 -o steps.out job.sh)
outcome "$script" State
outcome "$steps" State
grep warned script.out steps.out
