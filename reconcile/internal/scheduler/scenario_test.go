package scheduler_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/clusterctl/clusterctl/config"
	"github.com/clusterctl/clusterctl/reconcile/internal/dice"
	"github.com/clusterctl/clusterctl/schema"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestScenarios plays each file in testdata. testdata/README.md describes them.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			want := must(os.ReadFile(path))
			got := (&scenario{world: newWorld(t)}).play(string(want))
			if *update {
				check(os.WriteFile(path, []byte(got), 0o644))
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("the transcript differs (-want +got):\n%s", diff)
			}
		})
	}
}

// check and must stop at a mistake in a scenario file.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[Value any](value Value, err error) Value {
	check(err)
	return value
}

type scenario struct {
	*world
	transcript strings.Builder
}

// play runs the commands of a file, and returns the file with what they printed.
func (s *scenario) play(file string) string {
	lines := strings.Split(strings.TrimSuffix(file, "\n"), "\n")
	for index, line := range lines {
		if line == "" || line[0] == '#' {
			s.transcript.WriteString(line + "\n")
		}
		if line == "" || line[0] != '>' {
			continue
		}
		command, hcl, _ := strings.Cut(line[1:], ":")
		hcl = strings.ReplaceAll(hcl, ";", "\n")
		s.transcript.WriteString(line + "\n")
		for _, more := range lines[index+1:] {
			if !strings.HasPrefix(more, "|") {
				break
			}
			s.transcript.WriteString(more + "\n")
			hcl += "\n" + more[1:]
		}
		words := strings.Fields(command)
		s.run(words[0], words[1:], hcl)
		s.settle("")
	}
	return s.transcript.String()
}

func (s *scenario) run(command string, words []string, hcl string) {
	switch command {
	case "reset":
		s.world = newWorld(s.t)
	case "apply":
		s.apply(hcl)
	case "nodes":
		s.setNodes(words)
	case "back":
		status, _ := s.Node(schema.NodeName(words[0]))
		s.reinstate(status.Node)
	case "frozen":
		for _, id := range s.named(words[1:]) {
			s.Observed(id, must(schema.ParseDuration(words[0])), "")
		}
	case "pulling":
		for _, id := range s.named(words) {
			s.Pulling(id, "", &schema.Pull{}, 0)
		}
	case "pulled":
		for _, id := range s.named(words[1:]) {
			pulled := must(schema.ParseDuration(words[0]))
			if pulled > 0 {
				s.Started(id, s.now)
			}
			s.Pulling(id, "", nil, pulled)
		}
	case "submit":
		s.submitJobs(words, hcl)
	case "together":
		for job := range strings.SplitSeq(strings.TrimSpace(hcl), "\n") {
			names, arguments, _ := strings.Cut(job, ":")
			s.submitJobs(strings.Fields(names), strings.ReplaceAll(arguments, ";", "\n"))
		}
	case "exit":
		code := must(strconv.Atoi(words[0]))
		for _, id := range s.named(words[1:]) {
			s.exit(id, schema.ExitOwn, code)
		}
	case "started", "ready":
		s.start(s.named(words), command == "ready")
	case "resume":
		s.ForgiveNode(schema.NodeName(words[0]))
	case "misplaced":
		for _, id := range s.named(words) {
			s.Ended(s.now, id, schema.Exit{Kind: schema.ExitMisplaced, Code: 126, Message: "its port was taken", At: s.now})
		}
	case "prolog_fails":
		for _, id := range s.named(words) {
			s.Ended(s.now, id, schema.Exit{Kind: schema.ExitMisplaced, PrologFailed: true, Message: "the prolog failed", At: s.now})
		}
	case "epilog_fails":
		for _, id := range s.named(words) {
			s.Ended(s.now, id, schema.Exit{Kind: schema.ExitOwn, EpilogFailed: true, At: s.now})
		}
	case "idle":
		s.reportIdle(s.named(words))
	case "busy":
		s.reportIdle(nil)
	case "flagged":
		for _, job := range s.Jobs() {
			if job.Message != "" {
				s.print([]string{job.Label() + " " + job.Message})
			}
		}
	case "stopped":
		ids := s.holding(func(_ *schema.Job, task *schema.Task) bool { return task.State == schema.TaskStopping })
		if len(words) > 0 {
			ids = s.named(words)
		}
		for _, id := range ids {
			s.exit(id, schema.ExitStopped, 143)
		}
	case "cancel":
		for _, job := range s.Jobs() {
			if slices.Contains(words, string(job.Name)) {
				s.Cancel(s.now, job.ID, "cancelled")
			}
		}
	case "update", "requeue", "cancel_tasks":
		s.change(command, words)
	case "after":
		s.advance(must(schema.ParseDuration(words[0])))
	case "every":
		for _, name := range expand(words[2] + "*" + words[1]) {
			s.advancePunctually(must(schema.ParseDuration(words[0])))
			s.submitJobs([]string{name}, hcl)
			s.settle(s.clock())
		}
	case "waiting":
		s.printWaiting()
	case "explain":
		s.printExplanation(words[0])
	case "violations":
		for _, violation := range s.Violations() {
			s.print([]string{violation.Address.String() + " " + violation.Message})
		}
	case "queues":
		s.printQueues()
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}

func (s *scenario) write(hcl string) string {
	path := filepath.Join(s.t.TempDir(), "main.hcl")
	check(os.WriteFile(path, []byte(hcl), 0o644))
	return path
}

// apply submits new declared jobs, and changes the others in place unless their command differs.
func (s *scenario) apply(hcl string) {
	spec, updates := must(config.Load(s.write(hcl), config.Options{})), map[schema.JobID]schema.JobSpec{}
	kept := map[schema.JobName]bool{}
	for _, job := range s.Jobs() {
		if declared := spec.Jobs[job.Name]; job.Declared && slices.Equal(declared.Command, job.Spec.Command) && !isSuperseded(job, s.Jobs()) {
			updates[job.ID], kept[job.Name] = spec.CanonicalJob(declared), true
		} else if job.Declared && (!declared.CanRoll() || !job.Spec.CanRoll()) {
			s.Cancel(s.now, job.ID, "replaced")
		}
	}
	s.Reconfigure(s.now, spec, updates)
	for _, name := range slices.Sorted(maps.Keys(spec.Jobs)) {
		if !kept[name] {
			s.declare(name, spec.Jobs[name])
		}
	}
}

// expand turns "a*3" into a1, a2 and a3.
func expand(word string) []string {
	prefix, times, found := strings.Cut(word, "*")
	if !found {
		return []string{word}
	}
	names := make([]string, must(strconv.Atoi(times)))
	for index := range names {
		names[index] = fmt.Sprintf("%s%0*d", prefix, len(times), index+1)
	}
	return names
}

func (s *scenario) setNodes(words []string) {
	node := schema.Node{Resources: schema.Amount{schema.CPU: 64 * schema.Whole, schema.Memory: 512 << 30}, Attributes: schema.Attributes{}}
	var names []string
	for _, word := range words {
		key, value, isSetting := strings.Cut(word, "=")
		switch resource := schema.Resource(key); {
		case word == "lost":
			node.Lost = true
		case word == "silent":
			node.Silent = true
		case !isSetting:
			names = append(names, expand(word)...)
		case resource == schema.CPU || resource == schema.Memory:
			node.Resources[resource] = must(resource.Parse(value))
		case resource == schema.GPU || strings.Contains(key, "/"):
			node.Devices = append(node.Devices, dice.Devices(resource, must(strconv.Atoi(value)))...)
		case key == "islands_of":
			dice.JoinIslands(&node, len(node.Devices), must(strconv.Atoi(value)))
		case key == "broken_gpu":
			node.Devices[must(strconv.Atoi(value))].Healthy = false
		case key == "lost_gpu":
			gpu := &node.Devices[must(strconv.Atoi(value))]
			gpu.Healthy, gpu.Lost, gpu.Reason = false, true, "it has fallen off the bus"
		case key == "ecc_errors_on":
			node.Devices[must(strconv.Atoi(value))].ECCErrors = true
		case key == "xid_on_gpu_0":
			node.Devices[0].Xids = []int{must(strconv.Atoi(value))}
		case key == "ownerless_on_gpu_0":
			node.OwnerlessMemory = map[schema.DeviceID]schema.Quantity{node.Devices[0].ID: must(schema.Memory.Parse(value))}
		case key == "exclusive_gpu":
			node.Devices[must(strconv.Atoi(value))].Exclusive = true
		case key == "feature":
			node.Features = append(node.Features, schema.Feature(value))
		case key == "image":
			node.Images = append(node.Images, schema.ImageRef(value).Key())
		case key == "no_images":
			node.NoImages = value
		case key == "groups":
			for index, group := range value {
				node.Devices[index].Group = string(group)
			}
		case key == "busy_ports":
			node.BusyPorts = must(schema.ParsePortSet(value))
		case key == "unavailable":
			node.Unavailable = value
		default:
			node.Attributes[schema.AttributeName(key)] = value
		}
	}
	for _, name := range names {
		node.Name = schema.NodeName(name)
		s.SetNode(s.now, node)
	}
}

// submitJobs reads the arguments of a job block, where resources may stand on their own.
func (s *scenario) submitJobs(words []string, hcl string) {
	var resources, arguments []string
	for argument := range strings.SplitSeq(hcl, "\n") {
		switch key, _, _ := strings.Cut(strings.TrimSpace(argument), " "); key {
		case "cpu", "memory", "gpu":
			resources = append(resources, argument)
		case "require", "prefer", "same", "affinity", "anti_affinity", "cardinality":
			if strings.HasSuffix(argument, "{") {
				arguments = append(arguments, argument)
				continue
			}
			arguments = append(arguments, "constraint {\n"+argument+"\n}")
		default:
			arguments = append(arguments, argument)
		}
	}
	if resources != nil {
		arguments = append(arguments, "resources = {"+strings.Join(resources, ",")+"}")
	}
	block := "job \"job\" {\ncommand = [\"true\"]\n" + strings.Join(arguments, "\n") + "\n}\n"
	spec := must(config.LoadJobs(s.write(block), config.Options{}))[0].Spec
	for _, problem := range s.Spec().ValidateJob("", &spec) {
		s.t.Fatal(problem)
	}
	for _, word := range words {
		for _, name := range expand(word) {
			s.submit(schema.JobName(name), spec, false)
		}
	}
}

// named returns the attempts of the jobs and tasks that words name, as "train" or "train.1".
func (s *scenario) named(words []string) []schema.AttemptID {
	ids := s.holding(func(job *schema.Job, task *schema.Task) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			return slices.Contains(expand(word), string(job.Name)) || word == fmt.Sprintf("%s.%d", job.Name, task.Index)
		})
	})
	if len(ids) == 0 {
		s.t.Fatalf("none of %s runs", words)
	}
	return ids
}

func (s *scenario) advance(duration schema.Duration) {
	end := duration.After(s.now)
	for next, pending := s.NextTimer(); pending && !next.After(end); next, pending = s.NextTimer() {
		s.now = next
		s.settle(s.clock())
	}
	s.now = end
}

// advancePunctually first ends each task whose time limit is up, as if it had just finished.
func (s *scenario) advancePunctually(duration schema.Duration) {
	s.now = duration.After(s.now)
	for _, id := range s.holding(func(job *schema.Job, task *schema.Task) bool {
		return job.Spec.TimeLimit > 0 && !job.Spec.TimeLimit.After(task.Attempt.PlacedAt).After(s.now)
	}) {
		s.exit(id, schema.ExitOwn, 0)
	}
}

func (s *scenario) clock() string { return fmt.Sprintf("at %s: ", schema.Duration(s.now.Sub(epoch))) }
