echo 'echo no first line' >bare.sh
printf '#!/bin/sh\n#SBATCH --no-such-option\n' >unknown.sh
accepts sbatch bare.sh
accepts sbatch unknown.sh
accepts sbatch missing.sh
accepts sbatch --time=soon --wrap true
accepts sbatch --mem=1.5G --wrap true
accepts sbatch --partition=none --wrap true
accepts sbatch --gres=gpu:3 --wrap true
accepts sbatch --gres=gpu:h100:1 --wrap true
accepts sbatch --mem=2G --wrap true
accepts sbatch --constraint=purple --wrap true
accepts sbatch --nodelist=n3 --wrap true
accepts sbatch --reservation=none --wrap true
accepts sbatch --test-only --hint=nomultithread --mail-type=END --wrap true
accepts squeue -j 99999
accepts scontrol show job 99999
accepts scancel
