scontrol show hostnames 'gpu-[08-10,15],login'
scontrol show hostlist a1,a2,a3,b01,b02,c
sinfo
sinfo -h -o %P
sinfo -N -h -p main -o '%N %c %m %t %f'
sinfo -s
scontrol show node n2 | grep -oE '(NodeName|CPUTot|RealMemory|State)=\S+'
scontrol show partition short | grep -oE '(PartitionName|MaxTime|TotalNodes)=\S+'

id=$(sbatch --parsable -J a-long-job-name -t 2-3 -N2 --mem=200M -o out.%j --wrap 'touch started; sleep 600')
held=$(sbatch --parsable -J held -p short -t 15 --mem=1G --hold --wrap true)
await test -e started
squeue -j "$id,$held" -o '%.9P %.8j %.2t %.10l %.6D %5m %R'
squeue -h --name held -O 'Name:8,State:10,TimeLimit'
squeue -j "$id" | head -1
squeue -h -t running -u "$(id -un)" -o %j
scontrol show job "$id" | grep -oE '\b(JobName|JobState|TimeLimit|NodeList|BatchHost|NumNodes|StdOut)=\S+' | sed "s|$PWD|.|; s/\.$id$/.ID/"
scontrol update JobId="$held" TimeLimit=20
squeue -h -j "$held" -o %l
scancel --name held
scancel "$id"
outcome "$id" JobName,NNodes,NodeList,Timelimit,State
squeue -h -t all -j "$id" -o %t
sacct -X -j "$id" -o JobName,Partition%12,NNodes,NodeList%-8
