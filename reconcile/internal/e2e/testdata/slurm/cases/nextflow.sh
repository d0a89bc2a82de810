# The calls that Nextflow's Slurm executor makes.
launcher() {
	cat <<END
#!/bin/bash
#SBATCH -J nf-ALIGN_(sample_1)
#SBATCH -o $PWD/.command.log
#SBATCH --no-requeue
#SBATCH --signal B:USR2@30
#SBATCH -c 2
#SBATCH -t 00:20:00
#SBATCH --mem 256M
#SBATCH -p short
# NEXTFLOW TASK: ALIGN (sample 1)
trap 'echo terminated; exit 1' TERM INT USR2
echo "\$SLURM_JOB_NAME"
$1
END
}
status() { squeue --noheader -o '%i %t' -t all -p short -u "$(id -un)" | sed -n "s/^$id /ID /p"; }

launcher true >.command.run
id=$(sbatch .command.run | sed -n 's/^Submitted batch job \([0-9]*\)$/\1/p')
outcome "$id"
status
cat .command.log

id=$(launcher 'touch started; sleep 600 & wait' | sbatch | sed -n 's/^Submitted batch job \([0-9]*\)$/\1/p')
await test -e started
status
scancel "$id"
outcome "$id" State
status
grep -c terminated .command.log
