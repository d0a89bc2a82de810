cat >count <<'END'
#!/bin/bash
IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"
echo "rank $SLURM_PROCID sees ${#gpus[@]}"
END
chmod +x count
for options in --gres=gpu:1 --gres=gpu:a100:2 "-N2 --gpus-per-node=2 --ntasks-per-node=2" "-N1 -n2 --gpus-per-task=1" "--gpus=4" "--gpus=1 --cpus-per-gpu=2 --mem-per-gpu=200"; do
	echo "== $options"
	batch $options <<'END'
#!/bin/bash
show JOB_NUM_NODES GPUS_ON_NODE GPUS_PER_NODE GPUS GPUS_PER_TASK MEM_PER_GPU
./count
srun ./count | sort
END
done
echo "== steps side by side get different GPUs"
batch -N1 -n2 --gres=gpu:2 <<'END'
#!/bin/bash
for step in a b; do
	srun --exact -n1 --gres=gpu:1 bash -c 'echo $CUDA_VISIBLE_DEVICES >$0; await test -s a -a -s b' $step &
done
wait
sort -u a b | wc -l
srun -n1 --gres=gpu:1 printenv SLURM_GPUS_ON_NODE
srun -n1 --gres=none ./count
END
