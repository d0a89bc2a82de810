//go:build linux && cgo && interop

// These tests need Slurm's clients, with their Python, in the folder $SLURM_CLIENTS/bin. `make interop` installs them there.

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// withClient runs a script in a folder that has one file of testdata/slurm/clients.
func (c *cluster) withClient(file, script, want string) {
	c.write(file, readFile(c.t, "testdata/slurm/clients/"+file))
	c.installSlurm().want(c.t, c.folder, script, want)
	if c.t.Failed() {
		output, _ := exec.Command("sh", "-c", `cd "$0" && tail -n 40 *.out logs/*.out logs/*.err`, c.folder).CombinedOutput()
		c.t.Logf("the jobs printed:\n%s", output)
	}
}

func useSlurmClients(t *testing.T) {
	t.Setenv("PATH", os.Getenv("SLURM_CLIENTS")+"/bin:"+os.Getenv("PATH"))
}

func TestInteropSubmititRunsAnArrayAndSurvivesAnEviction(t *testing.T) {
	useSlurmClients(t)
	c := newCluster(t)
	c.write("main.hcl", fmt.Sprintf(lendingCluster, "60s"))
	c.startServerWithAgent()
	c.run("apply", "--auto-approve")
	const resumed = "resumed with its steps after slurm's signal\n"
	c.withClient("with_submitit.py", "python with_submitit.py", "[(4, '0'), (9, '1'), (16, '2')]\n"+resumed+resumed+"COMPLETED\n")
}

func TestInteropDaskJobqueueScalesUpAndDown(t *testing.T) {
	useSlurmClients(t)
	c, _ := newSlurmCluster(t)
	c.withClient("with_dask.py", "python with_dask.py", "2 jobs\nsum 328350\n1 jobs\n0 jobs\n")
}

func TestInteropLightningTrainsOnTwoNodesAndRequeuesItself(t *testing.T) {
	useSlurmClients(t)
	c := newCluster(t)
	c.startServer()
	c.startA100s("127.0.0.1", "127.0.0.2") // Lightning looks up the first node's name.
	c.withClient("with_lightning.py", `export GLOO_SOCKET_IFNAME=lo
		id=$(sbatch --parsable --nodes=2 --ntasks-per-node=1 --time=60 --signal=SIGUSR1@90 --wrap 'srun python with_lightning.py')
		is_training() { [ -e training-0 -a -e training-1 ] || has_ended $id; }
		await is_training
		scancel --signal=USR1 $id
		outcome $id; cat rank-0 rank-1`, "COMPLETED|0:0\nnode 0 of 2 fresh\nnode 0 of 2 resumed\nnode 1 of 2 fresh\nnode 1 of 2 resumed\n")
}

func TestInteropSnakemakeRunsAWorkflow(t *testing.T) {
	if version, _ := exec.Command("snakemake", "--version").Output(); !strings.HasPrefix(string(version), "7.") {
		t.Skip("this test needs Snakemake 7: apt-get install snakemake")
	}
	for _, how := range []string{"--cluster 'sbatch --parsable -p short -c {threads}' --cluster-cancel scancel", "--slurm --default-resources slurm_partition=short mem_mb=400"} {
		t.Run(strings.Fields(how)[0], func(t *testing.T) {
			c, _ := newSlurmCluster(t)
			c.withClient("Snakefile", "USER=$(id -un) snakemake --jobs 4 "+how+" >&2; cat all.out", "a short\nb short\nc short\n")
		})
	}
}

func TestInteropMpirunStartsItsDaemonsWithSrun(t *testing.T) {
	needInterface(t)
	c := newClusterWithDaskAndMPI(t)
	c.write("ranks.py", readFile(t, "testdata/mpi/ranks.py"))
	c.installSlurm().want(t, c.folder, `export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
		sbatch -WQ --nodes=2 --ntasks-per-node=2 --gres=gpu:2 -o out -e err --wrap 'mpirun python ranks.py'; cat out; cat err >&2`, "sum 6 a[0,1] a[0,1] b[0,1] b[0,1]\n")
}
