# What the cases share. Each case is run by bash in an empty folder, on two nodes n1 and n2 that have 2 CPUs,
# 1 GiB and 2 A100s. NAME.out is what it prints on Slurm and here. Where Slurm prints something else, that
# is in NAME.slurm.out, and the manual lists the difference.

await() { until "$@"; do sleep 0.05; done; }

# Slurm's accounts call a short job "allocation" until its details arrive.
has_ended() {
	local states
	states=$(sacct -X -n -P -o State,JobName -j "$1")
	[ -n "$states" ] && ! grep -qE 'PENDING|RUNNING|REQUEUED|allocation' <<<"$states" && [ -z "$(squeue -h -j "$1")" ]
}

# outcome ID waits for a job's end, and prints its state and exit code.
outcome() {
	await has_ended "$1"
	sacct -X -n -P -o "${2:-State,ExitCode}" -j "$1" | sed -E "s/ by [0-9]+//; s/^$1\b|^$1_/ID_/"
}

# batch [OPTION...] runs the script on its input, and prints its output and its exit code.
batch() {
	sbatch --wait --quiet --output=batch.out --error=batch.err "$@"
	local code=$?
	cat batch.out
	cat batch.err >&2
	echo "sbatch: $code"
}

# show NAME... prints variables, with "SLURM_" left out of their names.
show() {
	local name line=
	for name; do
		name=SLURM_$name
		line+=" ${name#SLURM_}=${!name-unset}"
	done
	echo "${line# }"
}
export -f await show

# accepts COMMAND... says whether that succeeds.
accepts() { if "$@" >/dev/null; then echo "accepted: $*"; else echo "refused: $*"; fi; }
