//go:build linux

package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// slurmSettings take from Slurm all that trivial jobs do not need:
// no accounting, no cgroups, no binding, and a scheduler that never waits to gather work.
const slurmSettings = `
ClusterName=bench
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=DIR/munge.socket
StateSaveLocation=DIR/state
SlurmdSpoolDir=DIR/spool
SlurmctldPidFile=DIR/slurmctld.pid
SlurmdPidFile=DIR/slurmd.pid
SlurmctldDebug=error
SlurmdDebug=error
MailProg=/bin/true
MpiDefault=none
AccountingStorageType=accounting_storage/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
PriorityType=priority/basic
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=SLOTS
PartitionName=all Nodes=ALL Default=YES
`

// startSlurm starts a Slurm of one node. It returns nil if Slurm is not installed.
func startSlurm(b *testing.B) *site {
	for _, program := range []string{"munged", "slurmctld", "slurmd", "srun"} {
		if _, err := exec.LookPath(program); err != nil {
			b.Logf("%s is not on PATH. To compare with Slurm: apt-get install slurmctld slurmd slurm-client munge", program)
			return nil
		}
	}
	s := newSite(b)
	settings, key, socket := filepath.Join(s.dir, "slurm.conf"), filepath.Join(s.dir, "munge.key"), filepath.Join(s.dir, "munge.socket")
	s.env = append(s.env, "SLURM_CONF="+settings)
	text := strings.NewReplacer("DIR", s.dir, "SLOTS", fmt.Sprint(jobsAtOnce)).Replace(slurmSettings)
	check(b, os.WriteFile(settings, []byte(text), 0o600))
	check(b, os.WriteFile(key, []byte(rand.Text()+rand.Text()), 0o600))
	s.serve("munged", "--foreground", "--force", "--num-threads=10", "--key-file="+key, "--socket="+socket,
		"--pid-file="+filepath.Join(s.dir, "munged.pid"), "--seed-file="+filepath.Join(s.dir, "munged.seed"))
	s.await("", "munge", "--no-input", "--socket="+socket)
	s.serve("slurmctld", "-D")
	s.serve("slurmd", "-D", "-N", "localhost")
	s.await("idle", "sinfo", "--noheader", "--format=%T")
	b.Cleanup(func() { // A job's own daemon would outlive slurmd.
		_, _ = s.try("scancel", "--partition=all")
		s.await(fmt.Sprintf("0/%d/0/", jobsAtOnce), "sinfo", "--noheader", "--format=%C")
	})
	return s
}
