//go:build linux

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/api"
)

const (
	trivialJobs = 500
	trivialRuns = 41
)

// jobCPU lets jobsAtOnce jobs fit on this machine, and Slurm gets as many CPUs. It is slower
// both with 10 and with 100 for each core.
const jobCPU = "0.025"

var jobsAtOnce = 40 * runtime.NumCPU()

// startOwnSite starts an ordinary server with its agent.
func startOwnSite(b *testing.B, flags ...string) *site {
	s := newSite(b)
	s.env = append(s.env, "CLUSTERCTL_DATA_DIR="+filepath.Join(s.dir, "data"))
	s.serve(clusterctl(b), append([]string{"server", "--with-agent"}, flags...)...)
	s.await("/clusterctl-", clusterctl(b), "run", "--", "cat", "/proc/self/cgroup")
	return s
}

// BenchmarkRunTrue times the whole of `clusterctl run -- true` and of `srun true`, in turns.
func BenchmarkRunTrue(b *testing.B) {
	isolateNetwork(b)
	own, slurm := startOwnSite(b), startSlurm(b)
	var ownTimes, slurmTimes []float64
	for range trivialRuns {
		ownTimes = append(ownTimes, own.millisecondsOf(clusterctl(b), "run", "--", "true"))
		if slurm != nil {
			slurmTimes = append(slurmTimes, slurm.millisecondsOf("srun", "true"))
		}
	}
	slices.Sort(ownTimes)
	slices.Sort(slurmTimes)
	figures := map[string]float64{"ms": ownTimes[trivialRuns/2]}
	if slurm != nil {
		figures["slurm-ms"] = slurmTimes[trivialRuns/2]
		figures["times-faster"] = figures["slurm-ms"] / figures["ms"]
	}
	report(b, figures)
}

// millisecondsOf pauses first, so that no command pays for what an earlier one left to do.
func (s *site) millisecondsOf(program string, arguments ...string) float64 {
	time.Sleep(100 * time.Millisecond)
	start := time.Now()
	s.do(program, arguments...)
	return time.Since(start).Seconds() * 1000
}

// BenchmarkTrivialJobs times jobs from the first submission until a command finds them all finished.
// Both run 80 at a time.
func BenchmarkTrivialJobs(b *testing.B) {
	sbatch := []string{"--output=/dev/null", "--wrap=true"}
	slurmArray := slices.Concat(sbatch, []string{fmt.Sprintf("--array=1-%d", trivialJobs)})
	for _, way := range []struct {
		name       string
		commands   int
		own, slurm []string
	}{
		{"a-command-each", trivialJobs, []string{"submit", "--cpu", jobCPU, "--", "true"}, sbatch},
		{"one-array", 1, []string{"submit", "--cpu", jobCPU, "--array", fmt.Sprint(trivialJobs), "--", "true"}, slurmArray},
		{"one-file", 1, []string{"submit", "jobs.hcl"}, slurmArray}, // An array is the nearest that Slurm has.
	} {
		b.Run(way.name, func(b *testing.B) {
			isolateNetwork(b)
			figures := map[string]float64{"jobs/s": ownJobRate(startOwnSite(b), way.commands, way.own)}
			if slurm := startSlurm(b); slurm != nil {
				figures["slurm-jobs/s"] = slurmJobRate(slurm, way.commands, way.slurm)
				figures["times-the-rate"] = figures["jobs/s"] / figures["slurm-jobs/s"]
			}
			report(b, figures)
		})
	}
}

func ownJobRate(s *site, commands int, submit []string) float64 {
	program := clusterctl(s.b)
	var file strings.Builder
	for index := range trivialJobs {
		fmt.Fprintf(&file, "job \"job-%d\" {\ncommand = [\"true\"]\nresources = { cpu = %s }\n}\n", index, jobCPU)
	}
	check(s.b, os.WriteFile(filepath.Join(s.dir, "jobs.hcl"), []byte(file.String()), 0o600))
	start, wait := time.Now(), []string{"wait"}
	for range commands {
		wait = append(wait, strings.Fields(s.do(program, submit...))...)
	}
	s.do(program, wait...) // It fails unless every job has succeeded.
	elapsed := time.Since(start)
	var jobs []api.Job
	check(s.b, json.Unmarshal([]byte(s.do(program, "jobs", "--json", wait[1])), &jobs))
	if tasks := len(jobs[0].Tasks) * len(wait[1:]); tasks != trivialJobs {
		s.b.Fatalf("%d tasks ran", tasks)
	}
	return trivialJobs / elapsed.Seconds()
}

func slurmJobRate(s *site, commands int, submit []string) float64 {
	start := time.Now()
	for range commands {
		s.do("sbatch", submit...)
	}
	for s.do("squeue", "--noheader", "--format=%i") != "" {
		if time.Sleep(100 * time.Millisecond); time.Since(start) > sitePatience {
			s.b.Fatal("Slurm's jobs do not finish")
		}
	}
	elapsed := time.Since(start)
	if completed := strings.Count(s.do("squeue", "--noheader", "--array", "--states=all", "--format=%T"), "COMPLETED"); completed != trivialJobs {
		s.b.Fatalf("Slurm completed %d jobs", completed)
	}
	return trivialJobs / elapsed.Seconds()
}
