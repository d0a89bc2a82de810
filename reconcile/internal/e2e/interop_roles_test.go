//go:build linux && cgo && interop

// These tests need Dask and Open MPI, with their Python, in the folder $DASK_AND_MPI/bin.
// `make interop` installs them there. They need root, to give each agent a hostname.

package e2e

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func newClusterWithDaskAndMPI(t *testing.T) *cluster {
	t.Setenv("PATH", os.Getenv("DASK_AND_MPI")+"/bin:"+os.Getenv("PATH"))
	c := newCluster(t)
	c.startServer()
	// Open MPI takes nodes with one hostname for one machine, so each agent gets its node's name.
	c.writeProgram("named", `#!/bin/sh
[ "$1" = agent ] && exec unshare --uts sh -c 'hostname "$3" && exec "$0" "$@"' `+binary+` "$@"
exec `+binary+` "$@"
`)
	c.program = c.path("named")
	c.startA100s("a", "b")
	c.program = binary
	return c
}

func TestInteropDaskRunsAsOneJob(t *testing.T) {
	manual := regexp.MustCompile("(?s)```hcl\n(job \"dask\".*?)```").FindStringSubmatch(readFile(t, "../../../docs/roles.md"))
	if manual == nil {
		t.Fatal("the manual has no job for Dask")
	}
	c := newClusterWithDaskAndMPI(t)
	c.write("analyse.py", readFile(t, "testdata/dask/analyse.py"))
	c.write("job.hcl", regexp.MustCompile(`cpu = \d+, memory = "\w+"`).ReplaceAllString(manual[1], `cpu = 0.1, memory = "1GiB"`))
	c.submitFromShell("job.hcl")
	c.awaitSuccess("dask")
	if got := c.run("logs", "dask", "--task", "client"); got != "sum 328350 head:0 worker:1 worker:1 worker:1 worker:1\n" {
		t.Errorf("the client printed %q", got)
	}
}

// needInterface gives the tests' own network, which has only loopback, another interface. Open MPI's daemons do not use loopback.
func needInterface(t *testing.T) {
	if interfaces, _ := net.Interfaces(); slices.ContainsFunc(interfaces, func(each net.Interface) bool {
		return each.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp
	}) {
		return
	}
	const add = "ip link add mpi0 type veth peer name mpi1 && ip address add 192.0.2.1/24 dev mpi0 && ip link set mpi0 up && ip link set mpi1 up"
	if output, err := exec.Command("sh", "-c", add).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Cleanup(func() { _ = exec.Command("ip", "link", "delete", "mpi0").Run() })
}

func TestInteropMpirunStartsRanksOnBothNodes(t *testing.T) {
	needInterface(t)
	c := newClusterWithDaskAndMPI(t)
	c.write("ranks.py", readFile(t, "testdata/mpi/ranks.py"))
	c.writeProgram("job.sh", "#!/bin/sh\necho once\nmpirun python ranks.py\n")
	for _, row := range []struct{ name, arguments, want string }{
		{"bare", "--gpu 2 -- mpirun python ranks.py", "sum 6 a[0,1] a[0,1] b[0,1] b[0,1]\n"},
		{"script", "--launcher -- ./job.sh", "once\nsum 1 a[] b[]\n"},
	} {
		const surroundings = " --env OMPI_ALLOW_RUN_AS_ROOT=1 --env OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
		c.submitFromShell(strings.Fields("--nodes 2 --cpu 0.1 --name " + row.name + surroundings + row.arguments)...)
		c.awaitSuccess(row.name)
		if got := c.run("logs", row.name, "--task", "0"); got != row.want {
			t.Errorf("%s printed %q, want %q", row.name, got, row.want)
		}
	}
}
