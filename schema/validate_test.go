package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// decode reads JSON that has ' for ".
func decode[Value any](t *testing.T, source string) *Value {
	t.Helper()
	var value Value
	if err := json.Unmarshal([]byte(strings.ReplaceAll(source, "'", `"`)), &value); err != nil {
		t.Fatal(source, err)
	}
	return &value
}

func listed(problems []Problem) string {
	var parts []string
	for _, problem := range problems {
		parts = append(parts, fmt.Sprintf("%s %s: %s", problem.Address, problem.Argument, problem.Summary))
	}
	return strings.Join(parts, "; ")
}

var specProblems = map[string]string{
	`{}`: "",
	`{'cluster': {'node_lost_after': '10ms'}}`:                                         "cluster node_lost_after: Duration out of range",
	`{'cluster': {'default_request': {'gpu': 1}}}`:                                     "cluster default_request.gpu: Invalid resource",
	`{'cluster': {'min_request': {'cpu': 2}, 'max_request': {'cpu': 1}}}`:              "cluster min_request.cpu: Minimum above the maximum",
	`{'cluster': {'enforce_default_request': true}}`:                                   "",
	`{'cluster': {'enforce_default_request': true, 'default_request': {'memory': 0}}}`: "cluster enforce_default_request: Argument without effect",
	`{'cluster': {'share_by': 'a.com/b'}}`:                                             "cluster share_by: Unknown device_type",
	`{'queues': {'a': {'submit': ['group:']}}}`:                                        "queue.a submit: Invalid user",
	`{'gpu_policies': {'p': {'ignore_xids': [109, 94, 68, 45, 43, 31, 13]}}}`:          "",
	`{'gpu_policies': {'p': {'allowed': ['0-3']}}}`:                                    "gpu_policy.p allowed: Invalid GPU",
	`{'device_types': {'fpga': {}}}`:                                                   "device_type.fpga name: Invalid name",
	`{'port_ranges': {'r': {}}}`:                                                       "port_range.r ports: Missing ports",
	`{'node_pools': {'a': {}, 'b': {}}}`:                                               "node_pool.b hosts: Two pools take the remaining nodes",
	`{'node_pools': {'a': {'match': {'operator': '!'}}}}`:                              "node_pool.a match: Invalid condition",
	`{'nodes': {'n': {'attributes': {'pool': 'x'}, 'gpu_policy': 'p'}}}`:               "node.n attributes.pool: Invalid attribute; node.n gpu_policy: Unknown gpu_policy",
	`{'queues': {'': {}}}`:                                                             "queue name: Invalid name",
	`{'queues': {'a': {'weight': 0, 'limit': {'gpu': 0.5}}}}`:                          "queue.a limit.gpu: Invalid amount; queue.a weight: Number out of range",
	`{'queues': {'a': {'parent': 'b'}, 'b': {'parent': 'b'}}}`:                         "queue.b parent: Cycle of queues",
	`{'queues': {'a': {'max_time_limit': '1h', 'default_time_limit': '2h'}}}`:          "queue.a default_time_limit: Time limit too long",
	`{'queues': {'a': {}, 'b': {}}, 'jobs': {'j': {'command': ['x']}}}`:                "job.j queue: Missing queue",

	`{'queues': {'a': {'guarantee': '60%'}, 'b': {'guarantee': '41%'}}}`:                                                                    "queue.b guarantee: Guarantees do not add up",
	`{'queues': {'a': {'guarantee': '100%'}, 'b': {'guarantee': {'gpu': 1}}}}`:                                                              "queue.b guarantee.gpu: Guarantees do not add up",
	`{'queues': {'a': {'guarantee': '99%'}, 'b': {'guarantee': {'gpu': 1000}}}}`:                                                            "",
	`{'queues': {'a': {}, 'b': {'parent': 'a', 'guarantee': {'gpu': 1}}}}`:                                                                  "queue.b guarantee.gpu: Guarantee without a source",
	`{'queues': {'a': {'guarantee': '50%', 'limit': '40%'}}}`:                                                                               "queue.a guarantee: Guarantee above the limit",
	`{'queues': {'a': {'guarantee': '50%'}, 'b': {'parent': 'a', 'guarantee': '80%', 'limit': '40%'}}}`:                                     "",
	`{'queues': {'a': {'guarantee': '50%', 'limit': {'gpu': 4}}, 'b': {'parent': 'a', 'guarantee': {'gpu': 5}}}}`:                           "queue.b guarantee.gpu: Guarantee above the limit",
	`{'queues': {'a': {'guarantee': {'gpu': 8}}, 'b': {'parent': 'a', 'guarantee': '50%'}, 'c': {'parent': 'a', 'guarantee': {'gpu': 4}}}}`: "",
	`{'queues': {'a': {'guarantee': {'gpu': 8}}, 'b': {'parent': 'a', 'guarantee': '50%'}, 'c': {'parent': 'b', 'guarantee': {'gpu': 5}}}}`: "queue.c guarantee.gpu: Guarantees do not add up",
	`{'node_pools': {'p': {'partition': true}}, 'queues': {'a': {'partition': {'p': {'guarantee': {'gpu': 1}}}}, 'b': {'parent': 'a'},
	  'c': {'parent': 'b', 'partition': {'p': {'guarantee': {'gpu': 2}}}}}}`: "queue.c partition.p.guarantee.gpu: Guarantees do not add up",
	`{'node_pools': {'p': {'partition': true}}, 'queues': {'a': {'default_pool': 'p'}, 'b': {'parent': 'a'}}}`: "queue.a default_pool: Queue not admitted to the partition",
}

func TestValidate(t *testing.T) {
	for source, want := range specProblems {
		if got := listed(decode[Spec](t, source).Validate()); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestQueueDepth(t *testing.T) {
	spec := NewSpec()
	spec.Queues = map[QueueName]Queue{}
	for queue := NewQueue(); len(spec.Queues) <= maxQueueDepth; {
		if problems := spec.Validate(); len(problems) > 0 {
			t.Fatal(problems)
		}
		name := QueueName(fmt.Sprint(len(spec.Queues) + 1))
		spec.Queues[name], queue.Parent = queue, name
	}
	if got := listed(spec.Validate()); got != "queue.33 parent: Queues nested too deeply" {
		t.Error(got)
	}
}

func TestValidateJob(t *testing.T) {
	spec := decode[Spec](t, `{'cluster': {'default_per_gpu': {'cpu': 4}, 'max_request': {'memory': 1073741824}}, 'node_pools': {'p': {'partition': true}},
		'queues': {'top': {'max_request': {'cpu': 8}, 'max_time_limit': '1h'}, 'leaf': {'parent': 'top'}}}`)
	for arguments, want := range map[string]string{
		`'resources': {'gpu': 2}, 'workdir': '/w', 'env_file': 'e', 'env': {'PATH': '', 'MASTER_PORT': '1'}`: "",
		`'command': []`:                   "command: Missing command",
		`'command': ['a\u0000']`:          "command: Invalid text",
		`'output': '/logs/%A_%a.out'`:     "output: Not a reference",
		`'output': '/${CLUSTERCTL_TASK}'`: "output: Not a reference",
		`'output': '/50%accuracy/$(CLUSTERCTL_ROLE).log', 'role': {'r': {}}`: "",
		`'input': 'terminal', 'on_evict': 'fail', 'error': '/e'`:             "error: Argument without effect",
		`'queue': 'top'`:                                "queue: Queue is no leaf",
		`'user': '-u root'`:                             "user: Invalid user",
		`'resources': {'gpu': 3}`:                       "resources.cpu: Request too large",
		`'resources': {'memory': 1073741825}`:           "resources.memory: Request too large",
		`'resources': {'memory': 1e18}`:                 "resources.memory: Amount out of range",
		`'resources': {'gpu': 1.5}`:                     "resources.gpu: Invalid GPU request",
		`'resources': {'gpu': 1}, 'gpu_indexes': [0,1]`: "gpu_indexes: GPUs do not match",
		`'time_limit': '2h'`:                            "time_limit: Time limit too long",
		`'pool': 'p'`:                                   "pool: Queue not admitted to the partition",
		`'replicas': 100001`:                            "replicas: Number out of range",
		`'replicas': 2, 'max_parallel': 1`:              "max_parallel: max_parallel on a gang",
		`'port': {'a.b': {}, 'A-b': {}}`:                "port.a.b: Port names collide",
		`'port': {'a': {'number': 80, 'count': 2}, 'b': {'number': 81}}`: "port.b.number: Ports collide",
		`'port': {'a': {'number': 65535, 'count': 2}}`:                   "port.a.count: Number out of range",
		`'env': {'CLUSTERCTL_JOB': 'SECRET'}`:                            "env.CLUSTERCTL_JOB: Reserved variable",
		`'env': {'NODE_RANK': 'SECRET'}, 'replicas': 2`:                  "",
		`'env': {'CUDA_VISIBLE_DEVICES': 'SECRET'}`:                      "env.CUDA_VISIBLE_DEVICES: Reserved variable",
		`'on_lost': 'freeze', 'restart': 'on_failure'`:                   "",
		`'on_lost': 'continue', 'restart': 'always'`:                     "",
		`'on_lost': 'pause'`:                                             "on_lost: Invalid choice",
		`'on_lost': 'freeze', 'restart': 'always'`:                       "on_lost: Argument without effect",
		`'on_lost': 'freeze', 'on_evict': 'fail'`:                        "on_lost: Argument without effect",
		`'env': {'A=SECRET': ''}`:                                        "env.A: Invalid variable name",
		`'env': {'A': 'SECRET\u0000'}`:                                   "env.A: Invalid text",
		`'workdir': 'w'`:                                                 "workdir: Relative path",
		`'env_file': 'e'`:                                                "env_file: Relative path",
		`'max_restarts': 5`:                                              "max_restarts: Argument without effect",
		`'env': {'A': '` + strings.Repeat("a", maxJobBytes) + `'}`:       ": Job too large",
	} {
		problems := spec.ValidateJob("", decode[JobSpec](t, `{'command': ['x'], `+arguments+`}`))
		if got := strings.TrimPrefix(listed(problems), "job "); got != want || strings.Contains(fmt.Sprintf("%#v", problems), "SECRET") {
			t.Errorf("%.100s: got %v, want %s", arguments, problems, want)
		}
	}
}

func TestValidateNode(t *testing.T) {
	const gpus = `'devices': [{'type': 'gpu', 'id': 'a'}, {'type': 'gpu', 'id': 'b', 'index': 1}]`
	for fields, want := range map[string]string{
		gpus + `, 'gpu_links': [[0, 6], [6, 0]]`:                                          "<nil>",
		gpus + `, 'gpu_links': [[0, 6], [1, 0]]`:                                          "the same both ways",
		gpus + `, 'gpu_links': [[0, 6], [6]]`:                                             "a row and a column",
		`'name': '../x'`:                                                                  "is not a name",
		`'address': 'a,b'`:                                                                "not a host name",
		`'resources': {'gpu': 1}`:                                                         "among its devices",
		`'resources': {'memory': 1e18}`:                                                   "from 0 to 64TiB",
		`'attributes': {'simulated': 'false'}`:                                            "set by clusterctl",
		`'devices': [{'type': 'cpu', 'id': 'a'}]`:                                         "not a device type",
		`'devices': [{'type': 'gpu', 'id': 'a,b'}]`:                                       "not a device id",
		`'devices': [{'type': 'gpu', 'id': 'a'}, {'type': 'gpu', 'id': 'b'}]`:             "have the index 0",
		`'devices': [{'type': 'gpu', 'id': 'a'}, {'type': 'gpu', 'id': 'a', 'index': 1}]`: "have the id",
		`'devices': [{'type': 'gpu', 'id': 'a', 'index': 1}, {'type': 'gpu', 'id': 'b'}]`: "not ordered",
	} {
		if got := fmt.Sprint(decode[Node](t, `{'name': 'n', `+fields+`}`).Validate()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func FuzzSpec(f *testing.F) {
	for source := range specProblems {
		f.Add(strings.ReplaceAll(source, "'", `"`))
	}
	f.Add(`{"cluster": {"default_request": {}}, "queues": {"q": {"guarantee": {"gpu": "0%"}, "limit": {}}}, "gpu_policies": {"p": {"allowed": []}},
		"jobs": {"j": {"command": ["x"], "env": {}, "grace": "30s", "port": {"a": {}}, "constraint": [{"require": {"operator": "&&", "terms": []}}]}}}`)
	f.Fuzz(func(t *testing.T, source string) {
		var spec, stored Spec
		if json.Unmarshal([]byte(source), &spec) != nil || len(spec.Validate()) > 0 {
			return
		}
		spec.Canonicalize()
		encoded, err := json.Marshal(&spec)
		if err = errors.Join(err, json.Unmarshal(encoded, &stored)); err != nil || len(stored.Validate()) > 0 || !reflect.DeepEqual(spec, stored) {
			t.Fatalf("the canonical form changes in JSON: %v, %v\n%s", err, stored.Validate(), cmp.Diff(spec, stored))
		}
		if stored.Canonicalize(); !reflect.DeepEqual(spec, stored) {
			t.Fatalf("Canonicalize is not idempotent:\n%s", cmp.Diff(spec, stored))
		}
	})
}

func TestTooManyObjectsAreOneProblem(t *testing.T) {
	spec := decode[Spec](t, `{'queues': {'not a name': {}}, 'groups': {'g': {}}}`)
	spec.Moved = make([]Moved, MaxObjects-1)
	if got := listed(spec.Validate()); got != "cluster : Too many objects" {
		t.Errorf("got %.200s", got)
	}
}
