package command

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/clusterctl/clusterctl/cmd/internal/console"
	"github.com/clusterctl/clusterctl/schema"
)

func FuzzSingleDashes(f *testing.F) {
	for _, seed := range []string{"apply -auto-approve -var -a=b dir", "run -cpu 1 find -name x", "submit -- find -name x", "node nosuch  -json --"} {
		f.Add(seed)
	}
	root := newRoot(console.Standard(), Host{})
	f.Fuzz(func(t *testing.T, line string) {
		given := strings.Split(line, " ")
		got := withDoubleDashes(root, given)
		if again := withDoubleDashes(root, got); !slices.Equal(again, got) || len(got) != len(given) {
			t.Fatalf("%q becomes %q, and then %q", given, got, again)
		}
		for index, word := range got {
			if word != given[index] && (word != "-"+given[index] || !strings.HasPrefix(word, "--") || strings.HasPrefix(word, "---")) {
				t.Errorf("%q becomes %q", given[index], word)
			}
		}
		command := append([]string{"submit", "--"}, given...)
		if got := withDoubleDashes(root, command); !slices.Equal(got, command) {
			t.Errorf("a job's command becomes %q", got)
		}
	})
}

// FuzzJobFlags wants the server to get the job that the flags describe, and no other.
func FuzzJobFlags(f *testing.F) {
	f.Add("--cpu 0.5 --memory 1g --gpu 2 --device a.com/b=3 --port http --port ssh=2222:4 --array 5 --tag a,b --env A=b")
	f.Add(`--gpu-indexes 0,1 --gpu-link numa --require node.rack=="r1" --same rack --time-limit 1d --max-wait 0s --restart always`)
	f.Add("--port a=65536 --device a.com/b=0.5")
	f.Fuzz(func(t *testing.T, line string) {
		submission, err := parseJob(strings.Split(line, " ")...)
		if err != nil {
			return
		}
		sent, err := json.Marshal(submission.Spec)
		var received schema.JobSpec
		if err != nil || json.Unmarshal(sent, &received) != nil {
			return // The user is told.
		}
		spec := schema.NewSpec()
		spec.DeviceTypes = map[schema.Resource]schema.DeviceType{"a.com/b": {}}
		if spec.Jobs = map[schema.JobName]schema.JobSpec{"job": received}; len(spec.Validate()) > 0 {
			return
		}
		if difference := cmp.Diff(submission.Spec, received, cmpopts.EquateEmpty()); difference != "" {
			t.Errorf("the job changes on its way:\n%s", difference)
		}
	})
}

func FuzzPortFlag(f *testing.F) {
	f.Add("http", int64(8080), int64(2))
	f.Add("a", int64(1<<32+80), int64(1))
	f.Add("80", int64(0), int64(-1))
	f.Fuzz(func(t *testing.T, name string, number, count int64) {
		job := newJobFlags()
		if job.addPort(fmt.Sprintf("%s=%d:%d", name, number, count)) != nil {
			return
		}
		if got := job.spec.Ports[schema.PortName(name)]; int64(got.Number) != number || int64(got.Count) != count || number < 1 || count < 1 {
			t.Errorf("%s=%d:%d is read as %+v", name, number, count, job.spec.Ports)
		}
	})
}
