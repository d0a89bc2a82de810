package command

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/api"
)

func TestSingleDashSpellings(t *testing.T) {
	for given, want := range map[string]string{
		"apply -auto-approve -input=false dir -no-color": "apply --auto-approve --input=false dir --no-color",
		"-data-dir -plan plan -var-file=f -var -a=b":     "--data-dir -plan plan --var-file=f --var -a=b",
		"apply --message -json -json":                    "apply --message -json --json",
		"logs -f 1 -task 0":                              "logs -f 1 --task 0",
		"submit -priority -1 -- find -name x":            "submit --priority -1 -- find -name x",
		"run -cpu 1 find -name x":                        "run --cpu 1 find -name x",
		"node drain a -evict -reason -fan":               "node drain a --evict --reason -fan",
		"nosuch -json":                                   "nosuch --json",
	} {
		got := withDoubleDashes(newRoot(console.Standard(), Host{}), strings.Fields(given))
		if strings.Join(got, " ") != want {
			t.Errorf("%q became %q, want %q", given, got, want)
		}
	}
}

func parseJob(flags ...string) (api.Submission, error) {
	job := newJobFlags()
	all := pflag.NewFlagSet("all", pflag.ContinueOnError)
	all.SetOutput(io.Discard)
	job.addTo(all)
	if err := all.Parse(flags); err != nil {
		return api.Submission{}, err
	}
	return job.submission([]string{"true"})
}

func TestJobFlagsMirrorTheJobBlock(t *testing.T) {
	submission, err := parseJob(strings.Fields(`--name n --queue q --user u --priority -2 --description d
		--cpu 0.5 --memory 1g --gpu 2 --device a.com/b=3 --port http --port ssh=2222 --port many:4 --array 5 --max-parallel 2
		--gpu-indexes 0,1 --gpu-link numa --pool p --placement a,b --placement c --require node.rack=="r1"
		--tag a,b --tag c --prefer node.ssd==true --same rack --same example.com/row
		--time-limit 1d --max-wait 0s --grace 5s --on-evict fail --on-lost continue --restart on_failure --max-restarts 7
		--env A=b --env-file /secrets --workdir /work`)...)
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "job.hcl")
	if err := os.WriteFile(file, []byte(`job "n" {
		queue = "q"
		user = "u"
		priority = -2
		description = "d"
		resources = { cpu = 0.5, memory = "1GiB", gpu = 2, "a.com/b" = 3 }
		port "http" {}
		port "ssh" { number = 2222 }
		port "many" { count = 4 }
		replicas = 5
		gang = false
		max_parallel = 2
		gpu_indexes = [0, 1]
		gpu_link = "numa"
		pool = "p"
		placement = ["a", "b", "c"]
		constraint { require = node.rack == "r1" }
		constraint { prefer = node.ssd == true }
		constraint { same = "rack" }
		constraint { same = "example.com/row" }
		tags = ["a", "b", "c"]
		time_limit = "24h"
		max_wait = "0s"
		grace = "5s"
		on_evict = "fail"
		on_lost = "continue"
		restart = "on_failure"
		max_restarts = 7
		env = { A = "b" }
		env_file = "/secrets"
		workdir = "/work"
		command = ["true"]
	}`), 0o600); err != nil {
		t.Fatal(err)
	}
	jobs, err := config.LoadJobs(file, config.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if want := (api.Submission{Name: jobs[0].Name, Spec: jobs[0].Spec}); !reflect.DeepEqual(submission, want) {
		t.Errorf("the flags give\n%+v\nand the block\n%+v", submission, want)
	}
}

func TestNumbersInFlagsAreDecimal(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !strings.Contains(flag.Value.Type(), "int") {
				return
			}
			if err := flag.Value.Set("010"); err != nil || flag.Value.String() != "10" {
				t.Errorf("%s --%s 010 gives %s, %v", command.CommandPath(), flag.Name, flag.Value, err)
			}
		})
		for _, below := range command.Commands() {
			check(below)
		}
	}
	check(newRoot(console.Standard(), Host{}))
	if job, err := parseJob("--replicas", "010"); err != nil || job.Spec.Replicas != 10 {
		t.Errorf("--replicas 010 gives %d, %v", job.Spec.Replicas, err)
	}
}

func TestBadJobFlags(t *testing.T) {
	for flags, want := range map[string]string{
		"--port 8080":               "needs a name",
		"--port a=0":                "whole number",
		"--port a:x":                "whole number",
		"--port a --port a=2000":    "twice",
		"--device gpu=1":            "device type",
		"--array 0":                 "whole number",
		"--env SURELY_NOT_SET_HERE": "not set",
		"--env A=\xff":              "UTF-8",
		"--description \xff":        "UTF-8",
		"--user \xff":               "UTF-8",
		"--max-restarts 5":          "needs --restart on_failure",
		"--time-limit 0s":           "above 0",
		"--max-parallel 0":          "whole number",
		"--replicas 0x10":           "write a whole number",
		"--gpu-indexes 0-3":         "with commas",
		"--same=":                   "empty",
		"--tag a,":                  "empty",
		"--prefer node.rack==":      "condition",
		"--queue=":                  "not a name",
		"--time-limit 5":            "not a duration",
	} {
		if _, err := parseJob(strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want %q", flags, err, want)
		}
	}
}

func TestAMessageThatIsNotTextIsRefused(t *testing.T) {
	var stderr strings.Builder
	code := Execute([]string{"apply", "--message", "caf\xe9", t.TempDir()}, &console.Console{Err: &stderr}, Host{})
	if code != 1 || !strings.Contains(stderr.String(), "not UTF-8") {
		t.Errorf("code %d, stderr %q", code, &stderr)
	}
}
