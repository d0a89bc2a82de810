echo "== a killed script's exit code"
outcome "$(sbatch --parsable --wrap 'kill -9 $$')"
echo "== a missing folder for the output"
outcome "$(sbatch --parsable -o missing/out --wrap true)" State
echo "== a script with Windows line ends"
printf '#!/bin/sh\r\n#SBATCH --hold -J windows\r\ntrue\r\n' >windows.sh
accepts sbatch windows.sh
scancel --name windows
echo "== a name with a space, and steps in sacct"
id=$(sbatch --parsable -J 'my job' --wrap 'srun true')
outcome "$id" JobName
sacct -n -P -o JobID -j "$id" | sed "s/^$id/ID/"
echo "== a command that is not found"
srun no-such-command
echo $?
echo "== more nodes than there are, and what cannot be honoured"
for options in -N3 "--array=0-1 -N2" "--dependency=after:$id" "--dependency=afterok:99999" "--distribution=plane=2"; do
	accepts sbatch --hold -J unwanted $options --wrap true | sed "s/:$id/:ID/"
done
scancel --name unwanted
