//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/schema"
)

// serverProcess is a `clusterctl server` on loopback, and its admin's client.
type serverProcess struct {
	*client.Client
	b        *testing.B
	dir, url string
	token    api.Token
	flags    []string
	process  *os.Process
	exited   chan struct{}
}

func startServerProcess(b *testing.B, flags ...string) *serverProcess {
	s := &serverProcess{b: b, dir: filepath.Join(b.TempDir(), "data"), flags: flags}
	s.start()
	b.Cleanup(s.kill)
	return s
}

// simulatedNodes returns the flag for the nodes that fleetOf describes.
func simulatedNodes(b *testing.B, count, gpus int) string {
	fleet := []byte("name,cpu,memory,gpu,rack,gpu_model\n")
	for index := range count {
		fleet = fmt.Appendf(fleet, "node-%06d,64,512GiB,%d,rack-%d,%s\n", index, gpus, index/20, modelOf(index))
	}
	path := filepath.Join(b.TempDir(), "fleet.csv")
	check(b, os.WriteFile(path, fleet, 0o600))
	return "--simulated-nodes=" + path
}

func (s *serverProcess) command(arguments ...string) *exec.Cmd {
	command := exec.Command(clusterctl(s.b), append(arguments, "--data-dir", s.dir)...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "CLUSTERCTL_") })
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// start returns once the server has said that it is ready.
func (s *serverProcess) start() {
	endpoint := filepath.Join(s.dir, "endpoint")
	check(s.b, os.RemoveAll(endpoint))
	var log bytes.Buffer
	command, exited := s.command(append([]string{"server", "--listen=127.0.0.1:0"}, s.flags...)...), make(chan struct{})
	command.Stderr = &log
	check(s.b, command.Start())
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	for s.url = ""; s.url == ""; {
		select {
		case <-exited:
			s.b.Fatalf("the server did not start:\n%s", &log)
		case <-time.After(10 * time.Millisecond):
			url, _ := os.ReadFile(endpoint)
			s.url = strings.TrimSpace(string(url))
		}
	}
	s.token = api.Token(bytes.TrimSpace(must(os.ReadFile(filepath.Join(s.dir, "token")))(s.b)))
	s.Client = must(client.New(client.Options{Server: s.url, Token: s.token, Timeout: 2 * time.Minute}))(s.b)
}

func (s *serverProcess) kill() {
	_ = s.process.Kill()
	<-s.exited
}

func (s *serverProcess) cpuSeconds() float64 {
	return must(must(procfs.NewProc(s.process.Pid))(s.b).Stat())(s.b).CPUTime()
}

// peakMebibytes is the most that has been resident, with the pages of the embedded etcd's file.
func (s *serverProcess) peakMebibytes() float64 {
	return float64(must(must(procfs.NewProc(s.process.Pid))(s.b).NewStatus())(s.b).VmHWM) / (1 << 20)
}

// approved plans a configuration, and returns the request that applies the plan.
func (s *serverProcess) approved(spec *schema.Spec) (api.Plan, api.ApplyRequest) {
	request := api.ApplyRequest{PlanRequest: api.PlanRequest{Spec: spec}}
	plan := must(s.Plan(s.b.Context(), request.PlanRequest))(s.b)
	request.Approve(plan)
	return plan, request
}

func (s *serverProcess) configure(text string) {
	_, request := s.approved(loadSpec(s.b, text))
	must(s.Apply(s.b.Context(), request))(s.b)
}

// submitAll sends jobs in requests of the largest size.
func (s *serverProcess) submitAll(jobs []table.Job) (accepted []api.Job) {
	for batch := range slices.Chunk(jobs, 10_000) {
		request := api.SubmitRequest{Jobs: make([]api.Submission, len(batch))}
		for index, job := range batch {
			request.Jobs[index].Spec = job.Spec
		}
		accepted = append(accepted, must(s.Submit(s.b.Context(), request))(s.b)...)
	}
	return accepted
}

func secondsOf(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}
