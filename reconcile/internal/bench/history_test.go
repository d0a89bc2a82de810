//go:build linux

package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/clusterctl/clusterctl/reconcile/api"
	"github.com/clusterctl/clusterctl/reconcile/client"
	"github.com/clusterctl/clusterctl/reconcile/internal/store"
	"github.com/clusterctl/clusterctl/reconcile/internal/store/storetest"
	"github.com/clusterctl/clusterctl/schema"
)

// A week of 200,000 jobs a day, of 360 users on 1,000 nodes.
const (
	finishedJobs = 1_400_000
	historyUsers = 360
	historyNodes = 1000
)

// history makes up finished jobs that differ as real ones do: in name, command, times, node, GPU, measured use and one variable.
type history struct {
	random      *rand.Rand
	start       time.Time
	attachments store.Attachments
}

func (h *history) job(batch *store.Batch, id schema.JobID) *schema.Job {
	random := h.random
	user, node, gpu := random.IntN(historyUsers), random.IntN(historyNodes), random.IntN(8)
	spec := schema.NewJobSpec()
	spec.Queue, spec.User = schema.QueueName(fmt.Sprint("team-", user/10)), schema.UserName(fmt.Sprint("user-", user))
	spec.Command = []string{"python", "train.py", "--seed", fmt.Sprint(random.IntN(1e6)), "--lr", fmt.Sprintf("%.4g", random.Float64()/100)}
	spec.Workdir = fmt.Sprintf("/home/%s/project-%d", spec.User, random.IntN(3))
	spec.Resources = schema.Amount{schema.GPU: schema.Whole, schema.CPU: schema.Quantity(1+random.IntN(8)) * schema.Whole, schema.Memory: schema.Quantity(1+random.IntN(64)) << 30}
	before := func(at time.Time, most time.Duration) time.Time {
		return at.Add(-time.Duration(random.Int64N(int64(most))))
	}
	ended := h.start.Add(time.Duration(id) * 6 * 24 * time.Hour / finishedJobs)
	started := before(ended, 4*time.Hour)
	placed, exit := before(started, time.Second), schema.Exit{Kind: schema.ExitOwn, At: before(ended, time.Second)}
	exit.Used = schema.Consumption{
		CPUSeconds: new(float64(random.IntN(4e6)) / 1000), PeakMemory: new(schema.Quantity(random.Int64N(1<<22) << 12)),
		GPUUtilization: new(float64(random.IntN(1000)) / 10), PeakGPUMemory: new(schema.Quantity(random.Int64N(80_000) << 20)),
	}
	uuid := rand.New(rand.NewPCG(uint64(node), uint64(gpu)))
	job := &schema.Job{
		ID: id, Name: schema.JobName(fmt.Sprint("run-", random.IntN(1e6))), Spec: &spec, Origin: &schema.Origin{User: spec.User, Token: fmt.Sprintf("%012x", user*0x9e3779b97)},
		SubmittedAt: before(placed, time.Hour), EndedAt: ended, Verdict: schema.JobSucceeded,
		Tasks: []schema.Task{{State: schema.TaskSucceeded, Attempt: schema.Attempt{Number: 1, PlacedAt: placed, StartedAt: started, Exit: &exit, Allocation: schema.Allocation{
			Node: schema.NodeName(fmt.Sprintf("node-%06d", node)), Resources: spec.Resources,
			GPUs: []schema.GPUSlot{{ID: schema.DeviceID(fmt.Sprintf("GPU-%016x%016x", uuid.Uint64(), uuid.Uint64())), Index: gpu}},
		}}}},
	}
	env := schema.Environment{"RUN": fmt.Sprint(random.IntN(1e6))}
	for index := range 12 {
		env[fmt.Sprint("VARIABLE_", index)] = fmt.Sprintf("/home/%s/.local/share/some/tool/that/has/a/long/path/number/%d/bin", spec.User, index)
	}
	batch.Attach(&h.attachments, job, []store.Attachment{store.InheritanceAttachment(&schema.Inheritance{Env: env})})
	return job
}

// writeHistory fills a stopped server's store, in batches and pages of the sizes that a leader makes.
func writeHistory(b *testing.B, dir string) {
	records := must(store.Open(b.Context(), store.Options{Dir: dir}))(b)
	term := must(records.Campaign(b.Context(), func() {}))(b)
	state := must(term.Load())(b)
	h := history{random: rand.New(rand.NewPCG(5, 6)), start: time.Now().UTC().AddDate(0, 0, -6), attachments: state.Attachments}
	for first := schema.JobID(1); first <= finishedJobs; first += 1024 {
		var batch store.Batch
		var jobs []*schema.Job
		for id := first; id < min(first+1024, finishedJobs+1); id++ {
			jobs = append(jobs, h.job(&batch, id))
		}
		slices.SortStableFunc(jobs, func(a, b *schema.Job) int { return cmp.Compare(a.Spec.User, b.Spec.User) })
		for part := range slices.Chunk(jobs, 128) {
			page := store.NewPage(part, &h.attachments)
			check(b, page.Pack())
			batch.AddPage(&state.Archive, &h.attachments, page)
		}
		batch.SetNextJob(finishedJobs + 1)
		check(b, term.Commit(&batch))
	}
	term.Resign()
	check(b, cmp.Or(records.Reclaim(b.Context()), records.Close()))
}

// reportRestart has the medians of five restarts: their seconds, and the mebibytes that are resident a second later,
// without and with the pages of files. It stops the server in order, so that no restart waits for a lease to run out.
func reportRestart(b *testing.B, s *serverProcess, suffix string) {
	figures := map[string][]float64{}
	for range 5 {
		check(b, s.process.Signal(os.Interrupt))
		<-s.exited
		took := secondsOf(func() {
			s.start()
			must(s.Status(b.Context()))(b)
		})
		time.Sleep(time.Second)
		status := must(must(procfs.NewProc(s.process.Pid))(b).NewStatus())(b)
		for unit, figure := range map[string]float64{"s-restart": took, "MiB-own": float64(status.RssAnon) / (1 << 20), "MiB-resident": float64(status.VmRSS) / (1 << 20)} {
			figures[unit] = append(figures[unit], figure)
		}
	}
	for unit, five := range figures {
		report(b, map[string]float64{unit + suffix: slices.Sorted(slices.Values(five))[2]})
	}
}

// BenchmarkHistory compares a server that has a week of finished jobs with one that has none, on the embedded etcd and on a stock one.
func BenchmarkHistory(b *testing.B) {
	fleet := simulatedNodes(b, historyNodes, 8)
	backup := filepath.Join(b.TempDir(), "week.backup")
	b.Run("embedded", func(b *testing.B) {
		s := startServerProcess(b, fleet)
		database := filepath.Join(s.dir, "etcd", "member", "snap", "db")
		reportRestart(b, s, "-none")
		emptyBytes := must(os.Stat(database))(b).Size()
		s.kill()
		writeHistory(b, filepath.Join(s.dir, "etcd"))
		s.start()
		reportRestart(b, s, "")
		reportLookups(b, s)
		report(b, map[string]float64{
			"bytes-a-job": float64(must(os.Stat(database))(b).Size()-emptyBytes) / finishedJobs,
			"s-backup":    secondsOf(func() { must(output(s.command("backup", backup)))(b) }),
		})
	})
	b.Run("stock", func(b *testing.B) {
		stock := func() string { return "--etcd-endpoints=http://" + storetest.Start(b, "http").Address }
		reportRestart(b, startServerProcess(b, fleet, stock()), "-none")
		etcd := stock()
		must(output(exec.Command(clusterctl(b), "restore", backup, etcd)))(b)
		s := startServerProcess(b, fleet, etcd)
		reportRestart(b, s, "")
		reportLookups(b, s)
	})
}

// reportLookups has the slowest of 20 of each kind.
func reportLookups(b *testing.B, s *serverProcess) {
	random := rand.New(rand.NewPCG(7, 8))
	slowest := func(ask func()) (milliseconds float64) {
		for range 20 {
			milliseconds = max(milliseconds, 1000*secondsOf(ask))
		}
		return milliseconds
	}
	report(b, map[string]float64{
		"ms-by-id": slowest(func() { must(s.Job(b.Context(), client.ByID(schema.JobID(1+random.IntN(finishedJobs)))))(b) }),
		"ms-last-hundred": slowest(func() {
			filter := api.JobFilter{User: schema.UserName(fmt.Sprint("user-", random.IntN(historyUsers)))}
			if jobs := must(s.Jobs(b.Context(), api.JobQuery{JobFilter: filter, All: true, Limit: 100}))(b); len(jobs) != 100 {
				b.Fatalf("%s has %d jobs", filter.User, len(jobs))
			}
		}),
		"ms-unknown-name": slowest(func() {
			if _, err := s.Job(b.Context(), client.JobRef(fmt.Sprint("none-", random.Int()))); err == nil {
				b.Fatal("an unknown name was found")
			}
		}),
	})
}
