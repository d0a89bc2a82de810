//go:build linux && cgo

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// slurmLookalike is what testdata/slurm/real.sh gives Slurm.
const slurmLookalike = `
cluster { default_queue = queue.main }
queue "main" {}
queue "short" { max_time_limit = "30m" }
node "n1" {
  limit      = { cpu = 2, memory = "1GiB" }
  attributes = { features = "slow" }
}
node "n2" {
  limit      = { cpu = 2, memory = "1GiB" }
  attributes = { features = "fast" }
}`

// slurmSite is a place where Slurm's commands work: ours, or the real ones.
type slurmSite struct {
	env []string
	// enter comes before each command.
	enter []string
}

// installSlurm links Slurm's commands into the cluster's folder.
func (c *cluster) installSlurm() slurmSite {
	c.run("slurm", "install", "slurm-bin")
	return slurmSite{env: []string{"PATH=" + c.path("slurm-bin") + ":" + os.Getenv("PATH"), "CLUSTERCTL_DATA_DIR=" + c.path(".clusterctl"), "HOME=" + c.folder}}
}

// needTwoCPUs skips a test whose nodes must offer that many, but not in CI.
func needTwoCPUs(t *testing.T) {
	if runtime.NumCPU() < 2 && os.Getenv("CI") != "true" {
		t.Skip("this test needs two CPUs")
	}
}

func newSlurmCluster(t *testing.T) (*cluster, slurmSite) {
	needTwoCPUs(t)
	c := newCluster(t)
	c.write("main.hcl", slurmLookalike)
	c.startServer()
	c.run("apply", "--auto-approve")
	c.startA100s("n1", "n2")
	return c, c.installSlurm()
}

// shell returns a command that runs a script in a folder, with the helpers of the cases.
func (s slurmSite) shell(t *testing.T, folder, script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	script = fmt.Sprintf("cd \"$0\"\n%s\n%s", readFile(t, "testdata/slurm/helpers.sh"), script)
	words := slices.Concat(s.enter, []string{"bash", "-c", script, folder})
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Env, command.Stderr, command.WaitDelay = append(slices.Clip(s.env), "LC_ALL=C"), t.Output(), time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	return command
}

// want runs a script, and compares what it prints.
func (s slurmSite) want(t *testing.T, folder, script, want string) {
	t.Helper()
	got, err := s.shell(t, folder, script).Output()
	if difference := cmp.Diff(strings.Split(want, "\n"), strings.Split(string(got), "\n")); difference != "" {
		t.Errorf("it ended with %v, and its output differs (-want +got):\n%s", err, difference)
	}
}

// slurmCases returns the cases' paths without ".sh". The slow ones wait for Slurm's timers.
func slurmCases(t *testing.T) (quick, slow []string) {
	scripts, _ := filepath.Glob("testdata/slurm/cases/*.sh")
	for _, script := range scripts {
		if name := strings.TrimSuffix(script, ".sh"); strings.HasPrefix(filepath.Base(name), "slow-") {
			slow = append(slow, name)
		} else {
			quick = append(quick, name)
		}
	}
	if len(quick) == 0 || len(slow) == 0 {
		t.Fatal("the cases are missing")
	}
	return quick, slow
}

func runSlurmCasesHere(t *testing.T, cases []string) {
	_, site := newSlurmCluster(t)
	for _, name := range cases {
		t.Run(filepath.Base(name), func(t *testing.T) { site.want(t, t.TempDir(), readFile(t, name+".sh"), readFile(t, name+".out")) })
	}
}

func TestScriptsPrintWhatTheyDoOnSlurm(t *testing.T) {
	t.Parallel()
	quick, _ := slurmCases(t)
	runSlurmCasesHere(t, quick)
}
