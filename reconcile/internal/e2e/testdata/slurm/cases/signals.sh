cat >rank <<'END'
#!/bin/bash
trap 'echo "rank $SLURM_PROCID got USR1" >>log' USR1
touch ready.$SLURM_PROCID
await test -e end
END
chmod +x rank
id=$(sbatch --parsable -N2 <<'END'
#!/bin/bash
trap 'echo "the script got USR1" >>log' USR1
srun ./rank &
until wait; do :; done
END
)
lines() { [ -e log ] && [ "$(wc -l <log)" = "$1" ]; }
await test -e ready.0 -a -e ready.1
scancel --signal=USR1 "$id"
await lines 2
scancel --batch --signal=USR1 "$id"
await lines 3
touch end
outcome "$id"
sort log

echo "== SIGTERM ends a step, and not its job"
id=$(sbatch --parsable -o term.out --wrap 'srun sh -c "touch asleep; exec sleep 600"; echo "srun: $?"')
await test -e asleep
scancel "$id" --signal SIGTERM
outcome "$id"
tail -1 term.out

echo "== a cancel reaches the ranks as SIGTERM"
id=$(sbatch --parsable -N2 <<'END'
#!/bin/bash
srun bash -c 'trap "touch saved.$SLURM_PROCID; exit" TERM; touch up.$SLURM_PROCID; await false'
END
)
await test -e up.0 -a -e up.1
squeue -h -j "$id" -o '%T %D %N'
scancel "$id"
outcome "$id" State
ls saved.*
