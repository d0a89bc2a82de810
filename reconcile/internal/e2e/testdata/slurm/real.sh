#!/bin/sh
# Runs Debian's Slurm with two nodes and accounting, with its files in the current folder, and makes
# the file "ready". Its daemons listen on every address, so start it in namespaces of its own.
set -eu
dir=$PWD
hostname head
ip link set lo up
# Slurm looks up no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
printf '127.0.0.1 localhost head\n' >hosts
mount --bind hosts /etc/hosts
mkdir spool-n1 spool-n2
head -c 64 /dev/urandom >munge.key
for gpu in 0 1; do
	mknod gpu$gpu c 1 3
	echo "Name=gpu Type=a100 File=$dir/gpu$gpu"
done >gres.conf

cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket=$dir/munge.socket
AccountingStorageType=accounting_storage/slurmdbd
AccountingStoragePass=$dir/munge.socket
AccountingStorageTRES=gres/gpu
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool-%n
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd-%n.pid
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
MpiDefault=none
JobAcctGatherType=jobacct_gather/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=DEFAULT CPUs=2 RealMemory=1024 Gres=gpu:a100:2
NodeName=n1 NodeHostname=head Port=17001 Features=slow
NodeName=n2 NodeHostname=head Port=17002 Features=fast
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=ALL MaxTime=30
END
cat >slurmdbd.conf <<END
DbdHost=head
SlurmUser=root
AuthInfo=socket=$dir/munge.socket
PidFile=$dir/slurmdbd.pid
DebugLevel=error
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
END
chmod 600 munge.key slurmdbd.conf
export SLURM_CONF="$dir/slurm.conf"

await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }
is_idle() { [ "$(sinfo --noheader --partition main --format %F)" = 0/2/0/2 ]; }

munged --foreground --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" --pid-file="$dir/munged.pid" --seed-file="$dir/munged.seed" 2>munged.log &
mariadb-install-db --no-defaults --user=root --auth-root-authentication-method=normal --datadir="$dir/database" >database.log
mariadbd --no-defaults --user=root --datadir="$dir/database" --socket="$dir/database.socket" --bind-address=127.0.0.1 2>>database.log &
await mariadb-admin --no-defaults --socket="$dir/database.socket" ping
slurmdbd -D &
await sacctmgr list cluster
slurmctld -D &
slurmd -D -N n1 &
slurmd -D -N n2 &
await is_idle
echo yes >ready
wait
