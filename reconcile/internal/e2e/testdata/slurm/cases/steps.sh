batch -N2 --ntasks-per-node=2 <<'END'
#!/bin/bash
echo "== labels, and bare output"
srun --label printf 'one\ntwo\n' | sort
echo "[$(srun -N1 -n1 -w n2 printenv SLURMD_NODENAME)]"
srun -n2 -N2 --ntasks-per-node=1 bash -c 'show STEP_ID STEP_NODELIST STEP_NUM_TASKS JOB_NUM_NODES NTASKS PROCID' | sort
srun --distribution=cyclic bash -c 'echo $SLURM_PROCID $SLURMD_NODENAME' | sort

echo "== --nodelist names nodes that must be among the step's"
srun -w n2 printenv SLURMD_NODENAME | sort | xargs
srun -w n2 -n1 printenv SLURMD_NODENAME

echo "== the script's variables and folder"
mkdir inner
export LATER='set $(in) the script'
(cd inner && srun -n1 -N1 sh -c 'echo "$LATER" "${PWD##*/}" "$0"' '$(LATER) `x`')
srun -n1 -N1 --chdir=inner --export=ALL,EXTRA=1 sh -c 'echo "$EXTRA" "${PWD##*/}"'
srun -n1 -N1 env | grep -E '^(PET_|MASTER_|WORLD_SIZE|NODE_RANK)'
MASTER_ADDR=mine MASTER_PORT=1234 srun -n1 -N1 -w n2 printenv MASTER_ADDR MASTER_PORT
SLURM_LABELIO=1 srun -n1 -N1 echo labelled
TMPDIR=$PWD/made srun -n1 -N1 test -d made && TMPDIR=/dev/null/none srun -n1 -N1 printenv TMPDIR
printf '#!/bin/sh\necho "a program in the folder"\n' >tool
chmod +x tool
srun -n1 -N1 tool

echo "== files"
srun -n1 -N1 --output=77 echo "a number that is no rank"
cat 77
srun --output=rank-%t-%n.out --error=common.err sh -c 'echo out $SLURM_PROCID; echo err >&2'
grep . rank-*.out common.err

echo "== input"
echo "to all" | srun -n2 -N2 --ntasks-per-node=1 --label cat | sort
echo "to one" | srun --input=1 --label cat
seq 100000 | srun -n1 -N1 wc -l

echo "== a reader that leaves"
srun seq 100000 | head -1
echo "${PIPESTATUS[0]}"

echo "== exit codes"
srun sh -c 'exit $SLURM_PROCID'; echo $?
srun -n1 -N1 sh -c 'kill -9 $$'; echo $?
srun --kill-on-bad-exit=1 bash -c '[ $SLURM_PROCID = 3 ] && exit 5; exec sleep 600' && echo "it succeeded" || echo "it failed"
srun --wait=1 bash -c '[ $SLURM_PROCID = 3 ] || exec sleep 600' && echo "it succeeded" || echo "it failed"
srun -N3 true; echo $?
srun -n5 true; echo $?

echo "== side by side"
for step in n1 n2; do
	srun -N1 -n2 -w $step bash -c 'touch $0.ran; await test -e n1.ran -a -e n2.ran' $step &
done
wait
srun bash -c 'touch full; await test -e overlapped' &
await test -e full
srun --overlap -n1 -N1 touch overlapped
wait
echo done
END
echo "== --ntasks-per-node is a most, if the job says how many tasks it has"
for tasks in 2 3; do
	batch -N2 -n$tasks --ntasks-per-node=2 --wrap 'srun printenv SLURMD_NODENAME | sort | xargs'
done
