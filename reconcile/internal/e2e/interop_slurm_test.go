//go:build linux && cgo && interop

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// startRealSlurm starts it in namespaces of its own, whose processes all end with the test.
func startRealSlurm(t *testing.T) slurmSite {
	for _, program := range []string{"munged", "slurmctld", "slurmd", "slurmdbd", "mariadbd", "sbatch"} {
		if _, err := exec.LookPath(program); err != nil || os.Geteuid() != 0 {
			t.Skip("this test needs root, and: apt-get install slurmctld slurmd slurmdbd slurm-client munge mariadb-server")
		}
	}
	c := newCluster(t)
	c.write("real.sh", readFile(t, "testdata/slurm/real.sh"))
	c.program = "unshare"
	namespaces := c.start("--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "real.sh")
	c.await("Slurm", func() bool { return c.read("ready") != "" })
	inside := strings.TrimSpace(readFile(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", namespaces.Process.Pid)))
	return slurmSite{
		env:   []string{"PATH=/usr/bin:/bin", "SLURM_CONF=" + c.path("slurm.conf"), "HOME=" + c.folder},
		enter: []string{"nsenter", "--target", inside, "--net", "--uts", "--pid", "--mount"},
	}
}

// This is the other half of TestScriptsPrintWhatTheyDoOnSlurm: the expected output is Slurm's own.
func TestInteropRealSlurmPrintsWhatTheCasesExpect(t *testing.T) {
	site := startRealSlurm(t)
	for _, name := range slices.Concat(slurmCases(t)) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			want, err := os.ReadFile(name + ".slurm.out")
			if err != nil {
				want = []byte(readFile(t, name+".out"))
			}
			site.want(t, t.TempDir(), readFile(t, name+".sh"), string(want))
		})
	}
}

func TestInteropSlowScriptsPrintWhatTheyDoOnSlurm(t *testing.T) {
	_, slow := slurmCases(t)
	runSlurmCasesHere(t, slow)
}
