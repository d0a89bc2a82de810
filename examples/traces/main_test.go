package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/config/table"
	"github.com/clusterctl/clusterctl/reconcile/simulate"
	"github.com/clusterctl/clusterctl/schema"
)

// Made-up rows, in the traces' columns.
var samples = map[string]string{
	"nodes.csv": "\ufeffsn,cpu_milli,memory_mib,gpu,model\r\nn1,64000,262144,8,V100\r\nn2,32500,131072,2,T4\r\n",
	"pods.csv": "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\n" +
		"whole,4000,1024,2,1000,,0,3600\npart,1500,1024,1,250,T4|T4,10,7210\nplain,1000,512,0,0,,20,30\n",
	"totals.csv": "job_id,user,num_gpu,submit_time,duration\n0,red,4,10,60\nTotal,,4,10,60\n",
	"philly.csv": "job_id,user,num_gpu,submit_time,duration\n0,red,4,10,60\n1,blue,16,0,30\n",
}

func must[Value any](value Value, err error) Value {
	if err != nil {
		panic(err)
	}
	return value
}

func enterSamples(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range samples {
		must(0, os.WriteFile(name, []byte(text), 0o600))
	}
}

func replay(t *testing.T, arguments string) (*simulate.Report, []table.Job) {
	if err := run(strings.Fields(arguments + " out")); err != nil {
		t.Fatal(err)
	}
	open := func(name string) *bytes.Reader { return bytes.NewReader(must(os.ReadFile(filepath.Join("out", name)))) }
	jobs, warnings, err := table.ReadWorkload("jobs.csv", open("jobs.csv"))
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	options := simulate.Options{Spec: must(config.Load("out", config.Options{})), Nodes: must(table.ReadFleet("fleet.csv", open("fleet.csv")))}
	for _, job := range jobs.Jobs {
		options.Jobs = append(options.Jobs, simulate.Job(job))
	}
	return must(simulate.Run(t.Context(), options)), jobs.Jobs
}

func TestTracesKeepTheirGPUHours(t *testing.T) {
	enterSamples(t)
	for arguments, want := range map[string]float64{"alibaba nodes.csv pods.csv": 2.5, "philly philly.csv": 12, "philly -time-limits philly.csv": 12} {
		report, _ := replay(t, arguments)
		hours := 0.0
		for _, queue := range report.Queues {
			hours += queue.GPUHours
		}
		if hours != want || report.Jobs.Finished != report.Jobs.Submitted {
			t.Errorf("%s: %v GPU hours, want %v; %+v", arguments, hours, want, report.Jobs)
		}
	}
}

func TestThePackingExperimentAsksForMoreThanThereIs(t *testing.T) {
	enterSamples(t)
	for _, flags := range []string{"", "-favour fractions", "-favour cpu-only"} {
		report, jobs := replay(t, "alibaba -packing 1 "+flags+" nodes.csv pods.csv")
		var asked schema.Quantity
		for _, job := range jobs {
			asked += job.Spec.Resources[schema.GPU]
		}
		if asked < 13*schema.Whole || asked >= 15*schema.Whole || report.Jobs.Expired == 0 || report.Jobs.Pending+report.Jobs.Finished > 0 {
			t.Errorf("%q: %d thousandths of 10 GPUs are asked for; %+v", flags, asked, report.Jobs)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	enterSamples(t)
	for arguments, want := range map[string]string{
		"alibaba pods.csv nodes.csv out":                   `pods.csv, row 2: there is no column "gpu"`,
		"alibaba -favour fractions nodes.csv pods.csv out": "-favour needs -packing",
		"alibaba -packing 0 nodes.csv pods.csv out":        "usage:",
		"philly totals.csv out":                            `row 3: user is "", and not a name`,
		"philly philly.csv .":                              ". holds other files",
		"philly philly.csv":                                "usage:",
	} {
		if err := run(strings.Fields(arguments)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", arguments, err, want)
		}
	}
}
