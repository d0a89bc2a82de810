package invariant_test

import (
	"strings"
	"testing"
	"time"

	"github.com/clusterctl/clusterctl/reconcile/internal/invariant"
	"github.com/clusterctl/clusterctl/schema"
)

// sound returns a node of three GPUs. A gang holds two, and a job that needs two waits.
func sound() schema.Snapshot {
	spec := schema.NewSpec()
	spec.Queues = map[schema.QueueName]schema.Queue{"q": schema.NewQueue()}
	node := schema.Node{Name: "n", Resources: schema.Amount{schema.CPU: 8000, schema.Memory: 1 << 30}, Features: []schema.Feature{schema.FeatureRoles}}
	for index, id := range []schema.DeviceID{"a", "b", "c"} {
		node.Devices = append(node.Devices, schema.Device{Type: schema.GPU, ID: id, Index: index, Healthy: true})
	}
	gang, waiting := schema.Job{ID: 1, Spec: new(schema.NewJobSpec())}, schema.Job{ID: 2, Spec: new(schema.NewJobSpec())}
	gang.Spec.Queue, gang.Spec.Replicas, gang.Spec.Resources = "q", 2, schema.Amount{schema.GPU: 1000}
	gang.Spec.Ports = map[schema.PortName]schema.PortRequest{"http": {Count: 1}}
	for index, gpu := range node.Devices[:2] {
		gang.Tasks = append(gang.Tasks, schema.Task{Index: index, State: schema.TaskRunning, Attempt: schema.Attempt{Number: 1, Allocation: schema.Allocation{
			Node: "n", Resources: spec.Cluster.Charge(gang.Spec.Resources), GPUs: []schema.GPUSlot{{ID: gpu.ID, Index: index}},
			Ports: map[schema.PortName]schema.Port{"http": schema.Port(20001 + index)},
		}}})
	}
	gang.Tasks[0].Attempt.MasterPort = 20000
	waiting.Spec.Queue, waiting.Spec.Resources = "q", schema.Amount{schema.GPU: 2000}
	return schema.Snapshot{Spec: spec, Nodes: []schema.Node{node}, Jobs: []schema.Job{gang, waiting}}
}

// twoRoles has a leader for task 0, and a worker for task 1.
func twoRoles(worker schema.Role) map[schema.RoleName]schema.Role {
	worker.Replicas = 1
	return map[schema.RoleName]schema.Role{"head": {Replicas: 1, Leader: true}, "worker": worker}
}

func TestSoundClusterPasses(t *testing.T) {
	if err := invariant.Check(sound(), invariant.Everything()); err != nil {
		t.Fatal(err)
	}
}

func TestEachViolationIsFound(t *testing.T) {
	oneGPU := schema.Budget{Each: map[schema.Resource]schema.Portion{schema.GPU: {Quantity: 1000}}}
	queue := func(change func(*schema.Queue)) func(schema.Snapshot) {
		return func(s schema.Snapshot) {
			q := s.Spec.Queues["q"]
			change(&q)
			s.Spec.Queues["q"] = q
		}
	}
	for want, damage := range map[string]func(schema.Snapshot){
		"is given out 2000 thousandths": func(s schema.Snapshot) { s.Jobs[0].Tasks[1].Attempt.GPUs[0].ID = "a" },
		"is given out 2 times":          func(s schema.Snapshot) { s.Jobs[0].Tasks[1].Attempt.Ports["http"] = 20000 },
		"has -1 gpu":                    func(s schema.Snapshot) { s.Jobs[0].Tasks[1].Attempt.GPUs = nil },
		"has placed 1 of 2":             func(s schema.Snapshot) { s.Jobs[0].Tasks = s.Jobs[0].Tasks[:1] },
		"is split":                      func(s schema.Snapshot) { s.Jobs[0].Tasks[1].State = schema.TaskPending },
		"unknown or lost":               func(s schema.Snapshot) { s.Nodes[0].Lost = true },
		"past its offer of cpu":         func(s schema.Snapshot) { s.Nodes[0].Resources[schema.CPU] = 150 },
		"past its offer of gpu":         func(s schema.Snapshot) { s.Spec.Nodes = map[schema.NodeName]schema.NodeSettings{"n": {Limit: oneGPU}} },
		"gpu a may not be handed out":   func(s schema.Snapshot) { s.Nodes[0].Devices[0].Healthy = false },
		"port 20001 may not":            func(s schema.Snapshot) { s.Nodes[0].BusyPorts = schema.PortSet{{First: 20001, Last: 20001}} },
		"past its limit of gpu":         queue(func(q *schema.Queue) { q.Limit = oneGPU }),
		"user_limit of gpu":             queue(func(q *schema.Queue) { q.UserLimit = oneGPU }),
		"max_running_jobs":              queue(func(q *schema.Queue) { q.MaxRunningJobs = new(0) }),
		"is paused":                     queue(func(q *schema.Queue) { q.State = schema.QueuePaused }),
		"does not meet a require": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Constraints = []schema.Placement{{Require: &schema.Condition{Operator: schema.Or}}}
		},
		"too many neighbours": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Constraints = []schema.Placement{{AntiAffinity: []schema.Neighbours{{Scope: schema.NodeScope}}}}
		},
		"too few neighbours": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Constraints = []schema.Placement{{Affinity: []schema.Neighbours{{Tag: "cache", Scope: schema.NodeScope}}}}
		},
		"with claims met, gpu a": func(s schema.Snapshot) {
			s.Jobs[1].Reservation, s.Jobs[1].Reserved = schema.Claim, []schema.Allocation{s.Jobs[0].Tasks[0].Attempt.Allocation}
		},
		"no right by priority": func(s schema.Snapshot) {
			s.Jobs[0].Tasks[0].Attempt.Stop = &schema.Stop{Cause: schema.StopEvicted, For: 2}
		},
		"would ignore on_lost": func(s schema.Snapshot) { s.Jobs[0].Spec.OnLost = schema.FreezeOnLost },
		"exclusive compute mode": func(s schema.Snapshot) {
			s.Nodes[0].Devices[0].Exclusive, s.Jobs[0].Tasks[1].Attempt.GPUs[0].ID = true, "a"
			s.Jobs[0].Spec.Resources[schema.GPU] = 500
			for _, task := range s.Jobs[0].Tasks {
				task.Attempt.Resources[schema.GPU] = 500
			}
		},
		"may not have used up": func(s schema.Snapshot) {
			attempt := &s.Jobs[0].Tasks[0].Attempt
			attempt.TimeLimit, attempt.Frozen, attempt.Stop = 10, 1, &schema.Stop{Cause: schema.StopTimeLimit, At: attempt.PlacedAt.Add(10)}
		},
		"is paused for user ada": func(s schema.Snapshot) {
			s.Nodes[0].Failures = []schema.Failures{{User: "ada", Count: 1, Until: time.Unix(1, 0)}}
		},
		"has the master port 0": func(s schema.Snapshot) { s.Jobs[0].Spec.Roles = twoRoles(schema.Role{}) },
		"charged less cpu": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Roles = twoRoles(schema.Role{Resources: schema.Amount{schema.CPU: 4000}})
		},
		"the node does not meet a require": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Roles = twoRoles(schema.Role{Constraints: []schema.Placement{{Require: &schema.Condition{Operator: schema.Or}}}})
		},
		"goes on after its leaders": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Roles, s.Jobs[0].Tasks[0].State = twoRoles(schema.Role{}), schema.TaskSucceeded
		},
		"its leaders have not": func(s schema.Snapshot) {
			s.Jobs[0].Spec.Roles, s.Jobs[0].Verdict = twoRoles(schema.Role{}), schema.JobSucceeded
		},
		"job 2 waits, though it could start": func(s schema.Snapshot) { s.Jobs[1].Spec.Resources[schema.GPU] = 500 },
	} {
		snapshot := sound()
		damage(snapshot)
		if err := invariant.Check(snapshot, invariant.Everything()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
