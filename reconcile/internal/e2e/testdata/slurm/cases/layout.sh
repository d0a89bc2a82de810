for options in "-N2" "-n4" "-n3 -N2" "-N2 --ntasks-per-node=2" "-n2 -c2" "-N1-2 -n1" "-w n2" "-x n1" "-C fast" "--exclusive -w n1" \
	"-N2 --ntasks-per-node=1 -c2 --mem-per-cpu=100M"; do
	echo "== $options"
	batch $options <<'END'
#!/bin/bash
show JOB_NUM_NODES NTASKS NTASKS_PER_NODE TASKS_PER_NODE MEM_PER_CPU
srun bash -c 'show PROCID LOCALID NODEID NTASKS NNODES' | sort
END
done
for options in "-N2" "-w n2" "-x n1" "-C fast" "--exclusive -w n1"; do
	batch $options <<<$'#!/bin/bash\necho $SLURMD_NODENAME $(show JOB_NODELIST JOB_CPUS_PER_NODE) $(scontrol show hostnames)'
done
