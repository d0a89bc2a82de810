submit() { sbatch --parsable --output=/dev/null "$@"; }
good=$(submit --hold --wrap 'echo good >>log')
bad=$(submit --dependency=afterok:$good --wrap 'echo bad >>log; exit 1')
rescue=$(submit --dependency=afternotok:$bad --wrap 'echo rescue >>log')
never=$(submit --kill-on-invalid-dep=yes --dependency=afterok:$good:$bad --wrap 'echo never >>log')
last=$(submit --dependency=afterany:$rescue,afterany:$bad --wrap 'echo last >>log')
squeue -h -j $good -o '%T %r'
squeue -h -j $bad -o %T
scontrol release $good
for job in $good $bad $rescue $never $last; do outcome $job State; done
cat log

echo "== singleton"
for turn in 1 2 3; do
	id=$(submit -J one-at-a-time -d singleton --wrap "mkdir lock && echo $turn >>turns && rmdir lock")
done
outcome $id
cat turns

echo "== a job submits its successor"
cat >chain.sh <<'END'
#!/bin/bash
#SBATCH --output=chain.out --open-mode=append
echo "link $1"
[ $1 = 2 ] || sbatch --parsable --dependency=afterok:$SLURM_JOB_ID chain.sh 2 >next
END
outcome "$(sbatch --parsable chain.sh 1)"
outcome "$(cat next)"
cat chain.out

echo "== --begin"
id=$(submit --begin=now+1hour --wrap true)
is_waiting() { [ "$(squeue -h -j $id -o '%t %r')" = "PD BeginTime" ]; }
await is_waiting
scancel $id
outcome $id State
