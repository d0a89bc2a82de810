#!/bin/sh
# Starts a cluster of this machine and five simulated GPU nodes in a temporary directory, shows
# the main commands at work, and removes it all again.
#
# Usage: demo.sh PATH/TO/clusterctl
set -eu

binary=$(realpath "${1:?usage: demo.sh PATH/TO/clusterctl}")
source=$(dirname "$(realpath "$0")")
unset CLUSTERCTL_SERVER CLUSTERCTL_TOKEN CLUSTERCTL_DATA_DIR
server=

clusterctl() { "$binary" "$@"; }

say() { printf '\n# %s\n' "$1"; }

# show prints a command as one would type it, and runs it.
show() {
	printf '$ %s\n' "$1"
	eval "$1"
}

# await repeats a command until it succeeds, for about a minute and while the server lives.
await() {
	tries=0
	until "$@"; do
		tries=$((tries + 1))
		if [ "$tries" -gt 600 ] || ! kill -0 "$server" 2>/dev/null; then
			echo "demo: gave up waiting for: $*" >&2
			cat server.log >&2
			exit 1
		fi
		sleep 0.1
	done
}

web_has_address() {
	address=$(clusterctl jobs web | sed -n 's/.* http=\([0-9.:]*\).*/\1/p')
	[ -n "$address" ]
}

# Tasks outlive a server, so the real job goes first.
clean_up() {
	trap '' HUP INT PIPE TERM
	set +e
	if [ -n "$server" ]; then
		{ clusterctl cancel web && timeout 60 "$binary" wait web; } >/dev/null 2>&1
		kill "$server" 2>/dev/null
		wait "$server"
	fi
	cd /
	rm -rf "$scratch"
}

scratch=$(mktemp -d "${TMPDIR:-/tmp}/clusterctl-demo.XXXXXX")
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM
(cd "$source" && TMPDIR=$scratch "${GO:-go}" build -buildvcs=false -o "$scratch/hello" ./hello)
cp "$source/cluster.hcl" "$source/fleet.csv" "$scratch"
cd "$scratch"

say 'Start a cluster: this machine, and five simulated GPU nodes.'
flags='--listen 127.0.0.1:0 --simulated-nodes fleet.csv --with-agent --name local --advertise 127.0.0.1 --work-dir work'
echo "\$ clusterctl server $flags &"
# In a session of its own, the server is spared by Ctrl-C, and is there to stop the job.
setsid "$binary" server $flags >server.log 2>&1 &
server=$!
await test -s .clusterctl/endpoint

say 'Plan the queues and jobs of cluster.hcl, and apply them.'
show 'clusterctl plan'
show 'clusterctl apply --auto-approve --message "First version" >apply.log'
show 'tail -n 1 apply.log'

say 'The cluster now matches the files.'
show 'clusterctl plan --detailed-exitcode'

say 'Run a real job, on a port that the scheduler picks.'
show "clusterctl submit --name web --port http --require 'node.simulated != true' -- ./hello serve '\$(CLUSTERCTL_PORT_HTTP)'"
await web_has_address
show "./hello fetch http://$address"
show 'clusterctl logs web'

say 'A sweep borrows the last free A100 node. Then nlp wants it, beyond its guarantee, and waits.'
show 'clusterctl submit --name sweep --queue adhoc --gpu 8 --placement a100 -- python sweep.py'
show 'clusterctl submit --name finetune --queue nlp --gpu 8 --placement a100 -- python finetune.py'

say "Raise nlp's guarantee. The plan names the job that this would evict."
show "sed -i 's/gpu = 16/gpu = 24/' cluster.hcl"
show 'clusterctl plan --out raise.plan'

say 'Apply that plan. It may evict that job and no other.'
show 'clusterctl apply raise.plan --wait --message "Give nlp 8 more GPUs" >apply.log'
show 'tail -n 1 apply.log'

say 'Who got which GPUs, and why two jobs wait.'
show 'clusterctl jobs'
echo
show 'clusterctl nodes'
echo
show 'clusterctl queues'

say 'Stop the job. The server and the temporary directory go with it.'
show 'clusterctl cancel web'
