# The calls that Snakemake's executor plugin for Slurm makes.
run=0b5a7c1e-3f0d-4c56-9d1b-$(date +%s%N | cut -c8-)
sinfo -o %P
scontrol show config | grep -oE '^MinJobAge += [0-9]+ sec' | tr -s ' '
sacct -nu "$(id -un)" -o Account%256 | tr -d ' \n' | sed 's/root//g'
mkdir -p logs/rule_a
submit() {
	sbatch --parsable --job-name "$run" --output "$PWD/logs/rule_a/%j.log" --export=ALL --comment rule_a_wildcards_1 \
		-p main -t 10 --mem 200 --ntasks=1 --cpus-per-task=1 -D "$PWD" "$@"
}
first=$(submit --wrap="srun -n1 --cpu-bind=q --cpus-per-task=1 echo wrapped")
second=$(printf '#!/bin/sh\n%s\n' "echo 'echo fed; exit 1' | srun -n1 --cpu-bind=q --cpus-per-task=1 sh -s" | submit /dev/stdin)
third=$(submit --gpus=a100:1 --wrap='touch started; sleep 600')
await test -e started
scancel "$third" --clusters=all
for id in $first $second $third; do await has_ended "$id"; done
named() { sed -E "s/^$first\b/FIRST/; s/^$second\b/SECOND/; s/^$third\b/THIRD/; s/ by [0-9]+//" | sort; }
sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime "$(date -d '2 days ago' +%Y-%m-%dT%H:00)" --endtime now --name "$run" | named
squeue '--format=%i|%T' --states=all --noheader --name "$run" | named
sacct -j "$second" -n -X -o nodelist%-256 | grep -cE '^n[12] +$'
accepts sacct -j "$second.9" --format=Reason --noheader | sed "s/$second/ID/"
sacct --name="$run" --parsable2 --noheader --format=JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem | grep -c "^$first|$run|"
grep -hxE 'wrapped|fed' "logs/rule_a/$first.log" "logs/rule_a/$second.log"
